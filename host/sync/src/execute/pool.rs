//! What a member of a pool needs to know of the others.

use std::sync::Arc;

use anyhow::Result;
use esa_model::fingerprint::Print;
use esa_model::link::Key;
use esa_model::names::fold;
use esa_model::store::{Attention, Links, Store, Which};

use super::Executor;
use crate::rules::Rules;
use crate::ticket::{Ticket, Tickets};

/// A mapping's place among the pool's mappings of the same table.
#[derive(Clone, Debug, Default)]
pub struct Membership {
    /// Their values win.
    pub earlier: Vec<String>,
    /// This is the last member, and all the others have just been listed in full.
    pub decides_flags: bool,
    /// One of them has just come up empty.
    pub emptied: bool,
}

/// An earlier member.
struct Rival {
    links: Arc<dyn Links>,
    /// Its slot for each of our pairs.
    slots: Vec<Option<usize>>,
}

#[derive(Default)]
pub struct Rivals {
    earlier: Vec<Rival>,
    /// Set once it is known which rows no member has a record for.
    pub unclaimed: Option<Tickets>,
}

impl Rivals {
    pub fn new(store: &dyn Store, rules: &Rules, membership: Option<&Membership>) -> Result<Self> {
        let mut rivals = Rivals::default();
        let Some(Membership { earlier, .. }) = membership else { return Ok(rivals) };
        let (stored, table) = (store.mappings()?, &rules.layout.table);
        for system in earlier {
            let state = stored
                .iter()
                .find(|other| other.system == *system && fold(&other.table) == fold(table));
            if let (Some(other), Some(links)) = (state, store.links(None, system, table)?) {
                let slots = rules.pairs.iter().map(|pair| {
                    other.state.slots.iter().position(|slot| {
                        slot.active && fold(&slot.column) == fold(&pair.column.name)
                    })
                });
                rivals.earlier.push(Rival { links, slots: slots.collect() });
            }
        }
        Ok(rivals)
    }

    /// For each key and each pair, the value of the first earlier member that has one.
    pub fn claims(&self, keys: &[&Key]) -> Result<Vec<Vec<Option<Print>>>> {
        let mut claims = Vec::new();
        for Rival { links, slots } in &self.earlier {
            claims.resize(keys.len(), vec![None; slots.len()]);
            for (claims, link) in claims.iter_mut().zip(links.by_key(keys)?) {
                let Some(link) = link.filter(|link| link.living_id().is_some()) else { continue };
                for (claim, slot) in claims.iter_mut().zip(slots) {
                    let print = slot.map(|slot| link.baseline.get(slot).remote);
                    *claim = claim
                        .or(print.filter(|print| ![Print::NULL, Print::UNKNOWN].contains(print)));
                }
            }
        }
        Ok(claims)
    }
}

impl Executor<'_, '_> {
    /// Flags the rows that no member has a record for.
    pub(super) fn flag_for_pool(&mut self, membership: &Membership) -> Result<()> {
        let unclaimed = self.select(Which::Unclaimed(&membership.earlier))?;
        // Flags that were held, or approved, may no longer be called for.
        let mut tickets = self.select(Which::Due)?;
        let mut after = 0;
        while let held @ [.., (last, _)] =
            self.mapped.needing(Attention::Hold, after, 1000)?.as_slice()
        {
            after = *last;
            tickets.extend(held.iter().filter_map(|(_, link)| link.no.map(Ticket::Link)));
        }
        let mut with_record = tickets.clone();
        with_record.remove_all(&self.select(Which::Only(esa_model::link::Side::Local))?);
        tickets.remove_all(&with_record);
        tickets.add_all(&unclaimed);
        self.pool.unclaimed = Some(unclaimed);
        self.guard.remote_emptied |= membership.emptied;
        self.pass("flagging", tickets)?;
        self.judge()
    }
}
