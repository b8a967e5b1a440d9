//! The oracle. It knows who wrote which value while looking at which other, and what an administrator
//! decided. From that alone it says whether a write of the core loses something.

mod lineage;
mod rest;
mod writes;

use std::collections::BTreeSet;

use esa_model::link::Side;
pub use writes::Write;

use self::lineage::Lineage;
use crate::scenario::{Ids, Traits};
use crate::thing::{FIELDS, Meaning, SYSTEMS, Site, Tag, Values};

/// What is known of one thing's way between the table and one system.
#[derive(Default)]
struct Bond {
    /// The core has written the record in the run under way, and someone has changed it since.
    written: bool,
    changed_since: bool,
    /// The core may not know whether its last write happened.
    in_doubt: bool,
    /// Someone changed the record while a write was in doubt. The core cannot tell whether that was
    /// before the write, after it, or in its place.
    murky: bool,
    /// The system refused a create while this one was in doubt, so its key may have told nothing.
    repeat_refused: bool,
    /// The values that an administrator gave up, by side and field.
    given_up: BTreeSet<(usize, usize, Meaning)>,
    /// By side: an administrator approved its deletion there, or rejected it.
    approved: [bool; 2],
    rejected: [bool; 2],
}

#[derive(Default)]
struct Thing {
    fields: [Lineage; FIELDS.len()],
    bonds: [Bond; SYSTEMS.len()],
    present: BTreeSet<Site>,
    /// The sites that have deleted a copy.
    bereft: BTreeSet<Site>,
    /// The sites that may get a copy again, because an edit won against the deletion.
    welcome: BTreeSet<Site>,
    /// It was entered at several sites, and they may not have been matched yet.
    twin: bool,
    unmatched: bool,
    /// An administrator kept a blank from being passed on, so its copies differ.
    parted: bool,
    /// Nothing could recognise one of its copies, so nothing more is asked of it.
    lost_track: bool,
}

pub struct Oracle {
    systems: Vec<Traits>,
    things: Vec<Thing>,
    /// By side: the deletions of this cycle that nobody approved.
    deletions: [u64; 2],
    /// By system: it was asked to restore all fields, and has not had an untroubled run since.
    pub restoring: [bool; SYSTEMS.len()],
    /// By system: its last run met a fault.
    troubled: [bool; SYSTEMS.len()],
    /// The last write to a system.
    last_pushed: Option<Tag>,
}

impl Oracle {
    pub fn new(systems: Vec<Traits>) -> Oracle {
        let things = Vec::new();
        Oracle {
            systems,
            things,
            deletions: [0; 2],
            restoring: Default::default(),
            troubled: Default::default(),
            last_pushed: None,
        }
    }

    fn thing(&mut self, tag: Tag) -> &mut Thing {
        &mut self.things[tag as usize]
    }

    pub fn new_thing(&mut self) -> Tag {
        self.things.push(Thing::default());
        self.things.len() as Tag - 1
    }

    pub fn follows(&self, tag: Tag) -> bool {
        !self.things[tag as usize].lost_track
    }

    /// Whether the thing's row cannot be paired with its record, now or ever. A row that comes back
    /// is a new one, and without identifying fields nothing says that it is the same thing.
    pub fn is_stranded(&mut self, system: usize, tag: Tag) -> bool {
        let (site, identify) = (Site::System(system), self.systems[system].identify);
        let thing = self.thing(tag);
        thing.lost_track |=
            !identify && thing.present.contains(&site) && thing.welcome.contains(&site);
        thing.lost_track
    }

    /// Whether a create that waits for a person will never find its record.
    pub fn is_never_found(&mut self, system: usize, tag: Tag) -> bool {
        let traits = self.systems[system];
        let thing = self.thing(tag);
        thing.lost_track |= thing.bonds[system].is_unrecognisable(&traits);
        thing.lost_track
    }

    /// Things in all, and those that it has lost track of.
    pub fn census(&self) -> (u64, u64) {
        let lost = self.things.iter().filter(|thing| thing.lost_track).count();
        (self.things.len() as u64, lost as u64)
    }

    /// Stops judging single writes.
    pub fn retire(&mut self) {
        self.things.iter_mut().for_each(|thing| thing.lost_track = true);
    }

    /// A copy that is deleted before it was matched says nothing about the other copies.
    pub fn may_delete(&self, tag: Tag) -> bool {
        !self.things[tag as usize].unmatched
    }

    pub fn earlier_value(&self, site: Site, tag: Tag, field: usize) -> Option<String> {
        self.things[tag as usize].fields[field].earlier(site)
    }

    pub fn person_wrote(
        &mut self,
        site: Site,
        tag: Tag,
        old: Option<&Values>,
        new: Option<&Values>,
    ) {
        let thing = self.thing(tag);
        if old.is_none() && !thing.present.is_empty() {
            (thing.twin, thing.unmatched) = (true, true);
        }
        for (field, lineage) in thing.fields.iter_mut().enumerate() {
            lineage.person_wrote(site, field, old, new);
        }
        thing.set_presence(site, new.is_some());
        if let Site::System(system) = site {
            let bond = &mut thing.bonds[system];
            bond.changed_since |= bond.written;
            bond.murky |= bond.in_doubt;
        }
    }

    /// The row is a new one, so it may be sent to systems that deleted the old one's record.
    pub fn row_renewed(&mut self, tag: Tag) {
        let sites = (0..self.systems.len()).map(Site::System);
        let thing = self.thing(tag);
        thing.welcome.extend(sites);
        thing.bonds.iter_mut().for_each(|bond| bond.rejected = [false; 2]);
    }

    pub fn cycle_starts(&mut self) {
        self.deletions = [0; 2];
    }

    pub fn reply_lost(&mut self, system: usize) {
        // With delayed writes, it may be the reply to any of this run's.
        let (delays, last) = (self.systems[system].delays, self.last_pushed);
        for (tag, thing) in self.things.iter_mut().enumerate() {
            if delays || last == Some(tag as Tag) {
                thing.bonds[system].doubt();
            }
        }
    }

    pub fn create_refused(&mut self, system: usize) {
        let bonds = self.things.iter_mut().map(|thing| &mut thing.bonds[system]);
        bonds.for_each(|bond| bond.repeat_refused |= bond.in_doubt);
    }

    pub fn run_failed(&mut self, system: usize) {
        self.things.iter_mut().for_each(|thing| thing.bonds[system].doubt());
    }

    /// After a run that met no fault, no write is in doubt.
    pub fn run_ended(&mut self, system: usize, troubled: bool) {
        let delays = self.systems[system].delays;
        self.restoring[system] &= troubled;
        self.troubled[system] = troubled;
        for bond in self.things.iter_mut().map(|thing| &mut thing.bonds[system]) {
            if troubled && delays {
                bond.doubt();
            }
            (bond.written, bond.changed_since) = (false, false);
            bond.in_doubt &= troubled;
        }
    }

    /// Every system has had a run without a fault.
    pub fn all_matched(&mut self) {
        self.things.iter_mut().for_each(|thing| thing.unmatched = false);
    }

    /// A listing skipped the record or could not read it, so no row can be matched to it.
    pub fn hidden(&mut self, system: usize, tag: Tag) {
        let pushes = self.systems[system].direction.pushes();
        let thing = self.thing(tag);
        thing.lost_track |= thing.unmatched && pushes;
    }

    /// An administrator has decided against a value, or a deletion.
    pub fn give_up(&mut self, system: usize, side: Side, tag: Tag, field: usize, value: Meaning) {
        self.thing(tag).bonds[system].given_up.insert((side as usize, field, value));
    }

    pub fn approve(&mut self, system: usize, side: Side, tag: Tag) {
        self.thing(tag).bonds[system].approved[side as usize] = true;
    }

    pub fn reject(&mut self, system: usize, side: Side, tag: Tag) {
        self.thing(tag).bonds[system].rejected[side as usize] = true;
    }

    pub fn reject_blank(&mut self, tag: Tag) {
        self.thing(tag).parted = true;
    }

    /// A conflict between edits needs edits in two places.
    pub fn conflict_shown(&self, tag: Tag, field: usize) -> Result<(), String> {
        let thing = &self.things[tag as usize];
        match thing.sole_editor(field) {
            Some(site) => {
                Err(format!("t{tag} has a conflict, and only {site} has edited the field"))
            }
            None => Ok(()),
        }
    }
}

impl Bond {
    /// Its create got no answer, and it was edited before its content could give it away.
    fn is_unrecognisable(&self, traits: &Traits) -> bool {
        let repeatable = traits.idempotent && !self.repeat_refused;
        self.murky && !traits.identify && traits.ids == Ids::Assigned && !repeatable
    }

    fn doubt(&mut self) {
        self.in_doubt |= self.written;
        self.murky |= self.changed_since;
    }
}

impl Thing {
    fn set_presence(&mut self, site: Site, present: bool) {
        if present {
            self.present.insert(site);
        } else {
            self.present.remove(&site);
            self.bereft.insert(site);
        }
    }

    fn is_murky(&self) -> bool {
        self.bonds.iter().any(|bond| bond.murky)
    }

    /// The one site whose word is all there is on a field.
    fn sole_editor(&self, field: usize) -> Option<Site> {
        let plain = !self.twin && !self.lost_track && !self.is_murky() && self.bereft.is_empty();
        self.fields[field].sole_editor().filter(|_| plain)
    }
}
