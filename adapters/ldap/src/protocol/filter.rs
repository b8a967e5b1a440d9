//! Search filters. They are built as BER, where a value has no way to become syntax; only the
//! administrator's own filter is read from text (RFC 4515).

use lber::common::TagClass::Context;

use super::ber::{Tag, branch, leaf, octets, sequence};

const DEEPEST: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Filter(pub(super) Tag);

impl Filter {
    pub fn all(parts: impl IntoIterator<Item = Filter>) -> Self {
        Filter(branch(Context, 0, parts.into_iter().map(|part| part.0)))
    }

    pub fn and(&self, other: Filter) -> Self {
        Filter::all([self.clone(), other])
    }

    pub fn negated(self) -> Self {
        Filter(branch(Context, 2, [self.0]))
    }

    pub fn equal(attribute: &str, value: impl AsRef<[u8]>) -> Self {
        Filter(branch(Context, 3, [octets(attribute), octets(value)]))
    }

    pub fn at_least(attribute: &str, value: impl AsRef<[u8]>) -> Self {
        Filter(branch(Context, 5, [octets(attribute), octets(value)]))
    }

    pub fn any_entry() -> Self {
        Filter(leaf(Context, 7, "objectClass"))
    }

    /// The outer parentheses may be left out, as `ldapsearch` allows.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if !text.starts_with('(') {
            return item(text).map(Filter);
        }
        let (filter, rest) = nested(text, 0)?;
        rest.is_empty().then_some(Filter(filter))
    }
}

/// The filter at the start of `text`, and what follows it.
fn nested(text: &str, depth: usize) -> Option<(Tag, &str)> {
    let text = text.strip_prefix('(').filter(|_| depth < DEEPEST)?;
    let Some(id) = ['&', '|', '!'].iter().position(|sign| text.starts_with(*sign)) else {
        let (inside, rest) = text.split_once(')')?;
        return Some((item(inside)?, rest));
    };
    let (mut parts, mut rest) = (Vec::new(), text[1..].trim_start());
    while !rest.starts_with(')') {
        let (part, after) = nested(rest, depth + 1)?;
        parts.push(part);
        rest = after.trim_start();
    }
    let is_whole = if id == 2 { parts.len() == 1 } else { !parts.is_empty() };
    is_whole.then(|| (branch(Context, id as u64, parts), &rest[1..]))
}

fn item(text: &str) -> Option<Tag> {
    let (left, value) = text.split_once('=')?;
    if let Some(left) = left.strip_suffix(':') {
        return extensible(left, value);
    }
    for (sign, id) in [('>', 5), ('<', 6), ('~', 8)] {
        if let Some(attribute) = left.strip_suffix(sign) {
            return Some(branch(Context, id, [octets(name(attribute)?), octets(unescape(value)?)]));
        }
    }
    let (attribute, last) = (name(left)?, value.matches('*').count());
    if last == 0 {
        return Some(Filter::equal(attribute, unescape(value)?).0);
    }
    let pieces = value.split('*').enumerate().filter(|(_, piece)| !piece.is_empty());
    let pieces = pieces.map(|(index, piece)| {
        Some(leaf(Context, u64::from(index > 0) + u64::from(index == last), unescape(piece)?))
    });
    let pieces = pieces.collect::<Option<Vec<_>>>()?;
    Some(match pieces.is_empty() {
        true => leaf(Context, 7, attribute),
        false => branch(Context, 4, [octets(attribute), sequence(pieces)]),
    })
}

/// `left` is `[attribute][:dn][:rule]`.
fn extensible(left: &str, value: &str) -> Option<Tag> {
    let mut words = left.split(':').peekable();
    let attribute = words.next().filter(|attribute| !attribute.is_empty());
    let in_names = words.next_if(|word| word.eq_ignore_ascii_case("dn")).is_some();
    let rule = words.next();
    let mut parts = Vec::new();
    for (id, word) in [(1, rule), (2, attribute)] {
        if let Some(word) = word {
            parts.push(leaf(Context, id, name(word)?));
        }
    }
    if parts.is_empty() || words.next().is_some() {
        return None;
    }
    parts.push(leaf(Context, 3, unescape(value)?));
    parts.extend(in_names.then(|| leaf(Context, 4, [0xff])));
    Some(branch(Context, 9, parts))
}

fn name(text: &str) -> Option<&str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.;_".contains(&byte));
    (is_plain && !text.is_empty()).then_some(text)
}

fn unescape(value: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut plain) = (value.bytes(), Vec::new());
    while let Some(byte) = bytes.next() {
        plain.push(match byte {
            b'(' | b')' | b'*' => return None,
            b'\\' => super::dn::hex_pair(bytes.next()?, bytes.next()?)?,
            other => other,
        });
    }
    Some(plain)
}

#[cfg(test)]
mod tests {
    use super::super::ber::encode;
    use super::*;

    #[test]
    fn each_form_is_encoded_as_the_protocol_has_it() {
        let cases: [(&str, &[u8]); 7] = [
            ("cn=a", b"\xa3\x07\x04\x02cn\x04\x01a"),
            ("(cn=*)", b"\x87\x02cn"),
            (r"(cn<=\2a)", b"\xa6\x07\x04\x02cn\x04\x01*"),
            ("(o=a*b*c)", b"\xa4\x0e\x04\x01o\x30\x09\x80\x01a\x81\x01b\x82\x01c"),
            ("(o=*b)", b"\xa4\x08\x04\x01o\x30\x03\x82\x01b"),
            ("(o:dn:1.2:=x)", b"\xa9\x0e\x81\x031.2\x82\x01o\x83\x01x\x84\x01\xff"),
            ("(| (!(o=*)) (l=*))", b"\xa1\x08\xa2\x03\x87\x01o\x87\x01l"),
        ];
        for (text, bytes) in cases {
            assert_eq!(encode(Filter::parse(text).unwrap().0), bytes, "{text}");
        }
    }

    #[test]
    fn what_is_no_filter_is_refused() {
        let deep = "(!".repeat(100_000);
        let all = ["", "(cn=a", "(a=b)(c=d)", "(&)", "(!(a=b)(c=d))", "(=a)", r"(a=\2)", "(:=a)"];
        for text in all.into_iter().chain(["(a=(b)", "(a>=*)", &deep]) {
            assert_eq!(Filter::parse(text), None);
        }
    }
}
