//! Reads XML with the place of each element, so that an edit leaves all other bytes alone.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use quick_xml::escape::{escape, resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use crate::fault::{Parsed, malformed};

pub type Reader<'a> = quick_xml::Reader<&'a [u8]>;

/// The text may be a run of a document, whose elements open or close elsewhere.
pub fn reader(text: &str) -> Reader<'_> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().check_end_names = false;
    reader.config_mut().allow_unmatched_ends = true;
    reader
}

/// Without a byte-order mark, which the reader would leave out of its positions.
pub fn decode(mut bytes: Vec<u8>) -> Parsed<String> {
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes.drain(..3);
    }
    String::from_utf8(bytes).map_err(|_| malformed("a part is not UTF-8"))
}

pub struct Element<'a> {
    /// Without its prefix, as is the next.
    pub name: &'a str,
    pub parent: &'a str,
    pub tag: &'a BytesStart<'a>,
    /// All of it, and what is between its tags.
    pub outer: Range<usize>,
    pub inner: Range<usize>,
    source: &'a str,
}

impl Element<'_> {
    /// An attribute, whatever its prefix.
    pub fn get(&self, name: &str) -> Option<String> {
        attribute(self.tag, name)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.trim().parse().ok()
    }

    pub fn is_set(&self, name: &str) -> bool {
        matches!(self.get(name).as_deref(), Some("1" | "true"))
    }

    /// Unless it holds other elements.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        unescape(Some(&self.source[self.inner.clone()]).filter(|text| !text.contains('<'))?).ok()
    }

    /// With its colon, if there is one.
    pub fn prefix(&self) -> &str {
        let name = self.tag.name().into_inner();
        &name[..name.len() - self.name.len()]
    }

    /// The edit that sets or removes attributes.
    pub fn with(&self, changes: &[(&str, Option<&str>)]) -> Splice {
        let mut text = String::new();
        write_tag(&mut text, self.tag, changes);
        (self.outer.start..self.outer.start + 1 + self.tag.len(), text)
    }
}

pub fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let mut all = tag.attributes();
    let found = all.with_checks(false).flatten().find(|one| one.key.local_name().as_ref() == name);
    Some(unescape(&found?.value).ok()?.into_owned())
}

/// Appends a start tag without its `>`, with some attributes set or removed.
pub fn write_tag(out: &mut String, tag: &BytesStart, changes: &[(&str, Option<&str>)]) {
    out.extend(["<", tag.name().into_inner()]);
    for (name, value) in changes {
        if let Some(value) = value {
            out.extend([" ", name, "=\"", &escape(*value), "\""]);
        }
    }
    for one in tag.attributes().with_checks(false).flatten() {
        let name = one.key.into_inner();
        if !changes.iter().any(|(changed, _)| *changed == name) {
            let quote = if one.value.contains('"') { "'" } else { "\"" };
            out.extend([" ", name, "=", quote, &one.value, quote]);
        }
    }
}

/// Shows each element when it ends, so children come before their parent.
pub fn walk(source: &str, mut see: impl FnMut(&Element)) -> Parsed<()> {
    let mut reader = reader(source);
    let mut open: Vec<(BytesStart, Range<usize>)> = Vec::new();
    loop {
        let before = reader.buffer_position() as usize;
        let event = reader.read_event()?;
        let after = reader.buffer_position() as usize;
        let (tag, start, inner) = match event {
            Event::Start(tag) => {
                open.push((tag, before..after));
                continue;
            }
            Event::Empty(tag) => (tag, before, after..after),
            Event::End(_) => match open.pop() {
                Some((tag, span)) => (tag, span.start, span.end..before),
                None => continue,
            },
            Event::Eof => return Ok(()),
            _ => continue,
        };
        let parent = open.last().map_or("", |(tag, _)| tag.local_name().into_inner());
        let name = tag.local_name().into_inner();
        see(&Element { name, parent, tag: &tag, outer: start..after, inner, source });
    }
}

/// Some bytes, and what replaces them.
pub type Splice = (Range<usize>, String);

/// An edit within another's span is left out.
pub fn splice(source: &str, mut edits: Vec<Splice>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let (mut out, mut done) = (String::with_capacity(source.len()), 0);
    for (span, text) in edits {
        if span.start >= done {
            out.extend([&source[done..span.start], &text]);
            done = span.end;
        }
    }
    out + &source[done..]
}

/// The text of the element that has just started.
pub fn text<'a>(reader: &mut Reader<'a>) -> Parsed<Cow<'a, str>> {
    let mut text = Cow::Borrowed("");
    loop {
        let more = match reader.read_event()? {
            Event::Text(more) => more.xml10_content(),
            Event::CData(more) => more.xml10_content(),
            Event::GeneralRef(name) => match name.resolve_char_ref()? {
                Some(c) => c.to_string().into(),
                None => resolve_xml_entity(&name)
                    .ok_or_else(|| malformed(format!("it uses the entity &{};", &*name)))?
                    .into(),
            },
            Event::End(_) => return Ok(text),
            Event::Comment(_) | Event::PI(_) => continue,
            _ => return Err(malformed("a text is cut short, or holds an element")),
        };
        append(&mut text, more);
    }
}

fn append<'a>(text: &mut Cow<'a, str>, more: Cow<'a, str>) {
    if text.is_empty() { *text = more } else { text.to_mut().push_str(&more) }
}

/// The text of the `si` or `is` that has just started: its runs, without their phonetic guides.
pub fn rich_text<'a>(reader: &mut Reader<'a>) -> Parsed<Cow<'a, str>> {
    let (mut all, mut depth) = (Cow::Borrowed(""), 0);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "t" => append(&mut all, unescape_codes(text(reader)?)),
                "rPh" => _ = reader.read_to_end(tag.name())?,
                _ => depth += 1,
            },
            Event::End(_) if depth == 0 => return Ok(all),
            Event::End(_) => depth -= 1,
            Event::Eof => return Err(malformed("a text is cut short")),
            _ => {}
        }
    }
}

/// The UTF-16 unit that a text starts with, if it is spelled as `_x000D_` is.
fn code(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("_x")?.get(..5)?.strip_suffix('_')?;
    u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

pub fn unescape_codes(text: Cow<str>) -> Cow<str> {
    if !text.contains("_x") {
        return text;
    }
    let (mut units, mut rest) = (Vec::new(), &*text);
    while let Some(c) = rest.chars().next() {
        let unit = code(rest);
        match unit {
            Some(unit) => units.push(unit),
            None => units.extend(c.encode_utf16(&mut [0; 2]).iter()),
        }
        rest = &rest[if unit.is_some() { 7 } else { c.len_utf8() }..];
    }
    // Half a character is none, so such a text is taken as it is written.
    String::from_utf16(&units).map_or(text, Cow::Owned)
}

/// Appends a cell's text so that XML and [`unescape_codes`] give it back.
pub fn write_text(out: &mut String, text: &str) {
    for (at, c) in text.char_indices() {
        // What follows the digits may itself become an escape, which starts with `_`.
        let looks_escaped =
            || text[at..].get(..6).is_some_and(|six| code(&format!("{six}_")).is_some());
        match c {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            '\r' => out.push_str("&#13;"),
            '\t' | '\n' => out.push(c),
            '_' if text[at + 1..].starts_with('x') && looks_escaped() => out.push_str("_x005F_"),
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => drop(write!(out, "_x{:04X}_", c as u32)),
            c => out.push(c),
        }
    }
}
