//! Judges each write of the core at the moment that it happens.

use esa_model::link::Side;
use esa_model::mapping::{ConflictPolicy, Deletes, Direction};

use super::Oracle;
use crate::scenario::Traits;
use crate::thing::{FIELDS, Meaning, Site, Tag, Values};

/// What a mapping of a few records may delete in a cycle without asking.
const DEFAULT_MAX_DELETES: u64 = 5;

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub system: usize,
    /// The side that was written.
    pub side: Side,
    pub tag: Tag,
    pub before: Option<&'a Values>,
    pub after: Option<&'a Values>,
    /// The system has no locks, and the record changed after the core had read it for this write.
    pub raced: bool,
}

impl Write<'_> {
    fn target(&self) -> Site {
        Site::of(self.system, self.side)
    }

    fn source(&self) -> Site {
        Site::of(self.system, self.side.other())
    }
}

/// Whether the configuration lets the other side win over `side` without asking.
fn yields(traits: &Traits, side: Side) -> bool {
    traits.direction != Direction::Both
        || match traits.conflict {
            ConflictPolicy::Hold => false,
            ConflictPolicy::Local => side == Side::Remote,
            ConflictPolicy::Remote => side == Side::Local,
            ConflictPolicy::Newest => true,
        }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Oracle {
    pub fn core_wrote(&mut self, write: &Write) -> Result<(), String> {
        let Write { system, side, tag, before, after, .. } = *write;
        let direction = self.systems[system].direction;
        let allowed = if side == Side::Local { direction.pulls() } else { direction.pushes() };
        require(allowed, "a write against the mapping's direction")?;
        if !self.follows(tag) {
            return Ok(());
        }
        match (before, after) {
            (None, _) => self.created(write)?,
            (_, None) => self.deleted(write)?,
            _ => {}
        }
        if !self.follows(tag) {
            return Ok(());
        }
        let changed = |field: &usize| before.map(|v| &v[*field]) != after.map(|v| &v[*field]);
        (0..FIELDS.len()).filter(changed).try_for_each(|field| self.wrote_field(write, field))?;

        let thing = self.thing(tag);
        // Only someone else's write of the same value, or one that cannot be told from it, excuses it.
        let idle = before == after && !write.raced && !thing.twin && !thing.is_murky();
        let restored = thing
            .fields
            .iter()
            .enumerate()
            .any(|(field, lineage)| lineage.recurs(&Meaning::in_copy(after, field)));
        require(!idle || restored, "an echo: the write changes nothing")?;
        thing.set_presence(write.target(), after.is_some());
        if side == Side::Remote {
            thing.bonds[system].written = true;
            self.last_pushed = Some(tag);
        }
        Ok(())
    }

    fn wrote_field(&mut self, write: &Write, field: usize) -> Result<(), String> {
        let (traits, restoring) = (self.systems[write.system], self.restoring[write.system]);
        let another_in_doubt =
            (0..self.systems.len()).any(|other| other != write.system && self.troubled[other]);
        let thing = self.thing(write.tag);
        let (old, new) =
            (Meaning::in_copy(write.before, field), Meaning::in_copy(write.after, field));
        if old == new {
            // A system with a write open, or without a link to a row that was inserted anew, cannot
            // know that another system's spelling is no edit of the table's.
            if write.side == Side::Local && (another_in_doubt || !thing.welcome.is_empty()) {
                thing.fields[field].count_as_editor(Site::Table);
                thing.fields[field].hold(Site::Table, &new);
            }
            return Ok(());
        }
        let lineage = &thing.fields[field];
        require(lineage.was_held(write.source(), &new), "the other side never had that value")?;
        if write.before.is_some() {
            let given_up = &thing.bonds[write.system].given_up;
            let decided = given_up.contains(&(write.side as usize, field, old.clone()));
            let restored = restoring && traits.direction != Direction::Both;
            // A policy settles conflicts. It does not bring back what somebody has replaced.
            let by_policy = yields(&traits, write.side)
                && (!lineage.is_behind(write.target(), &new, &old)
                    || thing.is_murky()
                    || thing.twin);
            let informed = lineage.supersedes(&new, &old) || old == Meaning::Null;
            // Without locks, nothing can protect an edit between the read and the write.
            require(
                informed || decided || restored || by_policy || write.raced,
                "an edit is lost",
            )?;
            let sole = thing.sole_editor(field) == Some(write.target()) && new != Meaning::Gone;
            require(!sole || restored || write.raced, "the field's only editor was overwritten")?;
            if restored {
                thing.fields[field].count_as_editor(write.source());
            }
        }
        let lineage = &mut thing.fields[field];
        if write.before.is_some() {
            lineage.replace(&old, &new);
        }
        lineage.hold(write.target(), &new);
        Ok(())
    }

    fn created(&mut self, write: &Write) -> Result<(), String> {
        let (traits, target) = (self.systems[write.system], write.target());
        if self.is_stranded(write.system, write.tag) {
            return Ok(());
        }
        let thing = self.thing(write.tag);
        let bond = &thing.bonds[write.system];
        let (present, bereft) = (thing.present.contains(&target), thing.bereft.contains(&target));
        if !present && !bereft {
            return Ok(());
        }
        if write.side == Side::Local && bond.is_unrecognisable(&traits) {
            thing.lost_track = true;
            return Ok(());
        }
        // The record was read before it went, and could not be paired with the row that came back.
        if present && !traits.identify && thing.welcome.contains(&write.source()) {
            thing.lost_track = true;
            return Ok(());
        }
        require(!present, "a duplicate")?;
        if thing.welcome.remove(&target) {
            return Ok(());
        }
        let decided = bond.given_up.contains(&(write.side as usize, 0, Meaning::Gone));
        let edited = thing.twin || thing.fields.iter().any(|lineage| lineage.was_edited());
        let by_policy =
            traits.direction == Direction::Both && yields(&traits, write.side) && edited;
        // A record that was deleted before its create was confirmed looks like one that never came.
        let unconfirmed = write.side == Side::Remote && bond.murky;
        require(decided || by_policy || unconfirmed, "a deleted copy was brought back")?;
        if write.side == Side::Local {
            for (field, lineage) in thing.fields.iter_mut().enumerate() {
                lineage.replace(&Meaning::Gone, &Meaning::in_copy(write.after, field));
            }
            self.row_renewed(write.tag);
            self.thing(write.tag).welcome.remove(&write.source());
        }
        Ok(())
    }

    fn deleted(&mut self, write: &Write) -> Result<(), String> {
        let (traits, side) = (self.systems[write.system], write.side as usize);
        let thing = &self.things[write.tag as usize];
        let bond = &thing.bonds[write.system];
        require(traits.deletes == Deletes::Propagate, "deletions were not asked for")?;
        let source = write.source();
        let gone = thing.bereft.contains(&source)
            && (!thing.present.contains(&source) || thing.welcome.contains(&write.target()));
        require(gone, "the other side has not deleted it")?;
        require(!bond.rejected[side], "its deletion was rejected")?;
        self.deletions[side] += u64::from(!bond.approved[side]);
        let limit = traits.max_deletes.unwrap_or(DEFAULT_MAX_DELETES);
        require(self.deletions[side] <= limit, "more deletions than `max_deletes`")
    }
}
