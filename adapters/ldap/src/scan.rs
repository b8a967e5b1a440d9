//! A search to its end: in pages, and in ranges of IDs where the server caps a whole search.

use std::collections::HashSet;
use std::rc::Rc;

use esa_sdk::Result;
use xxhash_rust::xxh3::xxh3_128;

use crate::directory::{Directory, search_failure};
use crate::protocol::{Entry, Filter, Reach, Request, code};
use crate::subject::Subject;

/// How many of a search's IDs are kept, to choose where to halve it.
const SAMPLE: usize = 1024;

/// The IDs from the first up to the second, which is left out.
#[derive(Clone, Default, PartialEq)]
struct Range(Option<String>, Option<String>);

pub struct Scan {
    subject: Rc<Subject>,
    /// The subject's, unless it is changed before the first page.
    pub base: String,
    filter: Filter,
    selection: Vec<String>,
    /// Zero for a server that refuses to page.
    page_size: u32,
    /// Those that are left. The last is under way.
    ranges: Vec<Range>,
    cookie: Vec<u8>,
    sample: Vec<String>,
    /// A search that is halved or begun again gives entries twice.
    seen: HashSet<u128>,
    /// Why some entries may be missing.
    pub gap: Option<String>,
}

impl Scan {
    pub fn new(
        directory: &Directory,
        subject: Rc<Subject>,
        filter: Filter,
        selection: Vec<String>,
    ) -> Self {
        let (page_size, ranges) = (directory.server.settings.page_size, vec![Range::default()]);
        let (cookie, sample, seen, gap) = Default::default();
        let base = subject.base.clone();
        Scan { subject, base, filter, selection, page_size, ranges, cookie, sample, seen, gap }
    }

    /// The new entries of one more reply, or none at the end. It can be called again after an error.
    pub fn next(&mut self, directory: &mut Directory) -> Result<Option<Vec<Entry>>> {
        let Some(range) = self.ranges.last().cloned() else { return Ok(None) };
        // A cookie is good for one use on one connection, so a failure begins the range again.
        let cookie = std::mem::take(&mut self.cookie);
        if cookie.is_empty() {
            self.sample.clear();
        }
        let mut reply =
            directory.client.ask(self.request(&directory.server.id, &range, &cookie))?;
        let server = &directory.server;
        let room = SAMPLE - self.sample.len();
        self.sample.extend(reply.entries.iter().filter_map(|it| server.id_of(it)).take(room));
        match reply.code {
            code::SUCCESS if !reply.cookie.is_empty() => self.cookie = reply.cookie.clone(),
            code::SUCCESS => {
                self.ranges.pop();
                // Each half holds IDs that were seen. A server that cannot compare them finds none.
                if range != Range::default() && self.sample.is_empty() {
                    self.gap = Some("the server's size limit was reached".to_owned());
                }
            }
            // OpenLDAP's answer to a page that is larger than it allows.
            code::ADMIN_LIMIT if self.page_size > 0 && self.seen.is_empty() => self.page_size /= 2,
            code::SIZE_LIMIT if server.id == "entryUUID" && self.halve(&range) => {}
            code::SIZE_LIMIT | code::TIME_LIMIT | code::ADMIN_LIMIT => {
                self.ranges.pop();
                self.gap = Some(reply.to_string());
            }
            _ => return Err(search_failure(&self.subject, &reply)),
        }
        if let Some(url) = server.elsewhere(&reply) {
            self.gap = Some(format!(
                "the server refers to {url}; narrow the base, or set `params.ignore_referrals`"
            ));
        }
        reply.entries.retain(|entry| {
            let id = entry.values(&server.id).concat();
            self.seen.insert(xxh3_128(&[entry.dn.as_bytes(), &id].concat()))
        });
        Ok(Some(reply.entries))
    }

    fn request(&self, id: &str, Range(from, to): &Range, cookie: &[u8]) -> Request {
        let from = from.iter().map(|from| Filter::at_least(id, from));
        let to = to.iter().map(|to| Filter::at_least(id, to).negated());
        let filter = Filter::all([self.filter.clone()].into_iter().chain(from).chain(to));
        let request = Request::search(&self.base, Reach::Subtree, filter, &self.selection);
        if self.page_size > 0 { request.paged(self.page_size, cookie) } else { request }
    }

    /// Replaces the range by two that are both smaller, if the IDs that came allow it.
    fn halve(&mut self, Range(from, to): &Range) -> bool {
        self.sample.sort_unstable();
        self.sample.dedup();
        let [least, .., most] = self.sample.as_slice() else { return false };
        if from.as_ref().is_some_and(|it| least < it) || to.as_ref().is_some_and(|it| most >= it) {
            return false;
        }
        let middle = Some(self.sample[self.sample.len() / 2].clone());
        self.ranges.pop();
        self.ranges.extend([Range(middle.clone(), to.clone()), Range(from.clone(), middle)]);
        true
    }
}
