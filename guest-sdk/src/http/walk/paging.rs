//! The ways in which APIs cut a list into pages, and the request for each page.

use serde::Deserialize;

use crate::Result;
use crate::http::Request;
use crate::json::{self, Pointer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// One answer has every record.
    #[default]
    None,
    /// By the number of records to skip.
    Offset,
    /// By the page's number.
    Page,
    /// By the last ID of the page before.
    Keyset,
    /// By a token from the page before.
    Cursor,
    /// By a URL from the page before.
    Link,
}

/// How a list is paged. It can be read from a parameter.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { style = \"offset\" }")]
pub struct Paging {
    pub style: Style,
    /// The records to ask for. Without it the server decides.
    pub size: Option<usize>,
    pub limit_param: String,
    pub offset_param: String,
    pub page_param: String,
    pub after_param: String,
    pub cursor_param: String,
    /// The first offset or page number, if not 0 and 1.
    pub first: Option<usize>,
    /// Where the body has the next cursor or URL. By default a URL is in the `Link` header.
    pub next: Option<Pointer>,
    /// Where the body says whether more pages follow.
    pub more: Option<Pointer>,
    /// Where the body counts all records. By default `X-Total-Count` does, if it is there.
    pub total: Option<Pointer>,
    /// The parameters go into the request's JSON body.
    pub in_body: bool,
    /// Only the query of a link is used, with the first request's path.
    pub keep_path: bool,
    /// The list cannot change while it is read, so numbered pages need not be read twice.
    pub stable: bool,
}

impl Default for Paging {
    fn default() -> Self {
        Paging {
            style: Style::None,
            size: None,
            limit_param: "limit".into(),
            offset_param: "offset".into(),
            page_param: "page".into(),
            after_param: "after".into(),
            cursor_param: "cursor".into(),
            first: None,
            next: None,
            more: None,
            total: None,
            in_body: false,
            keep_path: false,
            stable: false,
        }
    }
}

/// Which page.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// An offset or a page, counted from 0. Every style starts at 0.
    Number(usize),
    /// A key or a cursor, as JSON.
    Token(String),
    Url(String),
}

pub(super) const START: Place = Place::Number(0);

impl Paging {
    pub(super) fn request(&self, first: &Request, place: &Place) -> Result<Request> {
        let number = |number: &usize, first| (number + self.first.unwrap_or(first)).to_string();
        let position = match (place, self.style) {
            (Place::Url(url), _) => {
                let path = first.url.split('?').next().unwrap_or_default();
                let own = url.split_once('?').filter(|_| self.keep_path);
                let url = own.map_or(url.clone(), |(_, query)| format!("{path}?{query}"));
                return Ok(Request { url, ..first.clone() });
            }
            (Place::Number(offset), Style::Offset) => Some((&self.offset_param, number(offset, 0))),
            (Place::Number(page), Style::Page) => Some((&self.page_param, number(page, 1))),
            (Place::Number(_), _) => None,
            (Place::Token(key), Style::Keyset) => Some((&self.after_param, key.clone())),
            (Place::Token(cursor), _) => Some((&self.cursor_param, cursor.clone())),
        };
        let size = self.size.map(|size| (&self.limit_param, size.to_string()));
        let mut request = first.clone();
        for (name, value) in size.into_iter().chain(position) {
            if self.in_body {
                let body = String::from_utf8_lossy(&request.body);
                request.body = json::set(&body, &name.as_str().into(), &value)?.into();
            } else {
                let text = json::Json::parse(&value)?.id().unwrap_or_default();
                request = request.query(name, &text);
            }
        }
        Ok(request)
    }

    /// Whether the page at this place moves when a record before it goes.
    pub(super) fn shifts(&self, place: &Place) -> bool {
        let Place::Url(url) = place else {
            return !self.stable && matches!(place, Place::Number(1..));
        };
        let query = url.split_once('?').unwrap_or_default().1.to_lowercase();
        let pairs = || query.split('&').filter_map(|pair| pair.split_once('='));
        let named = |name: &str, words: &[&str]| words.iter().any(|word| name.contains(word));
        let counts = |(name, value): (&str, &str)| {
            named(name, &["page", "offset", "start", "skip"])
                && !named(name, &["per", "size", "limit"])
                && value.parse::<u64>().is_ok()
        };
        !self.stable
            && pairs().any(counts)
            && !pairs().any(|(name, _)| ["after", "cursor"].contains(&name))
    }
}
