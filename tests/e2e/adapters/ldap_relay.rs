//! Stands before an LDAP server, to do what OpenLDAP does not: give a group's members in ranges as
//! Active Directory does, and lose an answer.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use lber::structure::{PL, StructureTag as Tag};

const MEMBERS_AT_ONCE: usize = 3;
const SEARCH: u64 = 3;
pub const ENTRY: u64 = 4;
pub const ADDED: u64 = 9;

#[derive(Default)]
pub struct Faults {
    /// Hang up instead of passing on this kind of message, after letting so many through.
    pub lose: Option<(u64, usize)>,
    /// How many searches asked for a later range.
    pub continued: usize,
}

fn parts(tag: &mut Tag) -> &mut Vec<Tag> {
    match &mut tag.payload {
        PL::C(parts) => parts,
        PL::P(_) => panic!("a primitive value"),
    }
}

fn text(tag: &Tag) -> String {
    String::from_utf8_lossy(&tag.clone().expect_primitive().unwrap()).into_owned()
}

/// Passes on each message that `edit` accepts, which gets its ID and its operation.
fn pump(mut from: TcpStream, mut to: TcpStream, mut edit: impl FnMut(String, &mut Tag) -> bool) {
    let (mut held, mut chunk) = (Vec::new(), [0; 8192]);
    'open: while let Ok(count @ 1..) = from.read(&mut chunk) {
        held.extend(&chunk[..count]);
        while let Ok((rest, mut message)) = lber::parse::parse_tag(&held) {
            held = rest.to_vec();
            let id = format!("{:?}", parts(&mut message)[0]);
            if !edit(id, &mut parts(&mut message)[1]) {
                break 'open;
            }
            let mut bytes = Default::default();
            lber::write::encode_into(&mut bytes, message).unwrap();
            let _ = to.write_all(&bytes);
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}

fn cut_members(entry: &mut Tag, from: usize) {
    for attribute in parts(&mut parts(entry)[1]) {
        let [name, values] = parts(attribute).as_mut_slice() else { panic!("no attribute") };
        if text(name) == "member" && parts(values).len() > MEMBERS_AT_ONCE {
            let (values, end) = (parts(values), from + MEMBERS_AT_ONCE);
            let last = if end < values.len() { (end - 1).to_string() } else { "*".to_owned() };
            *values = values.drain(from..).take(MEMBERS_AT_ONCE).collect();
            name.payload = PL::P(format!("member;range={from}-{last}").into());
        }
    }
}

/// Answers with its own port.
pub fn start(port: u16) -> (u16, Arc<Mutex<Faults>>) {
    let (listener, faults) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<_>>::default());
    let answer = (listener.local_addr().unwrap().port(), faults.clone());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            relay(client, TcpStream::connect(("127.0.0.1", port)).unwrap(), faults.clone());
        }
    });
    answer
}

fn relay(client: TcpStream, server: TcpStream, faults: Arc<Mutex<Faults>>) {
    [&client, &server].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
    let starts = Arc::new(Mutex::new(HashMap::<String, usize>::new()));
    let (from, to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
    let (asked, counted) = (starts.clone(), faults.clone());
    let request = move |id: String, request: &mut Tag| {
        let names =
            if request.id == SEARCH { &mut parts(&mut parts(request)[7])[..] } else { &mut [] };
        for name in names {
            if let Some(range) = text(name).strip_prefix("member;range=") {
                let start = range.strip_suffix("-*").unwrap().parse().unwrap();
                asked.lock().unwrap().insert(id.clone(), start);
                counted.lock().unwrap().continued += 1;
                name.payload = PL::P("member".into());
            }
        }
        true
    };
    let reply = move |id: String, reply: &mut Tag| {
        if reply.id == ENTRY {
            cut_members(reply, starts.lock().unwrap().get(&id).copied().unwrap_or(0));
        }
        let lose = &mut faults.lock().unwrap().lose;
        match lose {
            Some((kind, 0)) if *kind == reply.id => return lose.take().is_none(),
            Some((kind, later)) if *kind == reply.id => *later -= 1,
            _ => {}
        }
        true
    };
    std::thread::spawn(move || pump(from, to, request));
    std::thread::spawn(move || pump(server, client, reply));
}
