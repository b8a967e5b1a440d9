//! One address book: the addresses of its cards, and reading them in bulk.

use std::collections::HashMap;

use esa_sdk::http::{self, Request, Response, Step};
use esa_sdk::{Error, Result};

use crate::dav::{self, MultiStatus, Resource, escape_xml, segments};
use crate::vcard::Card;

/// Requests under way at a time. Python's servers, Radicale among them, keep five connections waiting
/// and drop the next, whose client tries again only after a second.
pub const WIDTH: usize = 4;

pub struct Book {
    pub name: String,
    /// It ends in a slash.
    pub url: String,
    pub has_sync_tokens: bool,
}

pub struct Stored {
    pub card: Card,
    pub etag: Option<String>,
}

/// A weak tag cannot be the condition of a write.
pub fn strong_etag(response: &Response) -> Option<String> {
    response.header("etag").filter(|etag| !etag.starts_with("W/")).map(str::to_owned)
}

fn stored(text: &str, etag: Option<String>) -> Result<Stored> {
    let card = Card::parse(text).map_err(Error::record)?;
    if card.is_contact() { Ok(Stored { card, etag }) } else { Err(Error::NotFound) }
}

/// Sends requests side by side. An error that `understand` gives ends it.
fn ask_all<T: 'static>(
    requests: Vec<Request>,
    understand: fn(Result<Response>) -> Result<T>,
) -> Result<Vec<T>> {
    let step = |request: Request| Ok(request.then(move |it| understand(it).map(Step::Done)));
    let (mut steps, mut answers) = (requests.into_iter().map(step).peekable(), Vec::new());
    while steps.peek().is_some() {
        answers.extend(http::all(WIDTH, &mut steps).into_iter().collect::<Result<Vec<_>>>()?);
    }
    Ok(answers)
}

/// Nothing, if the answer may have been too large or spoilt by one bad card.
fn from_multiget(answer: Result<Response>) -> Result<Vec<Resource>> {
    let Ok(response) = answer else { return Ok(Vec::new()) };
    // Then each card would seem to be gone.
    let is_book_gone = [404, 410].contains(&response.status);
    match MultiStatus::read(response, "read the address book") {
        Err(Error::Fatal(_)) if !is_book_gone => Ok(Vec::new()),
        answer => Ok(answer?.resources),
    }
}

fn from_get(answer: Result<Response>) -> Result<Result<Stored>> {
    match answer?.found() {
        Ok(response) => Ok(match response.text() {
            Ok(text) => stored(text, response.header("etag").map(str::to_owned)),
            Err(_) => Err(Error::record("the card is not in UTF-8")),
        }),
        Err(error @ (Error::NotFound | Error::RecordFailed(_))) => Ok(Err(error)),
        Err(error) => Err(error),
    }
}

impl Book {
    pub fn url_of(&self, id: &str) -> String {
        format!("{}{}", self.url, http::escape(id))
    }

    /// A card's ID is the last segment of its path, decoded, as servers encode it in different ways.
    /// None for the book itself and for a collection in it.
    pub fn id_at(&self, href: &str) -> Option<String> {
        let mut path = segments(href);
        if href.ends_with('/') || path == segments(&self.url) { None } else { path.pop() }
    }

    /// The cards in order, by multiget, `size` to a request. Those that it does not give are fetched
    /// one by one, even after a 404: some servers find a card only under their own spelling of its path.
    pub fn cards(&self, ids: &[String], size: usize) -> Result<Vec<Result<Stored>>> {
        let multiget = |ids: &[String]| {
            let path = self.url.splitn(4, '/').nth(3).map(escape_xml).unwrap_or_default();
            let href = |id: &String| format!("<d:href>/{path}{}</d:href>", http::escape(id));
            let hrefs: String = ids.iter().map(href).collect();
            let content = format!("<d:prop><d:getetag/><c:address-data/></d:prop>{hrefs}");
            dav::request("REPORT", &self.url, 0, "c:addressbook-multiget", &content)
        };
        let answers = ask_all(ids.chunks(size).map(multiget).collect(), from_multiget)?;
        let mut found = HashMap::new();
        for resource in answers.into_iter().flatten() {
            let Some(text) = resource.card else { continue };
            let card = stored(&text, resource.etag);
            found.extend(self.id_at(&resource.href).map(|id| (id, card)));
        }
        let cards: Vec<_> = ids.iter().map(|id| found.remove(id)).collect();
        let get = |id| Request::get(self.url_of(id)).header("accept", "text/vcard, */*;q=0.1");
        let gets = ids.iter().zip(&cards).filter(|(_, card)| card.is_none()).map(|(id, _)| get(id));
        let mut others = ask_all(gets.collect(), from_get)?.into_iter();
        Ok(cards.into_iter().filter_map(|card| card.or_else(|| others.next())).collect())
    }

    /// The ID of the card with this UID, wherever the server has put it.
    pub fn find(&self, uid: &str) -> Result<Option<String>> {
        let content = format!(
            r#"<d:prop><d:getetag/></d:prop><c:filter><c:prop-filter name="UID"><c:text-match match-type="equals">{}</c:text-match></c:prop-filter></c:filter>"#,
            escape_xml(uid)
        );
        let response =
            dav::request("REPORT", &self.url, 1, "c:addressbook-query", &content).send()?;
        let found = MultiStatus::read(response, &format!("search {}", self.url))?.resources;
        // A server may ignore the filter, so the card has to bear it out.
        let ids: Vec<_> = found.iter().filter_map(|it| self.id_at(&it.href)).collect();
        let cards = self.cards(&ids[..ids.len().min(1)], 1)?;
        let has_it =
            |it: &Result<Stored>| it.as_ref().is_ok_and(|it| it.card.value("UID") == Some(uid));
        Ok(ids.into_iter().next().filter(|_| cards.iter().all(has_it)))
    }
}
