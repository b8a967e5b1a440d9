//! Stands before the server, to let something happen at a given moment of a run.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use super::{Scene, address};

pub enum Fault {
    /// The application runs this first.
    Sql(&'static str),
    /// The server gets the request, and the adapter no answer.
    LoseReply,
    /// The server does not get the request.
    LoseRequest,
}

/// The fault that waits for a request with these words in it.
#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<Option<(&'static str, Fault)>>>);

impl Relay {
    pub fn before(scene: &Scene) -> Relay {
        let (listener, relay) = (TcpListener::bind("127.0.0.1:0").unwrap(), Relay::default());
        scene.reach_at(&listener.local_addr().unwrap().to_string());
        let (shared, database) = (relay.clone(), scene.database.clone());
        spawn(move || {
            for adapter in listener.incoming() {
                let (relay, database) = (shared.clone(), database.clone());
                spawn(move || relay.serve(&adapter.unwrap(), &database));
            }
        });
        relay
    }

    pub fn at(&self, words: &'static str, fault: Fault) {
        *self.0.lock().unwrap() = Some((words, fault));
    }

    pub fn has_struck(&self) -> bool {
        self.0.lock().unwrap().is_none()
    }

    fn serve(&self, mut adapter: &TcpStream, database: &esa_servers::Database) {
        let mut server = TcpStream::connect(address(&database.url)).unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), adapter.try_clone().unwrap());
        to.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
        let answers = spawn(move || std::io::copy(&mut from, &mut to));
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = adapter.read(&mut buffer) {
            let request = String::from_utf8_lossy(&buffer[..count]);
            let fault = self.0.lock().unwrap().take_if(|(words, _)| request.contains(*words));
            match fault.map(|(_, fault)| fault) {
                Some(Fault::Sql(sql)) => drop(database.connect().unwrap().run(sql).unwrap()),
                Some(Fault::LoseReply) => adapter.shutdown(Shutdown::Both).unwrap(),
                Some(Fault::LoseRequest) => break,
                None => {}
            }
            server.write_all(&buffer[..count]).unwrap();
        }
        let _ =
            (adapter.shutdown(Shutdown::Both), server.shutdown(Shutdown::Write), answers.join());
    }
}
