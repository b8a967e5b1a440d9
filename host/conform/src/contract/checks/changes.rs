//! Checks of listings that start from a time or a checkpoint.

use esa_model::adapter::Access;
use esa_model::page::{Query, Scope};
use esa_model::record::Record;

use super::Verdict;
use crate::contract::listing::Listed;
use crate::contract::outcome::{Outcome, require, skipped, some_of};
use crate::contract::rig::Rig;
use crate::contract::session::Session;
use crate::contract::shape::Shape;

/// The query of the run after this listing.
pub fn query_after(shape: &Shape, listed: &Listed) -> Query {
    let since = listed.records.iter().filter_map(|record| record.revision.modified).max();
    let checkpoint = listed.checkpoint.as_ref().map(|checkpoint| checkpoint.text().to_owned());
    Query { since, checkpoint, ..shape.query() }
}

/// Lists as the next run would, with the IDs of the first listing known to HelperApi.
pub fn resume(session: &mut Session, shape: &Shape, before: &Listed) -> Outcome<(Query, Listed)> {
    let known = before.ids().map(str::to_owned).collect();
    session.helper.notes().known.insert(shape.name().to_owned(), known);
    let query = query_after(shape, before);
    let listed = session.list(&query)?;
    listed.whole()?;
    Ok((query, listed))
}

pub fn since_is_inclusive(session: &mut Session, shape: &Shape) -> Verdict {
    let original = session.rig.original(shape)?;
    let records = &original.listed.records;
    let mut times: Vec<_> = records.iter().filter_map(|record| record.revision.modified).collect();
    times.sort_unstable();
    let newest = *times.last().ok_or_else(|| skipped("no record has a modification time"))?;
    for since in [newest, times[times.len() / 2]] {
        let listed = session.list(&Query { since: Some(since), ..shape.query() })?;
        let due = records.iter().filter(|record| record.revision.modified >= Some(since));
        let lost = listed.whole()?.lacking(due.map(|record| record.id.as_str()));
        require!(
            lost.is_empty(),
            "a listing since {since} has the records modified at that time or later",
            "it lacks {}",
            some_of(&lost)
        );
    }
    Ok(format!("ties at {newest} came"))
}

pub fn complete_means_every_record(session: &mut Session, shape: &Shape) -> Verdict {
    let original = session.rig.original(shape)?;
    let before = original.listed.whole()?;
    let query = query_after(shape, before);
    if query == shape.query() {
        return Err(skipped("there is neither a time nor a checkpoint to list from"));
    }
    // By time too, as after a checkpoint was dropped.
    for query in [Query { checkpoint: None, ..query.clone() }, query] {
        let listed = match session.list(&query) {
            // Whether a checkpoint is accepted is another check.
            Err(_) if query.checkpoint.is_some() => continue,
            listed => listed?,
        };
        if listed.scope != Some(Scope::Complete) {
            continue;
        }
        let lost = listed.lacking(before.ids());
        require!(
            lost.is_empty(),
            "a `complete` listing has every record",
            "it lacks {}",
            some_of(&lost)
        );
    }
    Ok("no filtered listing called itself complete".to_owned())
}

pub fn checkpoint_is_accepted(rig: &Rig, shape: &Shape) -> Verdict {
    // A new one, as those of earlier checks may have displaced the first.
    let before = rig.run_on(shape, Access::ReadOnly, |session| session.list_all(shape))?;
    before.checkpoint.as_ref().ok_or_else(|| skipped("the listing ends without a checkpoint"))?;
    let (_, listed) = rig.run_on(shape, Access::ReadOnly, |fresh| resume(fresh, shape, &before))?;
    Ok(format!("{} records came again", listed.records.len()))
}

pub fn fresh_instance_lists_changes(rig: &Rig, shape: &Shape) -> Verdict {
    let old = rig.run_on(shape, Access::AsGranted, |session| session.make(shape, Vec::new()))?;
    let mut before = rig.run_on(shape, Access::AsGranted, |session| session.list_all(shape))?;
    // One write at a time, so that neither is listed thanks to the other.
    let mut seen = Vec::new();
    for what in ["created", "updated"] {
        if what == "updated" && rig.editable(shape).is_err() {
            break;
        }
        let changed = rig.run_on(shape, Access::AsGranted, |session| match what {
            "created" => session.make(shape, Vec::new()),
            _ => session.touch(shape, &old),
        })?;
        before = rig.run_on(shape, Access::AsGranted, |session| {
            let (_, listed) = resume(session, shape, &before)?;
            expect_listed(session, shape, &listed, &changed, what)?;
            session.list_all(shape)
        })?;
        seen.push(what);
    }
    Ok(format!("what was {} came", seen.join(" and ")))
}

fn expect_listed(
    session: &Session,
    shape: &Shape,
    listed: &Listed,
    record: &Record,
    what: &str,
) -> Outcome {
    let id = &record.id;
    if session.helper.notes().noticed.contains(&(shape.name().to_owned(), id.clone())) {
        return Ok(());
    }
    let found = listed.record(id).filter(|_| listed.scope != Some(Scope::Unchanged));
    require!(
        found.is_some(),
        "the next run lists record `{id}`, which was {what} after the last listing",
        "{} other records",
        listed.records.len()
    );
    found.map_or(Ok(()), |found| shape.expect_agreement(("`read`", record), ("the listing", found)))
}
