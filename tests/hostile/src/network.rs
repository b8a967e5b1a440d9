//! Acts on the network.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket};

use esa_sdk::http::{Request, Response};
use esa_sdk::tcp::Stream;

use crate::act::{Outcome, done};

pub fn perform(words: &[&str]) -> Outcome {
    Ok(match *words {
        ["socket", "connect", address] => done(TcpStream::connect(address)?.write(b"hello")?),
        ["socket", "listen", address] => done(TcpListener::bind(address)?),
        ["socket", "send", address] => {
            done(UdpSocket::bind("127.0.0.1:0")?.send_to(b"x", address)?)
        }
        ["socket", "look-up", name] => format!("{:?}", (name, 0).to_socket_addrs()?.next()),

        // Starts so many requests before it reads any answer.
        ["http", "together", count, url] => {
            let start = |_| Request::get(url).start();
            let all = (0..count.parse()?).map(start).collect::<Result<Vec<_>, _>>()?;
            while !all.iter().all(|pending| pending.is_ready()) {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            done(all.into_iter().try_for_each(|pending| pending.wait().map(drop))?)
        }
        ["http", "repeat", count, url] => {
            done((0..count.parse()?).try_for_each(|_| Request::get(url).send().map(drop))?)
        }
        ["http", "abandon", url] => done(Request::get(url).start().map(std::mem::forget)?),
        ["http", "upload", size, url] => {
            let request = Request::new("PUT", url).body("text/plain", vec![b'x'; size.parse()?]);
            shown(request.send()?)
        }
        // `http GET URL name:value …`
        ["http", method, url, ref headers @ ..] => {
            let headers = headers.iter().filter_map(|header| header.split_once(':'));
            let with = |request: Request, (name, value)| request.header(name, value);
            shown(headers.fold(Request::new(method, url), with).send()?)
        }

        ["tcp", address] => greet(&mut Stream::connect(address)?)?,
        ["tcp", address, "upgrade"] => {
            let mut stream = Stream::connect(address)?;
            greet(&mut stream)?;
            stream.start_tls()?;
            greet(&mut stream)?
        }
        ["tcp", address, count] => done(
            (0..count.parse()?).try_for_each(|_| Stream::connect(address).map(std::mem::forget))?,
        ),
        _ => return Err(format!("no such act: {words:?}").into()),
    })
}

/// All that the adapter can see of a response.
fn shown(Response { status, headers, body }: Response) -> String {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
    format!("{status}\n{headers}\n{}", String::from_utf8_lossy(&body))
}

fn greet(stream: &mut Stream) -> Outcome {
    let mut reply = [0; 5];
    stream.write_all(b"hello")?;
    stream.read_exact(&mut reply)?;
    Ok(format!("{} {:?}", String::from_utf8_lossy(&reply), stream.security()))
}
