//! Tries again what a constraint refused, and what referred to something that was not there yet.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use esa_model::json;
use esa_model::link::{Key, LinkNo, Standing};
use esa_model::names::fold;

use esa_model::value::Kind;

use super::{Executor, READ_BATCH};
use crate::plan::{Item, Remote};
use crate::rules::Wire;
use crate::ticket::{Ticket, Tickets};

const REFUSED_ROUNDS: usize = 50;

/// How many steps lead from each link through its parents. A cycle is cut where it closes.
fn depths(parents: &HashMap<LinkNo, Vec<LinkNo>>) -> HashMap<LinkNo, i64> {
    let mut depths: HashMap<LinkNo, i64> = HashMap::new();
    for start in parents.keys() {
        let mut path = vec![*start];
        while let Some(&no) = path.last() {
            depths.entry(no).or_insert(0);
            let known = parents[&no].iter().filter(|parent| parents.contains_key(parent));
            match known.clone().find(|parent| !depths.contains_key(parent)) {
                Some(parent) => path.push(*parent),
                None => {
                    let depth = known.map(|parent| depths[parent] + 1).max().unwrap_or(0);
                    depths.insert(no, depth);
                    path.pop();
                }
            }
        }
    }
    depths
}

impl Executor<'_, '_> {
    /// Going back and forth resolves a chain of rows, whichever way it runs. One that follows the
    /// table's references to itself is put in order.
    pub(super) fn retry_refused(&mut self) -> Result<()> {
        for round in 0..REFUSED_ROUNDS {
            let refused = std::mem::take(&mut self.refused);
            let before = refused.len();
            self.backwards = !self.backwards;
            for level in if round == 1 { self.levels(refused)? } else { vec![refused] } {
                self.pass("retrying", level)?;
                self.judge()?;
            }
            if self.refused.len() >= before {
                break;
            }
        }
        Ok(())
    }

    /// Deletions from the leaves up, then all else from the roots down.
    fn levels(&mut self, tickets: Tickets) -> Result<Vec<Tickets>> {
        let own = fold(&self.rules.layout.table);
        let is_own = |pair: &crate::rules::Pair| {
            let target = pair.reference.as_ref().map(|one| &one.table).or(pair.foreign.as_ref());
            target.is_some_and(|table| fold(table) == own)
        };
        let indexes: Vec<usize> =
            (0..self.rules.pairs.len()).filter(|index| is_own(&self.rules.pairs[*index])).collect();
        if indexes.is_empty() {
            return Ok(vec![tickets]);
        }
        let (mut parents, mut going) = (HashMap::<LinkNo, Vec<LinkNo>>::new(), Tickets::default());
        for chunk in tickets.chunks(READ_BATCH) {
            let mut rest = chunk.as_slice();
            while !rest.is_empty() {
                let (mut keys, mut ids) = (Vec::new(), Vec::new());
                for (ticket, item) in self.load(&mut rest)? {
                    let Some(no) = ticket.link() else { continue };
                    parents.insert(no, Vec::new());
                    let lacks_side = item.row.is_none() || matches!(item.remote, Remote::Absent);
                    going.extend(
                        (item.link.standing == Standing::Paired && lacks_side).then_some(ticket),
                    );
                    for &index in &indexes {
                        keys.extend(
                            item.row.as_ref().map(|row| (no, Key(vec![row.0[index].clone()]))),
                        );
                        ids.extend(self.referred_id(&item, index).map(|id| (no, id)));
                    }
                }
                keys.retain(|(_, key)| !key.0[0].is_null());
                let by_key =
                    self.mapped.by_key(&keys.iter().map(|(_, key)| key).collect::<Vec<_>>())?;
                let by_id = self
                    .mapped
                    .by_id(&ids.iter().map(|(_, id)| id.as_str()).collect::<Vec<_>>())?;
                let children = keys.iter().map(|(no, _)| no).chain(ids.iter().map(|(no, _)| no));
                for (no, parent) in children.zip(by_key.into_iter().chain(by_id)) {
                    parents.entry(*no).or_default().extend(parent.and_then(|parent| parent.no));
                }
            }
        }
        let mut levels: BTreeMap<i64, Tickets> = BTreeMap::new();
        for (no, depth) in depths(&parents) {
            let ticket = Ticket::Link(no);
            levels
                .entry(if going.contains(ticket) { -1 - depth } else { depth })
                .or_default()
                .insert(ticket);
        }
        Ok(levels.into_values().collect())
    }

    fn referred_id(&self, item: &Item, index: usize) -> Option<String> {
        let (present, pair) = (item.present()?, &self.rules.pairs[index]);
        let raw = present
            .raw
            .get(index)
            .map_or(present.record.get(pair.column.slot), Option::as_ref)?
            .to_string();
        let json = match (&pair.wire, &pair.pointer) {
            (Wire::Relation, _) => (*json::items(&raw)?.first()?).to_owned(),
            (_, Some(pointer)) => pointer.get(&raw)?,
            _ => return Some(raw),
        };
        Some(json::read(&json, Kind::Text).to_string())
    }
}
