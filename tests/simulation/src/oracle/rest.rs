//! Judges the state that all has come to rest in, once nothing waits for a person.

use esa_model::link::Side;
use esa_model::mapping::{Deletes, Direction};

use super::Oracle;
use crate::database::Row;
use crate::thing::{FIELDS, Meaning, SYSTEMS, Site, Tag, Values, show};

impl Oracle {
    /// Compares a thing's row with its record in one system.
    pub fn at_rest(
        &self,
        system: usize,
        tag: Tag,
        row: Option<&Row>,
        record: Option<&Values>,
    ) -> Result<(), String> {
        let fault = match (row, record) {
            (Some(row), Some(_)) if row.flagged[system] => Some("the row is flagged"),
            (Some(row), Some(record)) => self.both_have(system, tag, &row.values, record),
            (Some(row), None) => self.one_lacks(system, tag, Side::Remote, row.flagged[system]),
            (None, _) => self.one_lacks(system, tag, Side::Local, false),
        };
        let (row, record, name) = (show(row.map(|row| &row.values)), show(record), SYSTEMS[system]);
        fault.map_or(Ok(()), |why| Err(format!("{why}: t{tag} is {row}, and in {name} {record}")))
    }

    fn both_have(&self, system: usize, tag: Tag, row: &Values, record: &Values) -> Option<&str> {
        let (thing, site) = (&self.things[tag as usize], Site::System(system));
        let arrived = |field: usize| {
            let (local, remote) =
                (Meaning::in_copy(Some(row), field), Meaning::in_copy(Some(record), field));
            let (lineage, sole) = (&thing.fields[field], thing.sole_editor(field));
            // One way, the target keeps its own edits, so it need only have seen the source's value.
            let (source, target, edits_upstream) = match self.systems[system].direction {
                Direction::Both => return local == remote,
                Direction::Pull => (remote, local, sole == Some(site)),
                Direction::Push => (local, remote, sole.is_some_and(|sole| sole != site)),
            };
            source == target
                || !edits_upstream
                    && (lineage.supersedes(&target, &source) || source == Meaning::Null)
        };
        (!thing.parted && !(0..FIELDS.len()).all(arrived)).then_some("an edit has not arrived")
    }

    fn one_lacks(&self, system: usize, tag: Tag, side: Side, flagged: bool) -> Option<&str> {
        let (thing, traits) = (&self.things[tag as usize], &self.systems[system]);
        let (pulls, pushes) = (traits.direction.pulls(), traits.direction.pushes());
        let (receives, sends) = if side == Side::Local { (pulls, pushes) } else { (pushes, pulls) };
        let (here, there) = (Site::of(system, side), Site::of(system, side.other()));
        if !thing.bereft.contains(&here) {
            return (receives || flagged).then_some("a create has not arrived");
        }
        let rejected = thing.bonds[system].rejected[side.other() as usize];
        // A row that came back is a new one, which a system without its record has no say over.
        let reborn = side == Side::Remote && thing.welcome.contains(&here);
        let untold = side == Side::Remote && !traits.tells_deletions();
        let excused = !sends || rejected || reborn || untold;
        let pending = match traits.deletes {
            Deletes::Propagate => thing.present.contains(&there),
            Deletes::Flag => side == Side::Remote && !flagged,
            Deletes::Ignore => false,
        };
        (pending && !excused).then_some("a deletion has not arrived")
    }
}
