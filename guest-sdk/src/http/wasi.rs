//! Sends requests through `wasi:http`.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, IncomingResponse, Method, OutgoingBody,
    OutgoingRequest, Scheme,
};
use wasip2::io::streams::StreamError;

use super::{Request, Response, escape};
use crate::{Error, Result};

const READ_SIZE: u64 = 1 << 20;

/// A request under way. Dropping it abandons the request, which may have arrived all the same.
#[derive(Debug)]
pub struct Pending {
    answer: FutureIncomingResponse,
    /// The method and the URL without its query, for messages.
    what: String,
    only_reads: bool,
}

pub(super) fn start(request: &Request) -> Result<Pending> {
    let Request { method, url, body, .. } = request;
    let what = format!("{method} {}", url.split('?').next().unwrap_or(url));
    let invalid = || Error::fatal(format!("{what} has a URL or a header that is not valid"));
    let outgoing = head(request).ok_or_else(invalid)?;
    let sink = outgoing.body().map_err(|()| invalid())?;
    let answer = outgoing_handler::handle(outgoing, None).map_err(|_| invalid())?;
    // The host stops reading only when it has refused the request, and its answer says why.
    if write(&sink, body).is_some() {
        let _ = OutgoingBody::finish(sink, None);
    }
    let only_reads = ["GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT"].contains(&method.as_str());
    Ok(Pending { answer, what, only_reads })
}

fn head(Request { method, url, headers, .. }: &Request) -> Option<OutgoingRequest> {
    let field = |(name, value): &(String, String)| (name.clone(), value.clone().into_bytes());
    let fields = Fields::from_list(&headers.iter().map(field).collect::<Vec<_>>()).ok()?;
    let (scheme, rest) = url.split('#').next()?.split_once("://")?;
    let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let spell = |c: char| match c.is_ascii_graphic() && !"\"<>`".contains(c) {
        true => c.to_string(),
        false => escape(&c.to_string()),
    };
    let root = if target.starts_with('/') { "" } else { "/" };
    let target: String = root.chars().chain(target.chars()).map(spell).collect();

    let outgoing = OutgoingRequest::new(fields);
    outgoing.set_method(&Method::Other(method.clone())).ok()?;
    outgoing.set_scheme(Some(&Scheme::Other(scheme.to_ascii_lowercase()))).ok()?;
    outgoing.set_authority(Some(authority)).ok()?;
    outgoing.set_path_with_query(Some(&target)).ok()?;
    Some(outgoing)
}

fn write(sink: &OutgoingBody, mut bytes: &[u8]) -> Option<()> {
    let stream = sink.write().ok()?;
    while !bytes.is_empty() {
        stream.subscribe().block();
        let room = stream.check_write().ok()?.min(bytes.len() as u64);
        stream.write(bytes.split_off(..room as usize)?).ok()?;
    }
    Some(())
}

fn read(incoming: &IncomingResponse) -> Option<Response> {
    let text = |(name, value): (_, Vec<u8>)| (name, String::from_utf8_lossy(&value).into_owned());
    let headers = incoming.headers().entries().into_iter().map(text).collect();
    let source = incoming.consume().ok()?;
    let (stream, mut body) = (source.stream().ok()?, Vec::new());
    loop {
        match stream.blocking_read(READ_SIZE) {
            Ok(chunk) if body.is_empty() => body = chunk,
            Ok(chunk) => body.extend_from_slice(&chunk),
            Err(StreamError::Closed) => break,
            Err(StreamError::LastOperationFailed(_)) => return None,
        }
    }
    Some(Response { status: incoming.status(), headers, body })
}

impl Pending {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&self) -> bool {
        self.answer.subscribe().ready()
    }

    pub fn wait(self) -> Result<Response> {
        self.answer.subscribe().block();
        let answer = self.answer.get().and_then(|once| once.ok());
        let incoming = answer.unwrap_or(Err(ErrorCode::HttpResponseIncomplete));
        let response = incoming.and_then(|it| read(&it).ok_or(ErrorCode::HttpResponseIncomplete));
        response.map_err(|code| self.error(&code))
    }

    /// The host adds the cause to each of these messages.
    fn error(&self, code: &ErrorCode) -> Error {
        let what = &self.what;
        match code {
            ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => {
                Error::configuration(format!("no grant allows {what}"))
            }
            ErrorCode::TlsProtocolError | ErrorCode::ConfigurationError => {
                Error::configuration(format!("cannot send {what}"))
            }
            ErrorCode::LoopDetected => Error::fatal(format!("{what} is redirected without end")),
            ErrorCode::DestinationNotFound
            | ErrorCode::DestinationUnavailable
            | ErrorCode::ConnectionRefused => Error::try_again(format!("cannot send {what}"), None),
            _ if self.only_reads => Error::try_again(format!("no answer to {what}"), None),
            _ => Error::OutcomeUnknown(format!("no answer to {what}")),
        }
    }
}
