//! A first mapping for a table that exists already, by the names of its columns.

use esa_model::names::fold;
use esa_model::table::TableInfo;

use crate::cycle::Offer;

#[derive(Debug, Default, PartialEq)]
pub struct Proposal {
    /// Each column with its field or relation.
    pub pairs: Vec<(String, String)>,
    /// Columns that a new row needs, and that nothing fills.
    pub unfilled: Vec<String>,
    /// Fields, relations and collections that no column was found for.
    pub unmapped: Vec<String>,
}

/// `E-Mail`, `email` and `e_mail` are one name.
fn bare(name: &str) -> String {
    fold(name).chars().filter(|c| c.is_alphanumeric()).collect()
}

/// `is_mapped` says whether a relation's target is synced too, without which it leads to no row.
pub fn propose(table: &TableInfo, offer: &Offer, is_mapped: impl Fn(&str) -> bool) -> Proposal {
    let relations = offer.relations.iter().filter(|relation| is_mapped(&relation.target));
    let plain = offer
        .fields
        .iter()
        .filter(|field| offer.relations.iter().all(|one| one.name != field.name));
    let mut free: Vec<(&String, bool)> = plain
        .map(|field| (&field.name, false))
        .chain(relations.map(|one| (&one.name, true)))
        .collect();
    let mut proposal = Proposal::default();
    for column in &table.columns {
        let name = bare(&column.name);
        let is_it = |(field, is_relation): &(&String, bool)| {
            name == bare(field) || (*is_relation && name.strip_suffix("id") == Some(&bare(field)))
        };
        // Two counters that share a name would number different things alike.
        let is_own_number = column.has_default && table.key == [column.name.as_str()];
        match free.iter().position(is_it).filter(|_| !is_own_number) {
            Some(at) => proposal.pairs.push((column.name.clone(), free.remove(at).0.clone())),
            None if column.not_null && !column.has_default => {
                proposal.unfilled.push(column.name.clone())
            }
            None => {}
        }
    }
    let names = (offer.fields.iter().map(|field| &field.name))
        .chain(offer.relations.iter().map(|relation| &relation.name))
        .chain(offer.collections.iter().map(|collection| &collection.name));
    let is_left = |name: &&String| proposal.pairs.iter().all(|(_, field)| field != *name);
    proposal.unmapped = names.filter(is_left).cloned().collect();
    proposal
}
