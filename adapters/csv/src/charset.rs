//! Turns a file's bytes into text and back, exactly or not at all.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// An encoding in which any run of whole lines can be decoded by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charset(&'static Encoding);

impl Charset {
    pub const UTF_8: Charset = Charset(UTF_8);

    pub fn named(label: &str) -> Option<Charset> {
        let charset = Charset(Encoding::for_label(label.as_bytes())?);
        (charset.0.is_ascii_compatible() || charset.is_utf_16()).then_some(charset)
    }

    /// The encoding that a byte-order mark announces, and the mark's length.
    pub fn marked(start: &[u8]) -> Option<(Charset, usize)> {
        Encoding::for_bom(start).map(|(encoding, length)| (Charset(encoding), length))
    }

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    fn is_utf_16(self) -> bool {
        self.0 == UTF_16LE || self.0 == UTF_16BE
    }

    /// The bytes in one code unit.
    fn unit(self) -> usize {
        if self.is_utf_16() { 2 } else { 1 }
    }

    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        self.0.decode_without_bom_handling_and_without_replacement(bytes)
    }

    /// The bytes that decode to this very text, if there are any.
    pub fn encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        if self == Charset::UTF_8 {
            return Some(text.as_bytes().into());
        }
        if self.is_utf_16() {
            let bytes = if self.0 == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Some(text.encode_utf16().flat_map(bytes).collect());
        }
        // Some encoders put a look-alike for a character and report no loss.
        let (bytes, ..) = self.0.encode(text);
        (self.decode(&bytes)? == text).then_some(bytes)
    }

    /// Every CR and LF in undecoded bytes, with the offset behind it.
    pub fn breaks(self, bytes: &[u8]) -> impl DoubleEndedIterator<Item = (usize, u8)> {
        let unit = self.unit();
        let low = usize::from(self.0 == UTF_16BE);
        memchr::memchr2_iter(b'\r', b'\n', bytes).filter_map(move |at| {
            let whole = unit == 1 || (at % 2 == low && bytes.get(at ^ 1) == Some(&0));
            whole.then(|| (at - low + unit, bytes[at]))
        })
    }

    /// The length of the lines that are whole, whatever bytes follow. A final CR may await its LF.
    pub fn whole_lines(self, bytes: &[u8]) -> usize {
        let settled =
            |&(end, byte): &(usize, u8)| byte == b'\n' || end + self.unit() <= bytes.len();
        self.breaks(bytes).rfind(settled).map_or(0, |(end, _)| end)
    }

    /// Whether some whole characters end with a line break.
    pub fn ends_line(self, bytes: &[u8]) -> bool {
        self.breaks(&bytes[bytes.len().saturating_sub(self.unit())..]).next().is_some()
    }

    /// How many lines come before the first that cannot be decoded.
    pub fn sound_lines(self, bytes: &[u8]) -> u64 {
        let (mut start, mut lines, mut previous) = (0, 0, b'\n');
        for (end, byte) in self.breaks(bytes) {
            if self.decode(&bytes[start..end]).is_none() {
                break;
            }
            let completes_crlf = (previous, byte) == (b'\r', b'\n') && end - start == self.unit();
            lines += u64::from(!completes_crlf);
            (start, previous) = (end, byte);
        }
        lines
    }
}
