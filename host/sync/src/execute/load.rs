//! Turns tickets into items: each one's link, row and record, a bounded batch at a time.

use anyhow::{Context, Result};
use esa_model::link::{Key, Link, LinkNo, Side};
use esa_model::mapping::ConflictPolicy;
use esa_model::store::Which;
use foldhash::HashSet;

use super::{Executor, Note};
use crate::plan::{Item, Remote};
use crate::ticket::{Ticket, Tickets};

/// For the rows of a batch, and again for its records.
const BATCH_BYTES: usize = 4 << 20;

impl Executor<'_, '_> {
    /// Takes some tickets off the front. One whose link has gone gives no item.
    pub(super) fn load(&mut self, tickets: &mut &[Ticket]) -> Result<Vec<(Ticket, Box<Item>)>> {
        let wanted = &tickets[..tickets.len().min(self.batch_size)];
        let links = self.links_of(wanted)?;
        let keys: Vec<&Key> = links.iter().flatten().filter_map(|link| link.key.as_ref()).collect();
        let mut rows = self.mapped.rows(&keys, BATCH_BYTES)?.into_iter();
        let mut latched = self.mapped.latched(&keys)?.into_iter();
        let mut claims = self.pool.claims(&keys)?.into_iter();
        let mut partners = self.partners_of(wanted)?.into_iter();

        let (mut items, mut seen, mut weight, mut taken) = (Vec::new(), HashSet::default(), 0, 0);
        for (&ticket, link) in wanted.iter().zip(links) {
            let partner = self.matched.contains(ticket).then(|| partners.next()?).flatten();
            let Some(link) = link else {
                taken += 1;
                continue;
            };
            let mut item = Item::of(link);
            if item.link.key.is_some() {
                let Some(row) = rows.next() else { break };
                item.outside = row.as_ref().is_some_and(|row| self.rules.excludes(row));
                item.hidden = item.outside && self.rules.mapping.match_outside_filter != Some(true);
                item.row = row;
                item.latched = latched.next().unwrap_or_default();
                item.claims = claims.next().unwrap_or_default();
            }
            taken += 1;
            if item.link.no.is_some_and(|no| !seen.insert(no)) {
                continue;
            }
            weight += self.complete(ticket, &mut item)?;
            let mut partner = (partner.filter(|(link, _)| link.key.is_none()))
                .map(|(link, identity)| (Item::of(link), identity));
            if let Some((other, _)) = &mut partner {
                weight += self.hear(other)?;
            }
            items.push((ticket, item, partner));
            if weight > BATCH_BYTES {
                break;
            }
        }
        if taken < wanted.len() || taken == self.batch_size {
            self.batch_size = (taken * 2).clamp(1, self.mapped.batch_size());
        }
        *tickets = &tickets[taken..];
        if !self.rules.is_direct {
            let both = items.iter_mut().flat_map(|(_, item, partner)| {
                [Some(&mut **item), partner.as_mut().map(|(other, _)| &mut **other)]
            });
            self.translator().items(&mut both.flatten().collect::<Vec<_>>())?;
        }
        Ok(items
            .into_iter()
            .filter_map(|(ticket, item, partner)| Some((ticket, self.join(item, partner)?)))
            .collect())
    }

    /// A row's item with the record that it was matched to. None if the match has fallen apart, and
    /// then the next cycle makes a new one.
    fn join(&mut self, item: Box<Item>, partner: Option<(Box<Item>, u64)>) -> Option<Box<Item>> {
        let Some((other, identity)) = partner else { return Some(item) };
        let record_went = matches!(other.remote, Remote::Absent);
        let same_row =
            item.only_side() == Some(Side::Local) && item.identity(&self.rules) == identity;
        if record_went || !same_row {
            self.retry.extend(other.link.no.filter(|_| record_went).map(Ticket::Link));
            (self.unfinished, self.wants_listing) = (true, true);
            return None;
        }
        Some(Box::new(Item::join(&self.rules, *item, *other)))
    }

    /// Each ticket's stored link, or for a row or record that has none, a new one.
    fn links_of(&self, tickets: &[Ticket]) -> Result<Vec<Option<Link>>> {
        let (mut numbers, mut ids, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for ticket in tickets {
            match *ticket {
                Ticket::Link(no) => numbers.push(no),
                Ticket::Record(position) => ids.push(self.findings.inbox.id_at(position)?),
                Ticket::Row(position) => {
                    let key =
                        self.keys.key_at(position)?.context("a key has gone from its shelf")?;
                    keys.push(postcard::from_bytes::<Key>(&key)?);
                }
            }
        }
        let mut by_no = self.mapped.by_no(&numbers)?.into_iter();
        let by_id = self.mapped.by_id(&ids.iter().map(String::as_str).collect::<Vec<_>>())?;
        let by_key = self.mapped.by_key(&keys.iter().collect::<Vec<_>>())?;
        let mut by_id = by_id
            .into_iter()
            .zip(ids)
            .map(|(link, id)| link.unwrap_or(Link { id: Some(id), ..Link::default() }));
        let mut by_key = by_key
            .into_iter()
            .zip(keys)
            .map(|(link, key)| link.unwrap_or(Link { key: Some(key), ..Link::default() }));
        let link = |ticket: &Ticket| match ticket {
            Ticket::Link(_) => by_no.next().flatten(),
            Ticket::Record(_) => by_id.next(),
            Ticket::Row(_) => by_key.next(),
        };
        Ok(tickets.iter().map(link).collect())
    }

    /// For each matched ticket, the link of the record that it was matched to, and its identity then.
    fn partners_of(&self, tickets: &[Ticket]) -> Result<Vec<Option<(Link, u64)>>> {
        let (mut partners, mut identities) = (Vec::new(), Vec::new());
        for ticket in tickets.iter().filter(|ticket| self.matched.contains(**ticket)) {
            let noted = self.noted(Note::Partner, &ticket.to_bits().to_be_bytes())?;
            let (bits, identity) = noted.context("a match has gone from its shelf")?;
            partners.push(Ticket::from_bits(bits));
            identities.push(identity);
        }
        let links = self.links_of(&partners)?.into_iter().zip(identities);
        Ok(links.map(|(link, identity)| Some((link?, identity))).collect())
    }

    /// Adds what this run has learned of an item, and answers with its record's weight.
    fn complete(&mut self, ticket: Ticket, item: &mut Item) -> Result<usize> {
        if let (Some(no), Some(intent)) = (item.link.no, &mut item.link.notes.intent) {
            intent.answer = self.answers.remove(&no).or(intent.answer.take());
        }
        if self.rules.mapping.conflict == ConflictPolicy::Newest {
            let at: Option<i64> = self.noted(Note::EditedAt, &ticket.to_bits().to_be_bytes())?;
            item.edited_at = at.map(|at| at.saturating_add(self.session.shift.unwrap_or(0)));
        }
        item.search = self.search;
        item.latched |= self.latched.contains(ticket) || self.is_left_out(item.link.key.as_ref());
        item.ambiguous = self.ambiguous.contains(ticket);
        item.unclaimed = self.pool.unclaimed.as_ref().map(|unclaimed| unclaimed.contains(ticket));
        let weight = self.hear(item)?;
        item.numbered =
            item.link.notes.numbered || (item.link.no.is_none() && self.has_new_number(item));
        Ok(weight)
    }

    /// Whether the adapter has just numbered an item's record.
    fn has_new_number(&self, item: &Item) -> bool {
        let (Some((field, first)), Some(present)) = (&self.findings.numbered, item.present())
        else {
            return false;
        };
        let pair = self.rules.pairs.iter().find(|pair| pair.field.name == *field);
        let value = pair.and_then(|pair| present.record.get(pair.column.slot));
        value
            .and_then(|value| value.to_string().parse::<i64>().ok())
            .is_some_and(|number| number >= *first)
    }

    /// Sets what is known of an item's record, and answers with its weight.
    pub(super) fn hear(&self, item: &mut Item) -> Result<usize> {
        let link = &item.link;
        let Some(id) = item.id() else {
            item.remote = Remote::Absent;
            return Ok(0);
        };
        let (remote, weight) = match self.findings.inbox.get(id)? {
            Some((heard, weight)) => (heard.into_remote(id, &self.rules, self.reads), weight),
            None if link.no.is_some_and(|no| self.findings.unlisted.contains(Ticket::Link(no))) => {
                (Remote::Doubtful, 0)
            }
            // A failure on a deleted record is its return, which could not be read.
            None if link.id.is_some()
                && link.living_id().is_none()
                && link.notes.failure.is_none() =>
            {
                (Remote::Absent, 0)
            }
            None => (Remote::Unread, 0),
        };
        item.remote = remote;
        Ok(weight)
    }

    pub(super) fn select(&self, which: Which) -> Result<Tickets> {
        let (mut tickets, mut after): (_, LinkNo) = (Tickets::default(), 0);
        loop {
            let numbers = self.mapped.select(which, after, 10_000)?;
            let Some(last) = numbers.last() else { return Ok(tickets) };
            after = *last;
            tickets.extend(numbers.into_iter().map(Ticket::Link));
        }
    }
}
