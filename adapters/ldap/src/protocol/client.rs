//! A logged-in connection, which is opened again after it breaks.

use std::io::{self, ErrorKind, Read, Write};

use esa_sdk::tcp::{Security, Stream};
use esa_sdk::{Error, Result};

use super::ber::{Tag, number, parts};
use super::{Reply, Request, code};

/// Requests under way. OpenLDAP hangs up on an anonymous client that has over 100 waiting.
const WINDOW: usize = 64;
const READ_SIZE: usize = 64 << 10;
const LARGEST_MESSAGE: usize = 64 << 20;

pub struct Login {
    pub name: String,
    pub password: String,
    /// The password may cross a connection without TLS.
    pub in_the_clear: bool,
}

pub struct Client {
    address: String,
    login: Option<Login>,
    connection: Option<Connection>,
}

impl Client {
    pub fn new(address: String, login: Option<Login>) -> Self {
        Client { address, login, connection: None }
    }

    /// Sends requests that change nothing, several at a time, and answers in their order.
    pub fn ask_all(&mut self, requests: impl IntoIterator<Item = Request>) -> Result<Vec<Reply>> {
        let (mut requests, mut replies) = (requests.into_iter().peekable(), Vec::new());
        while requests.peek().is_some() {
            let lost = |message| Error::try_again(message, None);
            replies.extend(self.exchange(requests.by_ref().take(WINDOW).collect(), lost)?);
        }
        Ok(replies)
    }

    pub fn ask(&mut self, request: Request) -> Result<Reply> {
        Ok(self.ask_all([request])?.remove(0))
    }

    pub fn write(&mut self, request: Request) -> Result<Reply> {
        Ok(self.exchange(vec![request], Error::OutcomeUnknown)?.remove(0))
    }

    fn exchange(
        &mut self,
        requests: Vec<Request>,
        lost: fn(String) -> Error,
    ) -> Result<Vec<Reply>> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let replies = connection.exchange(requests);
        let replies = replies.map_err(|why| lost(format!("{}: {why}", self.address)))?;
        self.connection = Some(connection);
        Ok(replies)
    }

    fn connect(&self) -> Result<Connection> {
        let address = &self.address;
        let failed = |why: io::Error| {
            let message = format!("cannot connect to {address}: {why}");
            match why.kind() {
                ErrorKind::PermissionDenied | ErrorKind::InvalidData => {
                    Error::configuration(message)
                }
                _ => Error::fatal(message),
            }
        };
        let stream = Stream::connect(address).map_err(failed)?;
        let mut connection = Connection { stream, received: Vec::new(), used: 0, last_id: 0 };
        if connection.stream.security() == Security::AwaitingUpgrade {
            let reply = connection.exchange(vec![Request::start_tls()]).map_err(failed)?.remove(0);
            if reply.code != code::SUCCESS {
                return Err(reply.refusal("start TLS", Error::configuration));
            }
            // Whatever came behind that answer was not protected.
            (connection.received, connection.used) = (Vec::new(), 0);
            connection.stream.start_tls().map_err(failed)?;
        }
        let Some(Login { name, password, in_the_clear }) = &self.login else {
            return Ok(connection);
        };
        if connection.stream.security() != Security::Encrypted && !in_the_clear {
            return Err(Error::configuration(format!(
                "the password would go to {address} unencrypted; add `tls = true` (port 636) or \
                 `tls = \"upgrade\"` (port 389) to the grant, or set `params.plaintext_login`"
            )));
        }
        let reply = connection.exchange(vec![Request::bind(name, password)]);
        let reply = reply.map_err(failed)?.remove(0);
        match reply.code {
            code::SUCCESS => Ok(connection),
            _ => Err(reply.refusal(format!("log in as `{name}`"), Error::AuthenticationFailed)),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(connection) = &mut self.connection {
            // A courtesy, which has no answer.
            let _ = connection.stream.write_all(&Request::unbind().encode(connection.last_id + 1));
        }
    }
}

struct Connection {
    stream: Stream,
    received: Vec<u8>,
    /// How much of `received` has been decoded.
    used: usize,
    last_id: u32,
}

fn garbled() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the answer is not LDAP; check the port and its `tls`")
}

impl Connection {
    fn exchange(&mut self, requests: Vec<Request>) -> io::Result<Vec<Reply>> {
        let (first, mut open) = (self.last_id + 1, requests.len());
        self.last_id += open as u32;
        let encoded = requests.into_iter().zip(first..).map(|(request, id)| request.encode(id));
        self.stream.write_all(&encoded.collect::<Vec<_>>().concat())?;

        let mut replies: Vec<(Reply, bool)> = (0..open).map(|_| Default::default()).collect();
        while open > 0 {
            let mut message = parts(self.receive()?).ok_or_else(garbled)?;
            let id = message.next().and_then(number).ok_or_else(garbled)?;
            let operation = message.next().ok_or_else(garbled)?;
            if id == 0 {
                let mut notice = Reply::default();
                notice.absorb(operation, None).ok_or_else(garbled)?;
                return Err(io::Error::other(format!("the server is hanging up: {notice}")));
            }
            let awaited = id.checked_sub(first).and_then(|index| replies.get_mut(index as usize));
            let (reply, done) = awaited.filter(|(_, done)| !done).ok_or_else(garbled)?;
            *done = reply.absorb(operation, message.next()).ok_or_else(garbled)?;
            open -= usize::from(*done);
        }
        Ok(replies.into_iter().map(|(reply, _)| reply).collect())
    }

    fn receive(&mut self) -> io::Result<Tag> {
        const SEQUENCE: u8 = 0x30;
        loop {
            let waiting = &self.received[self.used..];
            if waiting.first().is_some_and(|first| *first != SEQUENCE) {
                return Err(garbled());
            }
            match lber::parse::parse_tag(waiting) {
                Ok((rest, message)) => {
                    self.used = self.received.len() - rest.len();
                    return Ok(message);
                }
                Err(lber::Err::Incomplete(_)) if waiting.len() <= LARGEST_MESSAGE => {}
                Err(lber::Err::Incomplete(_)) => {
                    return Err(io::Error::other("an entry takes more than 64 MiB"));
                }
                Err(_) => return Err(garbled()),
            }
            self.received.drain(..std::mem::take(&mut self.used));
            let held = self.received.len();
            self.received.resize(held + READ_SIZE, 0);
            match self.stream.read(&mut self.received[held..])? {
                0 => {
                    return Err(io::Error::other(
                        "the server hung up; is the grant's `tls` right?",
                    ));
                }
                count => self.received.truncate(held + count),
            }
        }
    }
}
