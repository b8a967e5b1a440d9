//! The adapter's parameters.

use esa_sdk::{Error, Parameter, ParameterKind, Record, Result, Revision, params};

use crate::book::Stored;
use crate::contact::Layout;

pub fn parameters() -> Vec<Parameter> {
    vec![
        Parameter::new("url", ParameterKind::Text)
            .label("URL")
            .required()
            .hint("Of one address book, or of the server or your account there."),
        Parameter::new("fields", ParameterKind::Table)
            .hint("More fields, as in { shelf = \"X-SHELF\", work_email = \"EMAIL;TYPE=work\" }."),
        Parameter::choice("version", &["3.0", "4.0"])
            .default("3.0")
            .hint("The vCard version of new cards."),
        Parameter::new("page_size", ParameterKind::Integer)
            .default(200)
            .hint("How many cards to fetch in one request."),
    ]
}

pub struct Settings {
    pub url: String,
    pub layout: Layout,
    pub version: String,
    pub page_size: usize,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let (url, page_size): (String, _) = (params::get("url")?, params::get("page_size")?);
        if !["http://", "https://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(Error::configuration("`params.url` starts with https:// or http://"));
        }
        if !(1..=10_000).contains(&page_size) {
            return Err(Error::configuration("`params.page_size` goes from 1 to 10000"));
        }
        let layout = Layout::new(params::optional("fields")?.unwrap_or_default())?;
        Ok(Settings { url, layout, version: params::get("version")?, page_size })
    }

    pub fn record(
        &self,
        id: String,
        stored: &Stored,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Record> {
        let revision = Revision { version: stored.etag.clone(), modified: None };
        Ok(Record { id, revision, values: self.layout.read(&stored.card, is_wanted)? })
    }
}
