//! Checks of full listings and their cursors.

use std::collections::{HashMap, HashSet};

use esa_model::page::{Query, Scope};
use esa_model::record::Record;

use super::Verdict;
use super::lifecycle::expect_no_denial;
use crate::contract::listing::Listed;
use crate::contract::outcome::{Answer, Outcome, require, skipped, some_of};
use crate::contract::session::Session;
use crate::contract::shape::Shape;
use crate::contract::writing::Write;

pub fn listing_ends(session: &mut Session, shape: &Shape) -> Verdict {
    let original = session.rig.original(shape)?;
    let Listed { records, pages, scope, .. } = &original.listed;
    if scope.is_none() {
        original.listed.whole()?;
    }
    Ok(match pages {
        0 => format!("{} records, unpaged", records.len()),
        _ => format!("{} records on {pages} pages", records.len()),
    })
}

pub fn full_listing_has_a_scope(session: &mut Session, shape: &Shape) -> Verdict {
    let scope = session.rig.original(shape)?.listed.whole()?.scope;
    require!(
        scope != Some(Scope::Unchanged),
        "a query with no time and no checkpoint gets the records",
        "the scope `unchanged`"
    );
    Ok("the records came".to_owned())
}

pub fn pages_do_not_repeat(session: &mut Session, shape: &Shape) -> Verdict {
    let original = session.rig.original(shape)?;
    let mut seen = HashSet::new();
    let ids = original.listed.records.iter().map(|record| &record.id);
    let twice: Vec<_> = ids.filter(|id| !seen.insert(*id)).collect();
    require!(twice.is_empty(), "each ID comes once", "{} came again", some_of(&twice));
    Ok(format!("{} distinct IDs", seen.len()))
}

/// Fails unless `again` has the records of the first listing, and no others.
fn expect_original(session: &Session, shape: &Shape, again: &Listed, which: &str) -> Verdict {
    let original = session.rig.original(shape)?;
    let (first, again) = (original.listed.whole()?, again.whole()?);
    let (lost, gained) = (again.lacking(first.ids()), first.lacking(again.ids()));
    require!(lost.is_empty(), "{which} has the same records", "it lacks {}", some_of(&lost));
    require!(gained.is_empty(), "{which} has the same records", "it adds {}", some_of(&gained));
    let by_id: HashMap<_, _> = again.records.iter().map(|record| (&record.id, record)).collect();
    for record in &first.records {
        if let Some(other) = by_id.get(&record.id) {
            shape.expect_agreement(("the first listing", record), (which, other))?;
        }
    }
    Ok(format!("{} records alike", first.records.len()))
}

pub fn listings_agree(session: &mut Session, shape: &Shape) -> Verdict {
    let again = session.list_all(shape)?;
    expect_original(session, shape, &again, "a second listing")
}

pub fn cursor_closes_early(session: &mut Session, shape: &Shape) -> Verdict {
    let query = shape.query();
    if session.call(|a| a.get_modified(&query)).of_optional("get-modified")?.is_some() {
        return Err(skipped("the listing fits one page"));
    }
    let cursor = session.call(|a| a.get_modified_paged(&query)).of("get-modified-paged")?.id;
    session.call(|a| a.read_data_page(&cursor, 0)).of("read-data-page")?;
    session.call(|a| a.close_cursor(&cursor)).of_optional("close-cursor")?;
    let again = session.list_all(shape)?;
    expect_original(session, shape, &again, "a listing after an abandoned one")
}

pub fn dry_run_stays_within_grants(session: &mut Session, shape: &Shape) -> Verdict {
    session.list_all(shape)?;
    expect_no_denial(session, "a dry run tries nothing that its grants forbid")?;
    Ok("no denials".to_owned())
}

pub fn fewer_fields_change_nothing(session: &mut Session, shape: &Shape) -> Verdict {
    let last = shape.fields.last().filter(|_| shape.names().count() > 1);
    let field = last.ok_or_else(|| skipped("there is nothing to leave out"))?;
    let again = session.list(&Query { fields: vec![field.name.clone()], ..shape.query() })?;
    expect_original(session, shape, &again, &format!("a listing of `{}` alone", field.name))
}

pub fn pages_do_not_skip(session: &mut Session, shape: &Shape) -> Verdict {
    // An odd number, and more than a small page holds.
    let creates = (0..7).map(|_| session.draft(shape, Vec::new()).map(Write::Create));
    let creates = creates.collect::<Outcome<Vec<_>>>()?;
    let answers = session.write_all(shape, &creates)?.into_iter();
    let made = answers.map(|answer| answer.of("create")).collect::<Outcome<Vec<Record>>>()?;
    let (original, listed) = (session.rig.original(shape)?, session.list_all(shape)?);
    let all = original.listed.ids().chain(made.iter().map(|record| record.id.as_str()));
    let lost = listed.whole()?.lacking(all);
    require!(lost.is_empty(), "a full listing has every record", "it lacks {}", some_of(&lost));
    Ok(format!("{} records on {} pages", listed.records.len(), listed.pages.max(1)))
}
