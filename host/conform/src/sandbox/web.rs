//! Just enough of an HTTP/1.1 server to see exactly what the host sends.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::peer::{Identity, Peer};

#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    /// The request line and the headers, as they were sent.
    pub head: String,
    pub body: String,
}

impl Request {
    pub fn target(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Reply { status, headers: String::new(), body: body.into() }
    }

    /// The request, sent back as the body.
    pub fn echo(request: &Request) -> Self {
        Reply::new(200, format!("{}{}", request.head, request.body))
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

pub struct Web {
    pub peer: Peer,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Web {
    /// With an identity it speaks HTTPS.
    pub fn start(
        identity: Option<Identity>,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let log = requests.clone();
        let answer = move |mut request: Request| {
            let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
            request.number = log.len();
            log.push(request.clone());
            drop(log);
            answer(&request)
        };
        let peer = Peer::start(move |stream| match &identity {
            Some(identity) => converse(identity.accept(stream)?, &answer),
            None => converse(stream, &answer),
        })?;
        Ok(Web { peer, requests })
    }

    /// Without a path or a final slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.peer.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn converse(stream: impl Read + Write, answer: &impl Fn(Request) -> Reply) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut request = Request { number: 0, head: String::new(), body: String::new() };
        while !request.head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut request.head)? == 0 {
                return Ok(());
            }
        }
        let length = request.header("content-length").and_then(|length| length.parse().ok());
        stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request.body)?;

        let Reply { status, headers, body } = answer(request);
        let head =
            format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
        stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
        stream.get_mut().flush()?;
    }
}
