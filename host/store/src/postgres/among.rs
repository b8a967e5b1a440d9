//! Selects links as they are stored, whether as rows of their own or packed.

use super::mappings::{ANY_GIVEN, Tables, UNPAIRED};
use super::packed;

#[derive(Clone, Copy)]
pub enum Among<'a> {
    All,
    /// Those that are not plain pairs.
    Unpaired,
    Numbers(Set<'a>),
    Ids(Set<'a>),
    Keys(Set<'a>),
}

#[derive(Clone, Copy)]
pub enum Set<'a> {
    /// The array `$1`.
    Given,
    Query(&'a str),
}

impl Set<'_> {
    pub fn query(&self) -> &str {
        match self {
            Set::Given => "SELECT unnest($1)",
            Set::Query(query) => query,
        }
    }

    fn has(&self, column: &str) -> String {
        match self {
            Set::Given => format!("{column} = {ANY_GIVEN}"),
            Set::Query(query) => format!("{column} IN ({query})"),
        }
    }
}

impl Among<'_> {
    /// As a condition on a link's columns.
    pub fn condition(self) -> String {
        match self {
            Among::All => "true".to_owned(),
            Among::Unpaired => UNPAIRED.to_owned(),
            Among::Numbers(set) => set.has("link"),
            Among::Ids(set) => set.has("id"),
            Among::Keys(set) => set.has("key"),
        }
    }

    /// SQL for these links, with the columns of the table of links.
    pub fn stored(self, tables: &Tables) -> String {
        let rows = format!("SELECT * FROM {} WHERE {}", tables.links, self.condition());
        match packed::among(tables, self) {
            Some(packed) => format!("({rows} UNION ALL {packed})"),
            None => format!("({rows})"),
        }
    }
}
