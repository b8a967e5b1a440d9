//! The history of one field of one thing: which value was put in the place of which.

use std::collections::{BTreeMap, BTreeSet};

use crate::thing::{Meaning, Site, Values};

#[derive(Default)]
pub struct Lineage {
    /// For each value, those that it has replaced, directly or not.
    replaced: BTreeMap<Meaning, BTreeSet<Meaning>>,
    /// The values that each site has held, in order.
    held: BTreeMap<Site, Vec<Meaning>>,
    /// The text that a person last overwrote at each site.
    overwritten: BTreeMap<Site, String>,
    /// Values that have come to a site twice, and so can be news although they have been seen.
    recurring: BTreeSet<Meaning>,
    editors: BTreeSet<Site>,
}

impl Lineage {
    pub fn person_wrote(
        &mut self,
        site: Site,
        field: usize,
        old: Option<&Values>,
        new: Option<&Values>,
    ) {
        let meaning = Meaning::in_copy(new, field);
        let Some(old) = old else {
            self.replace(&Meaning::Null, &meaning);
            return self.hold(site, &meaning);
        };
        if new.is_some_and(|new| new[field] == old[field]) {
            return;
        }
        self.overwritten.extend(old[field].clone().map(|text| (site, text)));
        self.editors.extend(new.map(|_| site));
        self.replace(&Meaning::of(old[field].as_deref()), &meaning);
        self.hold(site, &meaning);
    }

    pub fn replace(&mut self, old: &Meaning, new: &Meaning) {
        let older = self.replaced.get(old).cloned().unwrap_or_default();
        self.replaced
            .entry(new.clone())
            .or_default()
            .extend(older.into_iter().chain([old.clone()]));
    }

    pub fn hold(&mut self, site: Site, value: &Meaning) {
        let held = self.held.entry(site).or_default();
        if held.contains(value) {
            self.recurring.insert(value.clone());
        }
        held.push(value.clone());
    }

    /// Whether `new` is `old`, or was written by someone who knew of it.
    pub fn supersedes(&self, new: &Meaning, old: &Meaning) -> bool {
        new == old || self.replaced.get(new).is_some_and(|older| older.contains(old))
    }

    /// Whether `value` is simply what `site` had before `current`.
    pub fn is_behind(&self, site: Site, value: &Meaning, current: &Meaning) -> bool {
        let comes_once = matches!(value, Meaning::Text(_)) && !self.recurring.contains(value);
        comes_once && self.was_held(site, value) && self.supersedes(current, value)
    }

    pub fn recurs(&self, value: &Meaning) -> bool {
        self.recurring.contains(value)
    }

    pub fn was_held(&self, site: Site, value: &Meaning) -> bool {
        self.held.get(&site).is_some_and(|held| held.contains(value))
    }

    pub fn earlier(&self, site: Site) -> Option<String> {
        self.overwritten.get(&site).cloned()
    }

    pub fn count_as_editor(&mut self, site: Site) {
        self.editors.insert(site);
    }

    pub fn was_edited(&self) -> bool {
        !self.editors.is_empty()
    }

    pub fn sole_editor(&self) -> Option<Site> {
        self.editors.first().copied().filter(|_| self.editors.len() == 1)
    }
}
