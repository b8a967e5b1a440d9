//! One structure during a cycle: finding its fields, and listing it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use esa_sdk::helper;
use esa_sdk::http::{Paging, Response, Style, Walk};
use esa_sdk::json::{Discovery, Layout};
use esa_sdk::{
    Checkpoint, ControlTime, Error, Listing, ListingEnd, PageBuilder, Query, Result, Scope,
};

use crate::schema::Schema;
use crate::settings::Endpoint;
use crate::time;

/// Discovery stops after this long, within one call's time, or when its pages take this much memory.
const SURVEY_TIME: Duration = Duration::from_secs(20);
pub const SURVEY_BYTES: usize = 128 << 20;
/// For how long those pages serve the listing. A cursor may not last longer.
const SURVEY_LIFE: Duration = Duration::from_secs(60);
/// The records looked at for new fields, where listings show only changes.
const SAMPLE: usize = 10;

/// What discovery has read, and when it began.
struct Survey {
    walk: Walk,
    begun: Instant,
    found: Discovery,
}

pub struct Resource {
    pub endpoint: Rc<Endpoint>,
    pub schema: Option<Rc<Schema>>,
    /// The fields that the host has been told of, and those with what listings have shown since.
    offered: Discovery,
    seen: Rc<RefCell<Discovery>>,
    survey: Option<Survey>,
    pub wanted: Rc<Vec<String>>,
    /// Whether records are where their URLs are taken to be, once that is known.
    pub has_urls: Option<Result<()>>,
}

impl Resource {
    pub fn new(endpoint: Endpoint) -> Self {
        Resource {
            endpoint: Rc::new(endpoint),
            schema: None,
            offered: Discovery::default(),
            seen: Rc::default(),
            survey: None,
            wanted: Rc::default(),
            has_urls: None,
        }
    }

    fn new_walk(&self, paging: Paging) -> Result<Walk> {
        let Endpoint { records, key, modified, .. } = &*self.endpoint;
        let walk = Walk::new(self.endpoint.list()?, paging, records.clone(), key.clone());
        Ok(walk.stamped(modified.clone()))
    }

    fn state_key(&self) -> String {
        format!("fields of {}", self.endpoint.name)
    }

    fn remembered(&self) -> Option<Discovery> {
        let saved = helper::state(&self.state_key())?;
        let (origin, fields): (String, Discovery) = serde_json::from_slice(&saved).ok()?;
        (origin == self.endpoint.origin()).then_some(fields)
    }

    /// Keeps what is known of the fields, and answers whether that is more than was offered.
    pub fn remember(&self) -> Result<bool> {
        let mut seen = self.seen.borrow_mut();
        if self.schema.is_none() || seen.fields().next().is_none() {
            return Ok(false);
        }
        seen.settle();
        helper::set_state(
            &self.state_key(),
            serde_json::to_vec(&(self.endpoint.origin(), &*seen))?,
        )?;
        Ok(!seen.fields().eq(self.offered.fields()))
    }

    /// The memory that pages wait in.
    pub fn held(&self) -> usize {
        self.survey.as_ref().map_or(0, |survey| survey.walk.bytes())
    }

    /// After a write, no page that was read before it may be listed.
    pub fn forget_pages(&mut self) {
        self.survey = None;
    }

    /// The whole list in small pages, of which the first may be enough.
    fn short_walk(&self) -> Result<Walk> {
        let paging = self.endpoint.paging.clone();
        let paging = Paging { size: paging.size.map(|size| size.min(SAMPLE)), ..paging };
        Ok(self.new_walk(paging)?.lazy())
    }

    /// Shows that the list can be had.
    pub fn sample(&self) -> Result<Discovery> {
        let mut found = Discovery::default();
        self.short_walk()?.peek(|object| found.see(object))?;
        Ok(found)
    }

    /// Lets "not found" stand only if another record can be found. Under a wrong URL every record
    /// would seem to be deleted.
    pub fn vouch<T>(&mut self, result: Result<T>) -> Result<T> {
        if matches!(result, Err(Error::NotFound)) {
            let verdict = self.has_urls.take().unwrap_or_else(|| self.try_a_url());
            self.has_urls.insert(verdict).clone()?;
        }
        result
    }

    fn try_a_url(&self) -> Result<()> {
        let unsure = |why: Error| {
            Error::record(format_args!("it is not found, but may not be deleted: {why}"))
        };
        let (endpoint, mut walk) = (&self.endpoint, self.short_walk()?);
        let (mut listed, mut has_more) = (None, true);
        while has_more && listed.is_none() {
            let peeked = walk.peek(|object| {
                let request = || endpoint.one("GET", &object.id(&endpoint.key)?).ok();
                listed = listed.take().or_else(request);
            });
            has_more = peeked.map_err(unsure)?;
        }
        let Some(request) = listed else { return Ok(()) };
        match request.send().and_then(Response::found) {
            Ok(_) => Ok(()),
            Err(Error::NotFound) => Err(Error::record(format_args!(
                "a record is listed, but {} is not found; if that is not its URL, set `record_path`",
                request.url
            ))),
            Err(error) => Err(unsure(error)),
        }
    }

    /// Finds the fields. The first time, and whenever the first page has a new one, that takes the
    /// whole list, as far as `room` allows: only then is a column of whole numbers known to be one.
    pub fn discover(&mut self, room: usize) -> Result<Schema> {
        if self.endpoint.discovers() {
            self.offered = self.survey(room)?;
            self.offered.settle();
            self.seen.replace(self.offered.clone());
        }
        Ok(Schema::new(self.endpoint.clone(), &self.offered))
    }

    fn survey(&mut self, room: usize) -> Result<Discovery> {
        let remembered = self.remembered();
        let is_news = |found: &Discovery| {
            remembered.as_ref().is_none_or(|known| found.fields().any(|(name, _)| !known.has(name)))
        };
        if let (Some(known), Some(_)) = (&remembered, &self.endpoint.since_param)
            && (self.endpoint.paging.style == Style::None || !is_news(&self.sample()?))
        {
            return Ok(known.clone());
        }
        // After `try-again` it goes on where it was.
        let walk = self.new_walk(self.endpoint.paging.clone())?;
        let fresh = Survey { walk, begun: Instant::now(), found: Discovery::default() };
        let (Survey { walk, found, .. }, called) =
            (self.survey.get_or_insert(fresh), Instant::now());
        let mut has_more = true;
        while has_more && called.elapsed() < SURVEY_TIME {
            has_more = walk.peek(|object| found.see(object))?;
            if !is_news(found) || walk.bytes() > room {
                break;
            }
        }
        let was_renamed = is_news(found) && !has_more;
        let mut known = remembered.unwrap_or_default();
        // A field that went as another came may be the same one, which the host then asks about.
        if was_renamed {
            known.retain(|name| found.has(name));
        }
        known.merge(found);
        Ok(known)
    }

    pub fn list(&mut self, schema: Rc<Schema>, query: &Query) -> Result<Listing> {
        let endpoint = self.endpoint.clone();
        let since = endpoint.since_param.as_ref().zip(time::since(query));
        let by_etag = endpoint.uses_etags() && endpoint.since_param.is_none();
        let last_etag = query.checkpoint.clone().filter(|tag| by_etag && tag.ends_with('"'));
        let (mut walk, begun) = match (self.survey.take(), since) {
            (Some(Survey { walk, begun, .. }), _) if begun.elapsed() < SURVEY_LIFE => (walk, begun),
            (_, Some((parameter, since))) => {
                let since = endpoint.since_format.spell(since)?;
                let walk = self.new_walk(endpoint.paging.clone())?;
                (walk.changes(&endpoint.name, parameter, &since), Instant::now())
            }
            _ => (self.new_walk(endpoint.paging.clone())?.unless(last_etag), Instant::now()),
        };
        self.wanted = Rc::new(query.fields.clone());

        let parts = schema.parts.iter().filter(|declared| query.wants(&declared.part.name));
        let mut layout = Layout::new(parts.map(|declared| declared.part.clone()));
        let seen = endpoint.discovers().then(|| self.seen.clone());
        let (before, mut newest) = (time::checkpoint(query), None::<ControlTime>);
        Ok(Listing::paged(move |page: &mut PageBuilder| {
            let mut seen = seen.as_ref().map(|it| it.borrow_mut());
            let scope = walk.fill(page, |page, id, object| {
                layout.push(page, id, object);
                let modified = schema.modified(object);
                page.set_revision(None, modified);
                newest = newest.max(modified);
                seen.iter_mut().for_each(|seen| seen.see(object));
            })?;
            let Some(scope) = scope else { return Ok(None) };
            if let Some(etag) = walk.etag().filter(|_| by_etag && scope != Scope::Partial) {
                let checkpoint = Checkpoint::Content(etag.to_owned());
                return Ok(Some(ListingEnd::new(scope).checkpoint(checkpoint)));
            }
            // A record on an early page may have changed before the newest one did.
            let took = begun.elapsed().as_micros() as ControlTime;
            let reached = newest.map(|newest| newest - took).or(before);
            let reached = reached.filter(|_| endpoint.since_param.is_some());
            let checkpoint = reached.map(|time| Checkpoint::Position(time.to_string()));
            Ok(Some(ListingEnd { scope, checkpoint }))
        }))
    }
}
