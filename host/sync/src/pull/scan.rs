//! Lists a structure, and puts what is new, changed or missing in the inbox.

use anyhow::{Result, bail};
use esa_model::adapter::CallError;
use esa_model::link::{Link, Standing};
use esa_model::page::{Page, Query, Reject, Scope};
use esa_model::record::Problem;
use esa_model::store::{Links, Position, Store};

use super::deletions;
use super::inbox::{Heard, Inbox};
use super::listing::{Listed, list};
use super::raw::View;
use super::sieve::Sieve;
use crate::rules::Rules;
use crate::session::Session;
use crate::ticket::{Ticket, Tickets};

/// A listing shorter than this is not worth reading the links' digests for.
const SHORT_LISTING: usize = 500;
/// Rejects without an ID that are reported one by one.
const MOST_NAMELESS: usize = 1000;

/// Records that the sieve misses are looked up together, once there are so many or they weigh so much.
const LOOKUP_RECORDS: usize = 500;
const LOOKUP_BYTES: usize = 1 << 20;

/// Listed records whose links are still to be looked up.
#[derive(Default)]
struct Missed {
    records: Vec<(String, Heard)>,
    bytes: usize,
}

/// What a listing leaves to be planned.
pub struct Findings {
    pub inbox: Inbox,
    /// Links whose record may have changed.
    pub links: Tickets,
    /// Records without a link.
    pub fresh: Tickets,
    /// Those of them that have to be read before they can be matched.
    pub unread: Tickets,
    /// Links whose record a complete listing lacks.
    pub unlisted: Tickets,
    /// Unreadable records whose IDs are unknown. While there are any, absence proves nothing.
    pub nameless: Vec<Problem>,
    /// A field in which the adapter has numbered new records, and the first number.
    pub numbered: Option<(String, i64)>,
}

impl Findings {
    pub fn new(store: &dyn Store) -> Result<Self> {
        Ok(Findings {
            inbox: Inbox(store.shelf()?),
            links: Tickets::default(),
            fresh: Tickets::default(),
            unread: Tickets::default(),
            unlisted: Tickets::default(),
            nameless: Vec::new(),
            numbered: None,
        })
    }

    pub fn add(&mut self, id: &str, link: Option<&Link>, heard: &Heard) -> Result<()> {
        self.inbox.put(id, heard).map(|position| self.file(position, link, heard))
    }

    fn file(&mut self, position: Position, link: Option<&Link>, heard: &Heard) {
        match link.and_then(|link| link.no) {
            Some(no) => self.links.insert(Ticket::Link(no)),
            None => {
                if matches!(heard, Heard::Doubtful) {
                    self.unread.insert(Ticket::Record(position));
                }
                self.fresh.insert(Ticket::Record(position))
            }
        };
    }

    /// Adds a listed record, unless the listing has had its ID before.
    pub fn add_listed(&mut self, id: &str, link: Option<&Link>, heard: Heard) -> Result<()> {
        if let Some(position) = self.inbox.put_new(id, &heard)? {
            self.file(position, link, &heard);
            return Ok(());
        }
        let heard = match (self.inbox.get(id)?, &heard) {
            (
                Some((Heard::Record { digest: first, revision: then, .. }, _)),
                Heard::Record { digest, revision, .. },
            ) => {
                match (first == *digest, then.modified == revision.modified) {
                    (true, _) => return Ok(()),
                    // It was edited while it was being listed.
                    (false, false) => Heard::Doubtful,
                    (false, true) => Heard::twin(),
                }
            }
            (Some((Heard::Doubtful, _)), _) => return Ok(()),
            _ => Heard::twin(),
        };
        self.add(id, link, &heard)
    }

    /// Splits rejects into those with an ID, which it returns, and the others, which it keeps.
    pub fn sort_rejects(&mut self, rejects: Vec<Reject>) -> Vec<(String, Problem)> {
        let mut named = Vec::new();
        for Reject { id, problem } in rejects {
            match (id, self.nameless.len()) {
                (Some(id), _) => named.push((id, problem)),
                (None, ..MOST_NAMELESS) => self.nameless.push(problem),
                (None, MOST_NAMELESS) => {
                    self.nameless.push(Problem::new("more records cannot be read"))
                }
                (None, _) => {}
            }
        }
        named
    }

    /// Has these records read. Unless `even_unknown`, only those that are known to have existed.
    pub fn doubt(&mut self, links: &dyn Links, ids: &[&str], even_unknown: bool) -> Result<()> {
        for (id, link) in ids.iter().zip(links.by_id(ids)?) {
            let living = link.as_ref().is_some_and(|link| link.living_id().is_some());
            if !id.is_empty() && (even_unknown || living || self.inbox.get(id)?.is_some()) {
                self.add(id, link.as_ref(), &Heard::Doubtful)?;
            }
        }
        Ok(())
    }
}

pub struct Scan<'a> {
    pub store: &'a dyn Store,
    pub links: &'a dyn Links,
    pub rules: &'a mut Rules,
    /// Plan every record, even one whose digest is unchanged.
    pub compare_all: bool,
}

impl Scan<'_> {
    pub fn run(&mut self, session: &mut Session, mut query: Query) -> Result<(Listed, Findings)> {
        match self.attempt(session, &query) {
            Err(error) if error.downcast_ref() == Some(&CallError::CheckpointExpired) => {
                tracing::info!(
                    "the checkpoint of `{}` has expired; listing it all",
                    query.structure
                );
                (query.since, query.checkpoint) = (None, None);
                self.attempt(session, &query)
            }
            result => result,
        }
    }

    fn attempt(&mut self, session: &mut Session, query: &Query) -> Result<(Listed, Findings)> {
        let (mut findings, mut sieve, mut records) =
            (Findings::new(self.store)?, Sieve::default(), 0);
        let (mut missed, fields) = (Missed::default(), self.rules.field_names());
        let mut listed = list(
            session,
            query,
            |page| page,
            |page| {
                records += page.len();
                if records > SHORT_LISTING && !self.compare_all {
                    sieve.advance(self.links, page.len())?;
                }
                missed.sift(page, &fields, &mut sieve, &mut findings);
                if missed.records.len() >= LOOKUP_RECORDS || missed.bytes >= LOOKUP_BYTES {
                    self.look_up(std::mem::take(&mut missed), &mut sieve, &mut findings)?;
                }
                Ok(())
            },
        )?;
        self.look_up(missed, &mut sieve, &mut findings)?;
        listed.end.scope = scope(query, listed.end.scope)?;
        match listed.end.scope {
            Scope::Complete if findings.nameless.is_empty() => {
                findings.unlisted = Tickets::of_links(sieve.unlisted(self.links)?);
            }
            Scope::Changes => deletions::ask(session, query, self.links, &mut findings)?,
            _ => {}
        }
        let notices = session.helper.take_notices(&self.rules.layout.table);
        findings.numbered = notices.numbered;
        for ids in notices.ids.chunks(1000) {
            findings.doubt(
                self.links,
                &ids.iter().map(String::as_str).collect::<Vec<_>>(),
                true,
            )?;
        }
        if let Some(order) = notices.detect {
            deletions::detect(session, &query.structure, order, self, &mut findings)?;
        }
        Ok((listed, findings))
    }

    fn look_up(
        &mut self,
        missed: Missed,
        sieve: &mut Sieve,
        findings: &mut Findings,
    ) -> Result<()> {
        let ids: Vec<&str> = missed.records.iter().map(|(id, _)| id.as_str()).collect();
        let links = self.links.by_id(&ids)?;
        for ((id, heard), link) in missed.records.into_iter().zip(links) {
            let (digest, is_stamped) = match &heard {
                Heard::Record { digest, revision, .. } => {
                    (Some(*digest), revision.modified.is_some())
                }
                _ => (None, false),
            };
            let mut listed_before = false;
            if let Some(link @ Link { no: Some(no), .. }) = &link {
                let unchanged = digest.is_some()
                    && link.digest == digest
                    && !self.compare_all
                    && link.standing != Standing::RecordDeleted
                    && !findings.links.contains(Ticket::Link(*no));
                listed_before = sieve.was_unchanged(*no);
                sieve.looked_up(*no, link.digest, unchanged);
                if unchanged {
                    continue;
                }
            }
            let heard = match (listed_before, is_stamped) {
                (true, true) => Heard::Doubtful,
                (true, false) => Heard::twin(),
                (false, _) => heard,
            };
            heard.teach(self.rules);
            findings.add_listed(&id, link.as_ref(), heard)?;
        }
        Ok(())
    }
}

impl Missed {
    fn sift(
        &mut self,
        mut page: Page,
        fields: &[String],
        sieve: &mut Sieve,
        findings: &mut Findings,
    ) {
        let rejects = findings.sort_rejects(std::mem::take(&mut page.rejects));
        let view = View::new(&page, fields);
        for (row, digest) in view.digests().into_iter().enumerate() {
            if !sieve.catches(digest) {
                self.bytes += view.values(row).flatten().map(|value| value.weight()).sum::<usize>();
                self.records
                    .push((page.ids().get(row).to_owned(), Heard::listed(&view, row, digest)));
            }
        }
        self.records.extend(rejects.into_iter().map(|(id, problem)| (id, Heard::Bad(problem))));
    }
}

/// What a listing covered, given what was asked.
pub fn scope(query: &Query, said: Scope) -> Result<Scope> {
    Ok(match (said, query.since.is_some() || query.checkpoint.is_some()) {
        (Scope::Changes, false) => Scope::Complete,
        (Scope::Unchanged, false) => {
            bail!(
                "the adapter calls `{}` unchanged, and was given nothing to compare with",
                query.structure
            )
        }
        (scope, _) => scope,
    })
}
