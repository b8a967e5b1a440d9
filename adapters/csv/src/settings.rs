//! The parameters that say how a file is spelled.

use std::num::NonZeroU32;

use esa_adapter_files::settings::Options;
use esa_sdk::{Parameter, ParameterKind};
use serde::Deserialize;

use crate::charset::Charset;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Given {
    delimiter: Option<String>,
    encoding: Option<String>,
    header_line: Option<i64>,
}

/// How to read one file. What is not set is told from the file.
#[derive(Clone, Debug)]
pub struct Settings {
    pub delimiter: Option<u8>,
    pub charset: Charset,
    pub header_line: Option<NonZeroU32>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { delimiter: None, charset: Charset::UTF_8, header_line: None }
    }
}

impl Options for Settings {
    type Given = Given;

    fn describe() -> Vec<Parameter> {
        vec![
        Parameter::new("delimiter", ParameterKind::Text).label("Delimiter").hint(
            "The sign between cells, or \"tab\". Comma, semicolon, tab and pipe need not be set.",
        ),
        Parameter::new("encoding", ParameterKind::Text).label("Encoding").hint(
            "The encoding of files without a byte-order mark, such as \"windows-1252\", if it is \
             not UTF-8.",
        ),
        Parameter::new("header_line", ParameterKind::Integer)
            .label("Header line")
            .hint("The line with the columns' names, counted from 1, if it cannot be told."),
        ]
    }

    fn with(mut self, given: Given) -> Result<Settings, String> {
        if let Some(text) = given.delimiter {
            self.delimiter = Some(delimiter(&text).ok_or_else(|| {
                format!("delimiter is {text:?}; give \"tab\" or one ASCII sign, such as \";\"")
            })?);
        }
        if let Some(label) = given.encoding {
            self.charset = Charset::named(&label).ok_or_else(|| {
                format!(
                    "encoding is {label:?}; give a name such as \"utf-8\", \"windows-1252\", \
                     \"utf-16le\" or \"shift_jis\""
                )
            })?;
        }
        if let Some(line) = given.header_line {
            let valid = u32::try_from(line).ok().and_then(NonZeroU32::new);
            self.header_line =
                Some(valid.ok_or_else(|| format!("header_line is {line}; lines count from 1"))?);
        }
        Ok(self)
    }
}

/// The delimiter that a text names, unless it has another meaning in a row.
pub fn delimiter(text: &str) -> Option<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        b"\"" | b"'" | b"\r" | b"\n" | b"\0" => None,
        &[sign] if !sign.is_ascii_alphanumeric() => Some(sign),
        _ => None,
    }
}
