//! Pipelined statements on one connection. Nothing is named or kept in the session, which a pooler
//! may swap after each transaction.

use std::io::{self, ErrorKind, Read, Write};

use bytes::BytesMut;
use esa_sdk::tcp::Stream;
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::{DataRowBody, Message};
use postgres_protocol::message::frontend;

use crate::failure::{Failure, Refusal};

const READ_BYTES: usize = 128 << 10;

/// A row's values in PostgreSQL's text format.
pub type Row<'a> = [Option<&'a str>];

/// Takes each row, with the index of the statement that gave it.
pub type Sink<'s> = &'s mut dyn FnMut(usize, &Row);

#[derive(Clone)]
pub struct Statement {
    pub sql: String,
    pub parameters: Vec<Option<String>>,
}

impl Statement {
    pub fn new(sql: impl Into<String>) -> Self {
        Statement { sql: sql.into(), parameters: Vec::new() }
    }

    /// Adds a parameter, and gives what stands for it in SQL.
    pub fn bind(&mut self, value: impl Into<Option<String>>) -> String {
        self.parameters.push(value.into());
        format!("${}", self.parameters.len())
    }

    pub fn with(mut self, value: impl ToString) -> Self {
        self.bind(value.to_string());
        self
    }

    /// The most bytes that it takes to send.
    pub fn weight(&self) -> usize {
        let values = self.parameters.iter().map(|value| 4 + value.as_ref().map_or(0, String::len));
        32 + self.sql.len() + values.sum::<usize>()
    }
}

pub struct Wire {
    stream: Stream,
    received: BytesMut,
    scratch: Vec<u8>,
}

impl Wire {
    pub fn new(stream: Stream) -> Self {
        Wire { stream, received: BytesMut::new(), scratch: vec![0; READ_BYTES] }
    }

    /// Sends the messages that `write` puts in the buffer.
    pub fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> io::Result<()> {
        let mut messages = BytesMut::new();
        write(&mut messages)?;
        self.stream.write_all(&messages)
    }

    pub fn receive(&mut self) -> io::Result<Message> {
        loop {
            if let Some(message) = Message::parse(&mut self.received)? {
                return Ok(message);
            }
            match self.stream.read(&mut self.scratch)? {
                0 => return Err(io::Error::other("the server closed the connection")),
                count => self.received.extend_from_slice(&self.scratch[..count]),
            }
        }
    }

    /// Runs statements in one round trip, up to the first that fails. Outside a transaction they are one.
    pub fn exchange(&mut self, statements: &[&Statement], sink: Sink) -> Result<(), Failure> {
        self.send(|out| encode(statements, out))?;
        let (mut index, mut refused) = (0, None::<Refusal>);
        loop {
            // A server that hangs up says why first.
            let explain = |why: io::Error| match &refused {
                Some(refusal) => io::Error::new(why.kind(), format!("{why}. {refusal}")),
                None => why,
            };
            match self.receive().map_err(explain)? {
                Message::DataRow(body) => sink(index, &cells(&body)?),
                Message::CommandComplete(_) => index += 1,
                Message::ErrorResponse(body) => refused = Some(Refusal::parse(&body)?),
                Message::ReadyForQuery(_) => {
                    return refused.map_or(Ok(()), |why| Err(Failure::Refused(index, why)));
                }
                _ => {}
            }
        }
    }
}

fn encode(statements: &[&Statement], out: &mut BytesMut) -> io::Result<()> {
    let as_text = |value: &Option<String>, out: &mut BytesMut| {
        Ok(value.as_ref().map_or(IsNull::Yes, |text| {
            out.extend_from_slice(text.as_bytes());
            IsNull::No
        }))
    };
    let mut parsed = "";
    for Statement { sql, parameters } in statements {
        if sql != parsed {
            frontend::parse("", sql, [], out)?;
            parsed = sql;
        }
        frontend::bind("", "", [], parameters, as_text, [], out)
            .map_err(|_| io::Error::new(ErrorKind::InvalidInput, "a statement is too large"))?;
        frontend::execute("", 0, out)?;
    }
    frontend::sync(out);
    Ok(())
}

fn cells(body: &DataRowBody) -> io::Result<Vec<Option<&str>>> {
    let mut ranges = body.ranges();
    let mut cells = Vec::with_capacity(ranges.size_hint().0);
    while let Some(range) = ranges.next()? {
        let text = range.map(|range| str::from_utf8(&body.buffer()[range]));
        cells.push(text.transpose().map_err(io::Error::other)?);
    }
    Ok(cells)
}
