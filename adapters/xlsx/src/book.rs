//! An open workbook, and the values that its cells mean.

use std::borrow::Cow;

use esa_adapter_files::Source;
use jiff::civil::{DateTime, Time};

use crate::fault::Parsed;
use crate::grid::{Cell, Type};
use crate::look::Look;
use crate::package::Package;
use crate::strings::{SharedStrings, Strings};
use crate::styles::Styles;
use crate::workbook::Workbook;

pub struct Book {
    pub package: Package,
    pub workbook: Workbook,
    pub styles: Styles,
    pub strings: SharedStrings,
    /// The key's columns in the sheet that is read, once its header is known.
    pub key: Vec<usize>,
}

pub enum Content<'a> {
    /// Empty for an empty cell.
    Text(Cow<'a, str>),
    /// The index of a shared text.
    Shared(u32),
    /// Such as `#N/A`.
    Error(Cow<'a, str>),
    /// A formula whose result is not stored.
    Unknown,
}

impl Book {
    pub fn open(source: &Source) -> Parsed<Book> {
        let package = Package::open(source)?;
        let workbook = Workbook::read(&package)?;
        let styles = match workbook.linked("styles") {
            Some(part) => Styles::parse(&package.text(part)?)?,
            None => Styles::default(),
        };
        let strings = match workbook.linked("sharedStrings") {
            Some(part) => Strings::open(package.part(part)?, source)?,
            None => SharedStrings::default(),
        };
        Ok(Book { package, workbook, styles, strings, key: Vec::new() })
    }

    /// What a look means in a column. A key stays the same when its column is given decimals.
    #[inline]
    pub fn look_in<'a>(&self, column: usize, look: &'a Look) -> &'a Look {
        match look {
            Look::Decimals(_) if self.key.contains(&column) => &Look::Plain,
            _ => look,
        }
    }

    #[inline]
    pub fn content<'a>(&self, cell: &'a Cell) -> Content<'a> {
        let Some(stored) = cell.value.as_deref() else {
            return if cell.is_computed { Content::Unknown } else { Content::Text("".into()) };
        };
        if cell.is_computed && self.workbook.has_placeholders && stored == "0" {
            return Content::Unknown;
        }
        let look = self.look_in(cell.column, self.styles.look(cell.style));
        let content = match (cell.kind, stored.trim_ascii()) {
            (Type::Text, _) => Some(Content::Text(stored.into())),
            (Type::Shared, index) => index.parse().ok().map(Content::Shared),
            (Type::Number, number) => look.read(number, self.workbook.epoch).map(Content::Text),
            (Type::Date, text) => iso_date(text, look).map(|text| Content::Text(text.into())),
            (Type::Boolean, "1" | "true") => Some(Content::Text("true".into())),
            (Type::Boolean, "0" | "false") => Some(Content::Text("false".into())),
            (Type::Boolean | Type::Error, _) => None,
        };
        content.unwrap_or(Content::Error(stored.into()))
    }

    /// A cell as a person would read it, for where speed does not matter.
    pub fn text(&self, cell: &Cell) -> Parsed<String> {
        Ok(match self.content(cell) {
            Content::Text(text) | Content::Error(text) => text.into_owned(),
            Content::Shared(index) => self.strings.borrow_mut().get(index as usize)?.to_owned(),
            Content::Unknown => String::new(),
        })
    }
}

/// A date as strict workbooks store it. Some programs add a `Z`, which means nothing here.
fn iso_date(text: &str, look: &Look) -> Option<String> {
    let text = text.trim_end_matches('Z');
    let Ok(moment) = text.parse::<DateTime>() else {
        return Some(text.parse::<Time>().ok()?.to_string());
    };
    Some(match look {
        Look::Time if moment.year() < 1900 => moment.time().to_string(),
        Look::Timestamp => moment.to_string(),
        _ if moment.time() == Time::midnight() => moment.date().to_string(),
        _ => moment.to_string(),
    })
}
