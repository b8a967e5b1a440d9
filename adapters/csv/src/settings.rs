//! The parameters, checked, and resolved for each file.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use esa_sdk::{Error, Parameter, ParameterKind, Result, params};
use serde::Deserialize;

use crate::charset::Charset;

const DEFAULT_KEY: &str = "id";

pub fn describe() -> Vec<Parameter> {
    vec![
        Parameter::new("key", ParameterKind::Text)
            .label("Key column")
            .hint("The column that tells the rows apart, or several that do so together.")
            .repeated()
            .default(DEFAULT_KEY),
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
        Parameter::new("files", ParameterKind::Table)
            .label("Settings by file")
            .hint("The other parameters for single files: people = { key = \"email\" }."),
    ]
}

/// Parameters as given, for the folder or for one file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    key: Option<Names>,
    delimiter: Option<String>,
    encoding: Option<String>,
    header_line: Option<i64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "`key` takes a column's name or a list of names")]
enum Names {
    One(String),
    Several(Vec<String>),
}

/// How to read one file. What is not set is told from the file.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The key columns' names, folded. There is at least one.
    pub key: Vec<String>,
    pub delimiter: Option<u8>,
    pub charset: Charset,
    pub header_line: Option<NonZeroU32>,
}

#[derive(Debug)]
pub struct Parameters {
    folder: Settings,
    files: BTreeMap<String, Settings>,
}

impl Parameters {
    pub fn read() -> Result<Parameters> {
        let folder = Given {
            key: Some(params::all("key")?).filter(|key| !key.is_empty()).map(Names::Several),
            delimiter: params::optional("delimiter")?,
            encoding: params::optional("encoding")?,
            header_line: params::optional("header_line")?,
        };
        let files = params::optional("files")?.unwrap_or_default();
        Parameters::check(folder, files).map_err(Error::configuration)
    }

    fn check(folder: Given, files: BTreeMap<String, Given>) -> Result<Parameters, String> {
        let defaults = Settings {
            key: vec![DEFAULT_KEY.into()],
            delimiter: None,
            charset: Charset::UTF_8,
            header_line: None,
        };
        let folder = defaults.with(folder).map_err(|fault| format!("params.{fault}"))?;
        let check = |(name, given)| match folder.clone().with(given) {
            Ok(settings) => Ok((name, settings)),
            Err(fault) => Err(format!("params.files.{name}.{fault}")),
        };
        let files = files.into_iter().map(check).collect::<Result<_, _>>()?;
        Ok(Parameters { folder, files })
    }

    pub fn of(&self, structure: &str) -> &Settings {
        self.files.get(structure).unwrap_or(&self.folder)
    }
}

impl Settings {
    /// A fault starts with the name of its parameter.
    fn with(mut self, given: Given) -> Result<Settings, String> {
        if let Some(names) = given.key {
            self.key = key(names)?;
        }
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

fn key(names: Names) -> Result<Vec<String>, String> {
    let key: Vec<String> = match names {
        Names::One(name) => vec![fold(&name)],
        Names::Several(names) => names.iter().map(|name| fold(name)).collect(),
    };
    if key.is_empty() || key.iter().any(String::is_empty) {
        return Err("key is empty; name the column that tells the rows apart".into());
    }
    match key.iter().enumerate().find(|(at, name)| key[..*at].contains(name)) {
        Some((_, name)) => Err(format!("key names the column {name:?} twice; remove one")),
        None => Ok(key),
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

/// The form in which column names are compared.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}
