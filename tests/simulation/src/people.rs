//! What people and applications do to the table and the systems.

use std::collections::BTreeSet;

use crate::database::Row;
use crate::scenario::pick;
use crate::thing::{FIELDS, Site, Tag, Values, show};
use crate::world::World;

/// More things make a history slower, and no more searching.
const MOST_COPIES: usize = 5;

impl World {
    pub fn create(&mut self, site: Site, values: Values) -> Tag {
        let tag = self.oracle.new_thing();
        self.put(site, tag, Some(values));
        tag
    }

    pub fn edit(&mut self, site: Site, tag: Tag, field: usize, value: Option<&str>) {
        let mut values = self.copy(site, tag).expect("a copy to edit");
        values[field] = value.map(str::to_owned);
        self.put(site, tag, Some(values));
    }

    /// Creates, rewrites or deletes a site's copy of a thing.
    pub fn put(&mut self, site: Site, tag: Tag, after: Option<Values>) {
        self.note("someone", site, tag, after.as_ref());
        match (site, self.row(tag), after) {
            (Site::System(system), _, after) => self.systems[system].put(tag, after),
            (Site::Table, None, Some(values)) => self.database.insert(tag, &values),
            (Site::Table, Some(row), Some(values)) => self.database.update(row.key, &values),
            (Site::Table, Some(row), None) => self.database.delete(row.key),
            (Site::Table, None, None) => panic!("t{tag} has no row to delete"),
        }
        if site == Site::Table {
            self.rows = self.database.rows();
        }
    }

    /// Deletes a row and inserts it again, in one transaction.
    pub fn reload(&mut self, tag: Tag, values: Values) {
        let row = self.row(tag).expect("a row to reload");
        self.note("a reload", Site::Table, tag, Some(&values));
        self.oracle.row_renewed(tag);
        let key = self.free_key();
        self.database.reload(row.key, &Row { key, values, ..row });
        self.rows = self.database.rows();
    }

    pub fn change_key(&mut self, tag: Tag) {
        let (row, key) = (self.row(tag).expect("a row to move"), self.free_key());
        self.say(format!("      someone changes the key of t{tag} to {key}"));
        self.count("key change");
        self.database.change_key(row.key, key);
        self.rows = self.database.rows();
    }

    pub fn copy(&self, site: Site, tag: Tag) -> Option<Values> {
        self.copies(site).into_iter().find(|(other, _)| *other == tag).map(|(_, values)| values)
    }

    fn row(&self, tag: Tag) -> Option<Row> {
        self.rows.iter().flatten().find(|row| row.tag == tag).cloned()
    }

    fn note(&mut self, who: &str, site: Site, tag: Tag, after: Option<&Values>) {
        let before = self.copy(site, tag);
        let (from, to) = (show(before.as_ref()), show(after));
        self.say(format!("      {who} turns t{tag} in {site} from {from} to {to}"));
        self.oracle.person_wrote(site, tag, before.as_ref(), after);
    }

    /// A value that has never been used, with something for each kind of system to normalise.
    pub(crate) fn fresh_value(&mut self) -> Option<String> {
        self.serial += 1;
        Some(format!("Va{}{}", self.serial, pick(&mut self.rng, &["", " "])))
    }

    pub(crate) fn fresh_values(&mut self) -> Values {
        [(); FIELDS.len()].map(|()| self.fresh_value().filter(|_| self.rng.u8(..6) > 0))
    }

    /// Often one that a deleted row had.
    fn free_key(&mut self) -> i64 {
        let taken = |key: &i64| self.rows.iter().flatten().any(|row| row.key == *key);
        let free: Vec<i64> = (1..).filter(|key| !taken(key)).take(3).collect();
        pick(&mut self.rng, &free)
    }

    pub(crate) fn sites(&self) -> Vec<Site> {
        let systems = (0..self.systems.len()).map(Site::System);
        self.rows.iter().map(|_| Site::Table).chain(systems).collect()
    }

    /// Someone does something while a run is under way, most often where it is working.
    pub(crate) fn meddle(&mut self) {
        let sites = [self.sites(), vec![Site::System(self.running)]].concat();
        let site = pick(&mut self.rng, &sites);
        self.act(site);
    }

    /// Someone may delete a record that a listing has shown, which meddling alone seldom does.
    pub(crate) fn shift_pages(&mut self, system: usize, unshown: &BTreeSet<Tag>) {
        let site = Site::System(system);
        let mut tags = self.open_copies(site).into_iter().map(|(tag, _)| tag);
        let shown = tags.find(|tag| !unshown.contains(tag) && self.oracle.may_delete(*tag));
        if let Some(tag) = shown.filter(|_| self.rng.f64() < 3.0 * self.weather.meddling) {
            self.count("shifted page");
            self.put(site, tag, None);
        }
    }

    /// Someone does something between runs.
    pub(crate) fn work(&mut self) {
        let sites = self.sites();
        let site = pick(&mut self.rng, &sites);
        let copies = self.open_copies(site);
        match self.rng.u8(..40) {
            0 => {
                self.count("emptied side");
                for (tag, _) in copies {
                    if self.oracle.may_delete(tag) {
                        self.put(site, tag, None);
                    }
                }
            }
            1 => copies.into_iter().for_each(|(tag, _)| self.edit(site, tag, 0, None)),
            // During a run, the deletion could be passed on before the insert is seen.
            2..=5 if site == Site::Table && self.scenario.identifies() && !copies.is_empty() => {
                self.count("reload");
                let (tag, values) = pick(&mut self.rng, &copies);
                let values = if self.rng.bool() { self.edited(site, tag, values) } else { values };
                self.reload(tag, values);
            }
            _ => self.act(site),
        }
    }

    fn open_copies(&self, site: Site) -> Vec<(Tag, Values)> {
        let mut copies = self.copies(site);
        copies.retain(|(tag, _)| self.oracle.follows(*tag));
        copies
    }

    fn edited(&mut self, site: Site, tag: Tag, mut values: Values) -> Values {
        let field = self.rng.usize(..FIELDS.len());
        values[field] = match (self.rng.u8(..12), self.oracle.earlier_value(site, tag, field)) {
            (0, _) => None,
            (1..=3, Some(earlier)) => {
                self.count("restored value");
                Some(earlier)
            }
            _ => self.fresh_value(),
        };
        values
    }

    fn act(&mut self, site: Site) {
        let copies = self.open_copies(site);
        let roll = self.rng.u8(..20);
        if copies.is_empty() || (roll < 3 && copies.len() < MOST_COPIES) {
            let values = self.fresh_values();
            self.create(site, values);
            return;
        }
        // Faults hide where several things happen to one thing, so the newest get most attention.
        let index = self.rng.usize(..copies.len()).max(self.rng.usize(..copies.len()));
        let (tag, values) = copies[index].clone();
        match (roll, self.row(tag).filter(|_| site == Site::Table)) {
            (3..=5, _) if self.oracle.may_delete(tag) => self.put(site, tag, None),
            (6, Some(_)) => self.change_key(tag),
            (7, Some(row)) => {
                let values = self.edited(site, tag, values);
                self.note("a REPLACE", site, tag, Some(&values));
                self.database.replace(&Row { values, ..row });
                self.rows = self.database.rows();
            }
            (8, Some(row)) if self.oracle.may_delete(tag) => {
                let (new, values) = (self.oracle.new_thing(), self.fresh_values());
                self.note("a REPLACE", site, tag, None);
                self.note("a REPLACE", site, new, Some(&values));
                self.count("displaced row");
                self.database.displace(row.key, new, &values);
                self.rows = self.database.rows();
            }
            _ => {
                let values = self.edited(site, tag, values);
                self.put(site, tag, Some(values));
            }
        }
    }
}
