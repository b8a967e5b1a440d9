//! Fetches pages, some of them ahead of time, and reads what each says.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::take;

use super::paging::{Paging, Place, START, Style};
use crate::http::response::is_set;
use crate::http::{Pending, Request, Response, resolve};
use crate::json::{Json, Object, Objects, Pointer};
use crate::{Context, Error, Result};

/// Where envelopes commonly say that they hold only a part of the list.
const SIGNS_OF_MORE: [&str; 14] = [
    "next",
    "next_cursor",
    "nextCursor",
    "next_page",
    "next_page_token",
    "nextPageToken",
    "has_more",
    "hasMore",
    "@odata.nextLink",
    "/links/next",
    "/_links/next",
    "/meta/next_cursor",
    "/paging/next",
    "/pagination/next",
];

pub(super) fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Hashes of a record's ID, or else of its members, and of its time stamp. An edit can move a
/// record, so one with another stamp says nothing of where we are.
pub(super) type Mark = (u64, u32);

/// One answer of the server.
pub(super) struct Sheet {
    pub objects: Objects,
    pub marks: Vec<Mark>,
    /// Without its body.
    pub response: Response,
    pub total: Option<usize>,
    /// The next cursor or URL.
    pub next: Option<Place>,
    /// Whether it says that more follows, or that nothing does.
    pub more: Option<bool>,
}

pub(super) struct Source {
    pub first: Request,
    pub paging: Paging,
    pub records: Pointer,
    pub key: Pointer,
    pub stamp: Option<Pointer>,
    pub early: VecDeque<(Place, Pending)>,
}

impl Source {
    /// Starts the requests for these places, and abandons any others.
    pub fn expect(&mut self, places: &[Place]) {
        self.early.retain(|(place, _)| places.contains(place));
        for place in places {
            // A failure shows again when the page is needed.
            if !self.early.iter().any(|(started, _)| started == place)
                && let Ok(pending) = self.paging.request(&self.first, place).and_then(|r| r.start())
            {
                self.early.push_back((place.clone(), pending));
            }
        }
    }

    /// The page at a place, or none if it still has this entity tag. An answer with one of the
    /// statuses `past_end` is an empty page.
    pub fn fetch(
        &mut self,
        place: &Place,
        etag: Option<&str>,
        past_end: &[u16],
    ) -> Result<Option<Sheet>> {
        let mut request = self.paging.request(&self.first, place)?;
        if let Some(etag) = etag.filter(|_| request.method == "GET") {
            request = request.header("if-none-match", etag);
        }
        let early = self.early.iter().position(|(started, _)| started == place);
        let answer = match early.and_then(|index| self.early.remove(index)) {
            Some((_, pending)) => pending.wait(),
            None => request.send(),
        };
        let response = match answer {
            // It reads, though by POST.
            Err(Error::OutcomeUnknown(message)) => return Err(Error::try_again(message, None)),
            Ok(response) if response.status == 304 && etag.is_some() => return Ok(None),
            Ok(response) if past_end.contains(&response.status) => {
                let (objects, response) = (Objects::default(), Response::new(response.status, ""));
                let (marks, total, next, more) = (Vec::new(), None, None, None);
                return Ok(Some(Sheet { objects, marks, response, total, next, more }));
            }
            answer => answer?,
        };
        let what = format!("{} {}", request.method, request.url);
        // Answers that were fetched early would be stale after a wait.
        let response = response.needed(&what).inspect_err(|_| self.early.clear())?;
        self.read(response, &request.url, &what).map(Some)
    }

    fn read(&self, mut response: Response, url: &str, what: &str) -> Result<Sheet> {
        let summary = response.summary();
        let objects = match response.status {
            204 => Objects::default(),
            _ => {
                let mut text = String::from_utf8(take(&mut response.body)).context(what)?;
                if text.starts_with('\u{feff}') {
                    text.remove(0);
                }
                Objects::array(text, &self.records).map_err(|why| {
                    let at = Some(format!(" at `{}`", self.records));
                    let at = at.filter(|_| !self.records.steps().is_empty()).unwrap_or_default();
                    Error::Fatal(format!("{what}: no array of records came{at} ({why}); {summary}"))
                })?
            }
        };
        if objects.is_empty() && Response::new(200, objects.text()).complains() {
            return Err(Error::Fatal(format!("{what}: {summary}")));
        }

        let Paging { style, next, more, total, .. } = &self.paging;
        let at = |pointer: &Option<Pointer>| objects.root().at(pointer.as_ref()?);
        let total = match total {
            Some(_) => at(total).and_then(Json::id).and_then(|total| total.parse().ok()),
            None => ["x-total-count", "x-wp-total"]
                .iter()
                .find_map(|name| response.header(name)?.parse().ok()),
        };
        let from = response.redirected_to().unwrap_or(url);
        let url = |reference: &str| Place::Url(resolve(from, reference));
        let given = at(next);
        let has_links = next.is_none() && response.header("link").is_some();
        let next = match (style, next) {
            (Style::Cursor, _) => {
                given.filter(|it| it.id().is_some()).map(|it| Place::Token(it.raw().to_owned()))
            }
            (_, Some(_)) => given.and_then(Json::id).map(|reference| url(&reference)),
            (_, None) => response.link("next").map(url),
        };
        let by_next = (given.is_some() || (has_links && *style == Style::Link) || next.is_some())
            .then_some(next.is_some());
        let more = at(more).and_then(|more| more.raw().parse().ok()).or(by_next);
        let more = more.or_else(|| self.hints_at_more(objects.root()).then_some(true));

        let marks =
            objects.iter().map(|object| object.map_or((0, 0), |it| self.mark(it))).collect();
        Ok(Sheet { marks, objects, response, total, next, more })
    }

    /// Whether a list that is taken to have no pages comes in an envelope that speaks of more.
    fn hints_at_more(&self, root: Json) -> bool {
        self.paging.style == Style::None
            && !self.records.steps().is_empty()
            && Objects::default().load(root.raw()).is_ok_and(|envelope| {
                SIGNS_OF_MORE.iter().any(|sign| envelope.at(&(*sign).into()).is_some_and(is_set))
            })
    }

    /// Refuses to start at page 1 where that was only assumed, and page 0 has other records.
    pub fn check_first(&mut self, one: &Sheet) -> Result<()> {
        if self.paging.style != Style::Page || self.paging.first.is_some() {
            return Ok(());
        }
        if one.total != Some(one.marks.len()) {
            self.paging.first = Some(0);
            let zero = self.fetch(&START, None, &[]);
            self.paging.first = None;
            let ids: HashSet<u64> = match zero {
                Ok(Some(zero)) => zero.marks.iter().map(|(id, _)| *id).collect(),
                // Servers refuse a page 0 with all sorts of status.
                Ok(None) | Err(Error::Fatal(_)) => HashSet::new(),
                Err(error) => return Err(error),
            };
            let differs = |one: &Sheet| !one.marks.iter().any(|(id, _)| ids.contains(id));
            // Many take 0 for 1, and the list may have changed in between.
            if !ids.is_empty()
                && differs(one)
                && self.fetch(&START, None, &[])?.is_some_and(|again| differs(&again))
            {
                return Err(Error::configuration(format_args!(
                    "page 0 of {} has other records than page 1; say in `paging` where the list \
                     starts, with `first = 0` or `first = 1`",
                    self.first.url
                )));
            }
        }
        self.paging.first = Some(1);
        Ok(())
    }

    fn mark(&self, object: Object) -> Mark {
        let values = || object.members().map(|(_, value)| value.raw()).collect::<Vec<_>>();
        let id = object.id(&self.key).map_or_else(|| hash(&values()), |id| hash(&*id));
        let stamp = self.stamp.as_ref().and_then(|stamp| object.at(stamp));
        (id, stamp.map_or(0, |stamp| hash(stamp.raw()) as u32))
    }
}
