//! How an exchange with the server fails, and what that means to the host.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};

use esa_sdk::Error;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;

pub enum Failure {
    /// The server refused the statement at this index, and the connection can go on.
    Refused(usize, Refusal),
    /// The connection is of no more use.
    Lost(io::Error),
    /// No connection came about.
    Unconnected(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Failure::Lost(error)
    }
}

/// For work that has left nothing behind.
impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(_, refusal) => refusal.into(),
            Failure::Lost(why) if why.kind() == ErrorKind::TimedOut => why.into(),
            Failure::Lost(why) => Error::try_again(why, None),
            Failure::Unconnected(error) => error,
        }
    }
}

/// An error that the server sent.
#[derive(Default)]
pub struct Refusal {
    /// The SQLSTATE.
    code: Box<str>,
    message: Box<str>,
    detail: Box<str>,
    context: Box<str>,
    pub column: Option<String>,
}

impl Refusal {
    pub fn parse(body: &ErrorResponseBody) -> io::Result<Self> {
        let (mut refusal, mut fields) = (Refusal::default(), body.fields());
        while let Some(field) = fields.next()? {
            let text = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'C' => refusal.code = text.into(),
                b'M' => refusal.message = text.into(),
                b'D' => refusal.detail = text.into(),
                b'W' => refusal.context = text.into(),
                b'c' => refusal.column = Some(text),
                _ => {}
            }
        }
        Ok(refusal)
    }

    fn is_any(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.code.starts_with(prefix))
    }

    /// A value is malformed or out of range.
    pub fn is_about_data(&self) -> bool {
        self.is_any(&["22"])
    }

    pub fn is_lock_timeout(&self) -> bool {
        self.is_any(&["55P03"])
    }

    /// Whether another row could fare better. A trigger may raise any code, so this names those that
    /// concern the connection, the transaction, the schema or the server.
    pub fn is_about_one_row(&self) -> bool {
        !self.is_any(&["08", "25", "3F", "42P01", "42703", "53", "57P", "58", "XX"])
    }

    /// The index of the parameter that the server could not read.
    pub fn parameter(&self) -> Option<usize> {
        // The words around it are in the server's language.
        let (_, rest) = self.context.split_once('$').filter(|_| self.is_about_data())?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()?.checked_sub(1)
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PostgreSQL says: {}", self.message)?;
        // These name a key. Other details would quote a whole row, with its unmapped columns.
        if self.is_any(&["23503", "23505"]) && !self.detail.is_empty() {
            write!(f, ". {}", self.detail.trim_end_matches('.'))?;
        }
        Ok(())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        if refusal.is_any(&["28"]) {
            Error::AuthenticationFailed(refusal.to_string())
        } else if refusal.is_any(&["3D"]) {
            Error::configuration(format_args!("{refusal}; check `params.database`"))
        } else if refusal.is_any(&["40", "53300", "57P03"]) {
            Error::try_again(refusal, None)
        } else {
            Error::fatal(refusal)
        }
    }
}
