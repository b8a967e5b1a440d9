//! Which cards to fetch: those that a sync token shows as changed (RFC 6578), or else all.

use std::collections::BTreeSet;

use esa_sdk::helper::{self, Level};
use esa_sdk::{Checkpoint, Error, ListingEnd, Result, Scope};
use xxhash_rust::xxh3::xxh3_128;

use crate::book::Book;
use crate::dav::{self, MultiStatus, Resource, escape_xml, propfind};

/// How a server says that it has left results out.
const TRUNCATED: u16 = 507;
/// Tells a hash of all ETags from a sync token, which is a URI.
const HASH: &str = "etags ";

#[derive(Default)]
pub struct Index {
    pub present: BTreeSet<String>,
    pub deleted: BTreeSet<String>,
    /// Where the listing began.
    checkpoint: Option<String>,
    /// Where the last answer ended.
    token: Option<String>,
    pub end: Option<ListingEnd>,
}

impl Index {
    pub fn new(book: &Book, checkpoint: Option<String>) -> Self {
        let checkpoint = checkpoint.filter(|it| it.starts_with(HASH) != book.has_sync_tokens);
        Index { token: checkpoint.clone(), checkpoint, ..Index::default() }
    }

    /// Makes one more request, which sets `end` if it is the last.
    pub fn advance(&mut self, book: &Book) -> Result<()> {
        if book.has_sync_tokens { self.follow_token(book) } else { self.list_all(book) }
    }

    /// Answers whether the server left some out.
    fn absorb(&mut self, book: &Book, resources: &[Resource]) -> bool {
        for resource in resources.iter().filter(|resource| !resource.is_collection) {
            let Some(id) = book.id_at(&resource.href) else { continue };
            let (to, from) = match resource.status {
                Some(404) => (&mut self.deleted, &mut self.present),
                _ => (&mut self.present, &mut self.deleted),
            };
            from.remove(&id);
            to.insert(id);
        }
        let is_refusal = |it: &Resource| book.id_at(&it.href).is_none() && it.status >= Some(400);
        resources
            .iter()
            .any(|it| it.status == Some(TRUNCATED) || (is_refusal(it) && it.status != Some(404)))
    }

    fn cut_short(&mut self, book: &Book) {
        helper::log(Level::Warn, format_args!("the server lists only a part of {}", book.url));
        self.end = Some(ListingEnd::new(Scope::Partial));
    }

    fn follow_token(&mut self, book: &Book) -> Result<()> {
        let content = format!(
            "<d:sync-token>{}</d:sync-token><d:sync-level>1</d:sync-level><d:prop><d:getetag/></d:prop>",
            escape_xml(self.token.as_deref().unwrap_or_default())
        );
        let response =
            dav::request("REPORT", &book.url, 0, "d:sync-collection", &content).send()?;
        // The specification has 403 with `valid-sync-token`; servers also use the others.
        let is_refused = [400, 403, 409, 410, 412].contains(&response.status);
        if self.checkpoint.is_some() && is_refused && response.header("retry-after").is_none() {
            return Err(Error::CheckpointExpired);
        }
        let answer = MultiStatus::read(response, &format!("list {}", book.url))?;
        match (self.absorb(book, &answer.resources), answer.sync_token) {
            (true, Some(token)) if self.token.as_ref() != Some(&token) => self.token = Some(token),
            (true, _) => self.cut_short(book),
            (false, token) => {
                let scope =
                    if self.checkpoint.is_some() { Scope::Changes } else { Scope::Complete };
                self.end = Some(ListingEnd { scope, checkpoint: token.map(Checkpoint::Position) });
            }
        }
        Ok(())
    }

    fn list_all(&mut self, book: &Book) -> Result<()> {
        let response = propfind(&book.url, 1, "<d:resourcetype/><d:getetag/>").send()?;
        let mut all = MultiStatus::read(response, &format!("list {}", book.url))?.resources;
        if self.absorb(book, &all) {
            self.cut_short(book);
            return Ok(());
        }
        all.retain(|resource| !resource.is_collection);
        all.sort_by(|one, other| one.href.cmp(&other.href));
        let state = all.iter().map(|it| Some(format!("{}\0{}\0", it.href, it.etag.as_ref()?)));
        let hash = state
            .collect::<Option<String>>()
            .map(|it| format!("{HASH}{:x}", xxh3_128(it.as_bytes())));
        let is_unchanged = hash.is_some() && hash == self.checkpoint;
        if is_unchanged {
            self.present.clear();
        }
        let scope = if is_unchanged { Scope::Unchanged } else { Scope::Complete };
        self.end = Some(ListingEnd { scope, checkpoint: hash.map(Checkpoint::Content) });
        Ok(())
    }
}
