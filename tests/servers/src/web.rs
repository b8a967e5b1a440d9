//! Just enough HTTP/1.1 to play a faulty server, and to call a real one's API.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = self.target.split_once('?')?.1.split('&').filter_map(|p| p.split_once('='));
        let (_, value) = pairs.find(|(given, _)| *given == name)?;
        Some(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}

pub struct Reply {
    status: u16,
    headers: String,
    body: String,
}

impl Reply {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Reply { status, headers: String::new(), body: body.to_string() }
    }

    /// Closes the connection instead of answering.
    pub fn lost() -> Self {
        Reply::new(0, "")
    }

    pub fn with(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

/// A server on loopback that answers with a function, until it is dropped.
pub struct Web {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Web {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Result<Web> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let web = Web { address: listener.local_addr()?, stopped: Arc::default() };
        let (answer, stopped) = (Arc::new(answer), web.stopped.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if stopped.load(Ordering::Relaxed) {
                    break;
                }
                let answer = answer.clone();
                std::thread::spawn(move || converse(stream, &*answer));
            }
        });
        Ok(web)
    }

    /// Without a final slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

fn converse(stream: TcpStream, answer: &impl Fn(&Request) -> Reply) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(stream);
    loop {
        let lines = stream.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let mut words = head.iter().take(1).flat_map(|line| line.split(' ')).map(str::to_owned);
        let Some((method, target)) = words.next().zip(words.next()) else { return Ok(()) };
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let mut request = Request { method, target, headers, body: String::new() };
        let length = request.header("content-length").and_then(|length| length.parse().ok());
        stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request.body)?;

        let Reply { status: status @ 1.., headers, body } = answer(&request) else { return Ok(()) };
        let head =
            format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
        let body = if request.method == "HEAD" { "" } else { &body };
        stream.get_mut().write_all((head + body).as_bytes())?;
    }
}

/// Calls a JSON API on loopback, which must answer with success. `headers` are whole lines.
pub(crate) fn call(
    port: u16,
    method: &str,
    target: &str,
    headers: &str,
    body: &Json,
) -> Result<Json> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    // With 1.0 the answer is not chunked.
    let request = format!(
        "{method} {target} HTTP/1.0\r\nhost: 127.0.0.1:{port}\r\n{headers}\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes())?;
    let answer = io::read_to_string(stream)?;
    let (head, body) = answer.split_once("\r\n\r\n").context("no answer")?;
    ensure!(head.get(9..10) == Some("2"), "{method} {target}: {answer}");
    Ok(if body.is_empty() { Json::Null } else { serde_json::from_str(body)? })
}
