//! Many strings in one buffer.

use std::mem::replace;
use std::ops::Range;

use crate::bindings::pages::{Blobs, Texts};

fn spans(ends: &[u32]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    ends.iter().map(move |end| replace(&mut start, *end as usize)..*end as usize)
}

// Offsets are cast freely, as a component has 32-bit addresses.
impl Texts {
    pub(crate) fn push(&mut self, text: &str) {
        self.data.push_str(text);
        self.ends.push(self.data.len() as u32);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        spans(&self.ends).map(|span| &self.data[span])
    }

    pub(super) fn empty_ones(&self) -> impl Iterator<Item = usize> {
        spans(&self.ends).enumerate().filter(|(_, span)| span.is_empty()).map(|(index, _)| index)
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(texts: I) -> Self {
        let mut all = Texts::default();
        texts.into_iter().for_each(|text| all.push(text.as_ref()));
        all
    }
}

impl Blobs {
    #[inline]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.push_with(|data| data.extend_from_slice(bytes));
    }

    /// A copy of fixed size is a few instructions, where any other is a call into the runtime.
    #[inline(always)]
    pub(super) fn push_span(&mut self, source: &[u8], span: Range<usize>) {
        let end = self.data.len() + span.len();
        match source[span.start..].first_chunk::<32>() {
            Some(chunk) if span.len() <= chunk.len() => {
                self.data.extend_from_slice(chunk);
                self.data.truncate(end);
            }
            _ => self.data.extend_from_slice(&source[span]),
        }
        self.ends.push(end as u32);
    }

    #[inline]
    pub(super) fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.data);
        self.ends.push(self.data.len() as u32);
    }

    /// Adds empty strings until there are `count`.
    pub(super) fn pad(&mut self, count: usize) {
        self.ends.resize(count, self.data.len() as u32);
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        spans(&self.ends).map(|span| &self.data[span])
    }

    /// Hands over the contents as texts, checked in one pass, and keeps the room that they took.
    /// Strings that are not UTF-8 come out empty, and `invalid` is told their indices.
    pub(super) fn take_texts(&mut self, invalid: impl FnMut(usize)) -> Texts {
        // Two broken strings can join into a sound character.
        let is_cut_well = |data: &&str| {
            data.is_ascii() || self.ends.iter().all(|end| data.is_char_boundary(*end as usize))
        };
        let texts = match simdutf8::basic::from_utf8(&self.data).ok().filter(is_cut_well) {
            Some(data) => Texts { data: data.to_owned(), ends: self.ends.clone() },
            None => self.sound_texts(invalid),
        };
        self.data.clear();
        self.ends.clear();
        texts
    }

    fn sound_texts(&self, mut invalid: impl FnMut(usize)) -> Texts {
        let texts = self.iter().enumerate().map(|(index, bytes)| {
            str::from_utf8(bytes).inspect_err(|_| invalid(index)).unwrap_or_default()
        });
        texts.collect()
    }
}
