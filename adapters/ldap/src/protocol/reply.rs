//! What the server answers to one request.

use std::fmt;

use esa_sdk::Error;

use super::Octets;
use super::ber::{Tag, number, parts, text};
use super::request::PAGED_RESULTS;

/// The result codes that are acted on (RFC 4511, appendix A).
pub mod code {
    pub const SUCCESS: u32 = 0;
    pub const TIME_LIMIT: u32 = 3;
    pub const SIZE_LIMIT: u32 = 4;
    pub const REFERRAL: u32 = 10;
    pub const ADMIN_LIMIT: u32 = 11;
    pub const NO_SUCH_VALUE: u32 = 16;
    pub const VALUE_EXISTS: u32 = 20;
    pub const NO_SUCH_OBJECT: u32 = 32;
    pub const INVALID_DN: u32 = 34;
    pub const BUSY: u32 = 51;
    pub const UNAVAILABLE: u32 = 52;
    pub const CLASS_VIOLATION: u32 = 65;
    pub const ASSERTION_FAILED: u32 = 122;
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub dn: String,
    /// By description: a name, and perhaps options behind semicolons.
    pub attributes: Vec<(String, Octets)>,
}

impl Entry {
    /// Variants such as `cn;lang-de` are attributes of their own, but `;binary` only names an encoding.
    pub fn values(&self, name: &str) -> &[Vec<u8>] {
        let found = self.attributes.iter().find(|(given, _)| match given.split_once(';') {
            Some((bare, option)) if option.eq_ignore_ascii_case("binary") => {
                bare.eq_ignore_ascii_case(name)
            }
            _ => given.eq_ignore_ascii_case(name),
        });
        found.map_or(&[], |(_, values)| values)
    }

    pub fn texts<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.values(name).iter().filter_map(|value| str::from_utf8(value).ok())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.texts(name).next()
    }

    fn decode(entry: Tag) -> Option<Entry> {
        let attribute = |attribute| {
            let mut halves = parts(attribute)?;
            let name = text(halves.next()?)?;
            Some((name, parts(halves.next()?)?.map(Tag::expect_primitive).collect::<Option<_>>()?))
        };
        let mut halves = parts(entry)?;
        let dn = text(halves.next()?)?;
        Some(Entry {
            dn,
            attributes: parts(halves.next()?)?.map(attribute).collect::<Option<_>>()?,
        })
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    pub entries: Vec<Entry>,
    /// URLs of other servers, which hold all or part of what was asked for.
    pub referrals: Vec<String>,
    pub code: u32,
    diagnostic: String,
    /// Asks for the next page; empty after the last.
    pub cookie: Vec<u8>,
}

impl Reply {
    /// Takes in one message, and says whether it was the last. None if it is malformed.
    pub(super) fn absorb(&mut self, operation: Tag, controls: Option<Tag>) -> Option<bool> {
        const ENTRY: u64 = 4;
        const REFERENCE: u64 = 19;
        const INTERMEDIATE: u64 = 25;
        match operation.id {
            ENTRY => self.entries.push(Entry::decode(operation)?),
            REFERENCE => self.referrals.push(text(parts(operation)?.next()?)?),
            INTERMEDIATE => {}
            _ => {
                let mut result = parts(operation)?;
                self.code = number(result.next()?)?;
                self.diagnostic = text(result.nth(1)?)?.trim_end_matches(['\0', '\n']).to_owned();
                let urls = result.next().and_then(|urls| parts(urls.match_id(3)?));
                self.referrals.extend(urls.into_iter().flatten().filter_map(text));
                for control in controls.and_then(parts).into_iter().flatten() {
                    let mut control = parts(control)?;
                    if text(control.next()?)? == PAGED_RESULTS {
                        let value = control.next_back()?.expect_primitive()?;
                        let (_, state) = lber::parse::parse_tag(&value).ok()?;
                        self.cookie = parts(state)?.nth(1)?.expect_primitive()?;
                    }
                }
                return Some(true);
            }
        }
        Some(false)
    }

    /// The error for a refusal, which `otherwise` makes unless the code has one meaning everywhere.
    pub fn refusal(&self, doing: impl fmt::Display, otherwise: fn(String) -> Error) -> Error {
        let message = format!("cannot {doing}: {self}");
        match self.code {
            code::BUSY | code::UNAVAILABLE => Error::try_again(message, None),
            code::ASSERTION_FAILED => Error::OptimisticLockFailure,
            8 | 13 => Error::configuration(format!(
                "{message}; check `params.bind_dn`, and the `tls` of the grant"
            )),
            48 | 49 => Error::AuthenticationFailed(format!(
                "{message}; check `params.bind_dn` and `params.password`"
            )),
            _ => otherwise(message),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let meaning = match self.code {
            code::TIME_LIMIT => "the server's time limit was reached",
            code::SIZE_LIMIT => "the server's size limit was reached",
            8 => "the server wants a login, or a safer one",
            code::REFERRAL => "another server holds it",
            code::ADMIN_LIMIT => "a limit of the server was reached",
            13 => "the server wants TLS",
            19 => "a constraint forbids it",
            code::VALUE_EXISTS => "a value is there twice",
            21 => "a value is not in its attribute's syntax",
            code::NO_SUCH_OBJECT => "there is no such entry, or this login may not see it",
            code::INVALID_DN => "that is not a distinguished name",
            48 | 49 => "the login is not accepted",
            50 => "this login is not allowed to",
            code::CLASS_VIOLATION => "the entry's object classes forbid it",
            66 => "the entry has others below it",
            68 => "an entry of that name exists",
            _ => "the server refused",
        };
        write!(out, "{meaning} (result {}", self.code)?;
        let details = [&self.diagnostic].into_iter().chain(self.referrals.first());
        details.filter(|detail| !detail.is_empty()).try_for_each(|text| write!(out, ": {text}"))?;
        out.write_str(")")
    }
}
