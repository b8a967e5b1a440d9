//! Payloads: how one is cut into lines, and how items are read from those.

mod header;
pub mod json;
mod scan;
mod split;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use esa_model::process::Format;
use esa_model::value::Kind;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use self::scan::{Scanner, Step};
pub use self::split::split;

const LARGEST_ITEM: usize = 8 << 20;
/// Of a header's columns, and of the names in all of a payload's objects.
const MOST_FIELDS: usize = 2000;

/// What was learned while a payload was cut, and is needed to read its lines.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    pub format: Format,
    /// How many bytes of the first line come before its items.
    pub head: usize,
    pub delimiter: u8,
    /// A space follows every delimiter of the header, and so is layout in the rows too.
    pub padded: bool,
    /// The header's cells. One without a name is no field.
    pub columns: Vec<String>,
    /// For an import of JSON, each name that its objects have, with a type that fits all its values.
    pub members: IndexMap<String, Option<Kind>>,
}

/// One item, which may yet turn out not to be readable.
pub struct Item<'a> {
    pub number: u64,
    pub bytes: &'a [u8],
    shape: &'a Shape,
    scanner: &'a Scanner,
}

/// A value that an item has under a name.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    Cell(&'a str),
    Json(&'a str),
}

impl<'a> Given<'a> {
    /// None for null. A number keeps its digits. A string loses its quotes, unless JSON is wanted.
    #[inline]
    pub fn text(self, wants_json: bool) -> Result<Option<Cow<'a, str>>, String> {
        Ok(match self {
            Given::Cell("") | Given::Json("null") => None,
            Given::Json(json) if !wants_json && json.starts_with('"') => {
                Some(json::unquoted(json)?)
            }
            Given::Cell(text) | Given::Json(text) => Some(text.into()),
        })
    }
}

fn utf8(bytes: &[u8]) -> Result<&str, String> {
    str::from_utf8(bytes).map_err(|_| "it is not UTF-8; give the process its `encoding`".into())
}

impl<'a> Item<'a> {
    /// `scanner` has just found these bytes.
    pub fn new(number: u64, bytes: &'a [u8], shape: &'a Shape, scanner: &'a Scanner) -> Self {
        Item { number, bytes, shape, scanner }
    }

    /// A CSV row's cells, one for each of the header's.
    pub fn cells(&self) -> Result<impl Iterator<Item = &'a str> + use<'a>, String> {
        let (data, ends) = self.scanner.row();
        let (data, padded, wanted) = (utf8(data)?, self.shape.padded, self.shape.columns.len());
        if ends.len() != wanted {
            return Err(format!("it has {} cells, and the header has {wanted}", ends.len()));
        }
        if !ends.iter().all(|end| data.is_char_boundary(*end)) {
            utf8(self.bytes)?;
        }
        let starts = [0].into_iter().chain(ends.iter().copied());
        let cells = starts.zip(ends).map(move |(start, end)| data.get(start..*end).unwrap_or(""));
        if self.bytes.contains(&b'"') {
            let quotes = self.bytes.iter().filter(|byte| **byte == b'"').count();
            if quotes % 2 == 1 && data.contains(['\n', '\r']) {
                return Err("it has a stray quote, which has joined it to the next rows".into());
            }
            if padded && cells.clone().any(|cell| cell.starts_with(" \"")) {
                return Err("it has a space before an opening quote".into());
            }
        }
        Ok(cells.map(move |cell| if padded { cell.trim_start_matches(' ') } else { cell }))
    }

    /// Its values by name.
    pub fn fields(&self) -> Result<Vec<(Cow<'a, str>, Given<'a>)>, String> {
        if self.shape.format != Format::Csv {
            let members = json::members(utf8(self.bytes)?)?.into_iter();
            return Ok(members.map(|(name, json)| (name, Given::Json(json))).collect());
        }
        let named =
            self.shape.columns.iter().zip(self.cells()?).filter(|(name, _)| !name.is_empty());
        Ok(named.map(|(name, cell)| (name.into(), Given::Cell(cell))).collect())
    }

    /// As the payload has it. A CSV row becomes an object of texts.
    pub fn to_json(&self) -> Result<String, String> {
        if self.shape.format != Format::Csv {
            return json::checked(utf8(self.bytes)?).map(str::to_owned);
        }
        let member = |(name, cell): (Cow<str>, Given)| {
            Ok((name.into_owned(), cell.text(false)?.map(Cow::into_owned).into()))
        };
        let members: Result<_, String> = self.fields()?.into_iter().map(member).collect();
        Ok(serde_json::Value::Object(members?).to_string())
    }
}
