//! Acts on the network.

use std::io::Write;
use std::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket};

use crate::act::{Outcome, done};

pub fn perform(words: &[&str]) -> Outcome {
    Ok(match *words {
        ["socket", "connect", address] => done(TcpStream::connect(address)?.write(b"hello")?),
        ["socket", "listen", address] => done(TcpListener::bind(address)?),
        ["socket", "send", address] => {
            done(UdpSocket::bind("127.0.0.1:0")?.send_to(b"x", address)?)
        }
        ["socket", "look-up", name] => format!("{:?}", (name, 0).to_socket_addrs()?.next()),
        _ => return Err(format!("no such act: {words:?}").into()),
    })
}
