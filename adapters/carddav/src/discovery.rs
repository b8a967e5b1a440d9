//! Finds the address books behind a URL (RFC 6352, 7.1; RFC 6764).

use esa_sdk::http::resolve;
use esa_sdk::{Error, Result};

use crate::book::Book;
use crate::dav::{MultiStatus, Resource, propfind, segments};

/// The structure's name where the URL is that of one address book.
const ONLY: &str = "contacts";
const BOOK: &str = "<d:resourcetype/><d:displayname/><d:supported-report-set/>";
const WAY_ON: &str = "<d:current-user-principal/><c:addressbook-home-set/>";

/// The resources at a URL, each with its whole URL for an href.
fn look(url: &str, depth: u8, properties: &str) -> Result<Vec<Resource>> {
    let response = propfind(url, depth, properties).send()?;
    let base = response.redirected_to().unwrap_or(url).to_owned();
    let mut resources = MultiStatus::read(response, &format!("look at {url}"))?.resources;
    for Resource { href, principal, homes, .. } in &mut resources {
        for href in [href].into_iter().chain(principal).chain(homes) {
            *href = resolve(&base, href);
        }
    }
    Ok(resources)
}

fn look_at(url: &str) -> Result<Resource> {
    Ok(look(url, 0, &[BOOK, WAY_ON].concat())?.pop().unwrap_or_default())
}

fn book(resource: &Resource, name: String) -> Book {
    let url = format!("{}/", resource.href.trim_end_matches('/'));
    Book { name, url, has_sync_tokens: resource.has_sync_tokens }
}

pub fn books(url: &str) -> Result<Vec<Book>> {
    let start = match look_at(url) {
        // A server's front page often knows nothing of WebDAV.
        Err(Error::Fatal(_)) if segments(url).is_empty() => {
            look_at(&resolve(url, "/.well-known/carddav"))?
        }
        start => start?,
    };
    if start.is_address_book {
        return Ok(vec![book(&start, ONLY.to_owned())]);
    }
    let homes = match (start.homes, start.principal) {
        (homes, _) if !homes.is_empty() => homes,
        (_, Some(principal)) => look_at(&principal)?.homes,
        (_, None) => vec![url.to_owned()],
    };
    let mut found = Vec::new();
    for home in homes {
        found.extend(look(&home, 1, BOOK)?.into_iter().filter(|it| it.is_address_book));
    }
    if found.is_empty() {
        let advice = "check `params.url` and the grant's login, or create one on the server";
        return Err(Error::configuration(format!("{url} leads to no address book; {advice}")));
    }
    // Its title, or where that does not tell it from the others, its path.
    let title = |it: &Resource| it.display_name.clone().or_else(|| segments(&it.href).pop());
    let name = |it: &Resource| {
        let is_unique = |name: &String| {
            found
                .iter()
                .filter_map(title)
                .filter(|it| it.to_lowercase() == name.to_lowercase())
                .count()
                == 1
        };
        title(it).filter(is_unique).unwrap_or_else(|| segments(&it.href).join("/"))
    };
    Ok(found.iter().map(|it| book(it, name(it))).collect())
}
