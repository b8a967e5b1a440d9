//! The operations that are sent, with their controls.

use lber::common::TagClass::{Application, Context};

use super::ber::{Tag, boolean, branch, encode, enumerated, integer, leaf, octets, sequence, set};
use super::{Filter, Octets};

/// RFC 2696.
pub(super) const PAGED_RESULTS: &str = "1.2.840.113556.1.4.319";
const START_TLS: &str = "1.3.6.1.4.1.1466.20037";

#[derive(Clone, Copy)]
pub enum Reach {
    Entry = 0,
    Subtree = 2,
}

#[derive(Clone, Copy)]
pub enum Modification {
    Add = 0,
    Delete = 1,
    Replace = 2,
}

pub struct Request {
    operation: Tag,
    controls: Vec<Tag>,
}

fn attribute(name: &str, values: &Octets) -> Tag {
    sequence([octets(name), set(values.iter().map(octets))])
}

impl Request {
    /// RFC 4528.
    pub const ASSERTION: &str = "1.3.6.1.1.12";

    fn new(id: u64, parts: impl IntoIterator<Item = Tag>) -> Self {
        Request { operation: branch(Application, id, parts), controls: Vec::new() }
    }

    pub(super) fn bind(name: &str, password: &str) -> Self {
        Request::new(0, [integer(3), octets(name), leaf(Context, 0, password)])
    }

    pub(super) fn unbind() -> Self {
        Request { operation: leaf(Application, 2, []), controls: Vec::new() }
    }

    pub(super) fn start_tls() -> Self {
        Request::new(23, [leaf(Context, 0, START_TLS)])
    }

    /// It follows no aliases, and sets no limits of its own.
    pub fn search(
        base: &str,
        reach: Reach,
        filter: Filter,
        attributes: &[impl AsRef<str>],
    ) -> Self {
        let place = [octets(base), enumerated(reach as u8), enumerated(0)];
        let names = sequence(attributes.iter().map(|name| octets(name.as_ref())));
        let question = [integer(0), integer(0), boolean(false), filter.0, names];
        Request::new(3, place.into_iter().chain(question))
    }

    pub fn modify(dn: &str, changes: &[(Modification, &str, Octets)]) -> Self {
        let changes = changes.iter().map(|(modification, name, values)| {
            sequence([enumerated(*modification as u8), attribute(name, values)])
        });
        Request::new(6, [octets(dn), sequence(changes)])
    }

    pub fn add(dn: &str, attributes: &[(&str, Octets)]) -> Self {
        let attributes = attributes.iter().map(|(name, values)| attribute(name, values));
        Request::new(8, [octets(dn), sequence(attributes)])
    }

    pub fn delete(dn: &str) -> Self {
        Request { operation: leaf(Application, 10, dn), controls: Vec::new() }
    }

    /// The values of the old name are removed from the entry.
    pub fn rename(dn: &str, rdn: &str) -> Self {
        Request::new(12, [octets(dn), octets(rdn), boolean(true)])
    }

    /// Not critical: a server that cannot page answers as it would without.
    pub fn paged(mut self, size: u32, cookie: &[u8]) -> Self {
        let value = encode(sequence([integer(size), octets(cookie)]));
        self.controls.push(sequence([octets(PAGED_RESULTS), octets(value)]));
        self
    }

    /// Makes a write depend on the entry matching the filter, if there is one.
    pub fn only_if(mut self, condition: Option<Filter>) -> Self {
        self.controls.extend(condition.map(|Filter(condition)| {
            sequence([octets(Self::ASSERTION), boolean(true), octets(encode(condition))])
        }));
        self
    }

    pub(super) fn encode(self, id: u32) -> Vec<u8> {
        let controls = (!self.controls.is_empty()).then(|| branch(Context, 0, self.controls));
        encode(sequence([integer(id), self.operation].into_iter().chain(controls)))
    }
}
