//! Checks of deleting, and of each way in which deletions are reported.

use esa_model::adapter::{Access, CallError};
use esa_model::helper::IdOrder;
use esa_model::page::Scope;
use esa_model::record::{Datum, Record};

use super::Verdict;
use super::changes::resume;
use crate::contract::listing::Deleted;
use crate::contract::outcome::{Answer, Halt, Outcome, failed, require, skipped, some_of};
use crate::contract::rig::Rig;
use crate::contract::session::Session;
use crate::contract::shape::Shape;
use crate::contract::writing::Write;

fn expect_count(
    session: &mut Session,
    shape: &Shape,
    [min, max]: [&str; 2],
    count: usize,
) -> Outcome {
    let counted = session.call(|a| a.count_range(shape.name(), min, max)).of("count-range")?;
    require!(counted == count as u64, "{count} records from `{min}` to `{max}`", "{counted}");
    Ok(())
}

pub fn count_range_counts(session: &mut Session, shape: &Shape) -> Verdict {
    let unused = || skipped("the adapter does not ask for `detect-deleted`");
    let before = session.list_all(shape)?;
    let query = match resume(session, shape, before.whole()?) {
        Ok((query, listed)) if listed.scope == Some(Scope::Changes) => query,
        _ => return Err(unused()),
    };
    let Deleted::Detect(order) = session.deleted(&query)? else { return Err(unused()) };
    let mut ids: Vec<_> = before.ids().collect();
    if order == IdOrder::Integer {
        let odd: Vec<_> = ids.iter().filter(|id| id.parse::<i64>().is_err()).collect();
        require!(odd.is_empty(), "IDs in `integer` order are integers", "{}", some_of(&odd));
    }
    ids.sort_by_key(|id| (id.parse::<i64>().ok().filter(|_| order == IdOrder::Integer), *id));
    ids.dedup();
    let last = ids.len().checked_sub(1).ok_or_else(|| skipped("the structure has no records"))?;
    let ranges = [(0, last), (0, last / 2), (last / 2, last), (last, last)];
    for (from, to) in ranges {
        expect_count(session, shape, [ids[from], ids[to]], to - from + 1)?;
    }
    Ok(format!("{} ranges", ranges.len()))
}

fn expect_gone(session: &mut Session, shape: &Shape, id: &str) -> Outcome {
    let answer = session.read(shape, id);
    let is_gone = answer == Err(CallError::NotFound);
    require!(is_gone, "`read` answers `not-found` for the deleted `{id}`", "{}", answer.shown());
    Ok(())
}

pub fn delete_removes_the_record(session: &mut Session, shape: &Shape) -> Verdict {
    let (kept, doomed) = (session.make(shape, Vec::new())?, session.make(shape, Vec::new())?);
    let id = &doomed.id;
    session.write(shape, Write::delete(&doomed))?;
    expect_gone(session, shape, id)?;
    let is_listed = session.list_all(shape)?.record(id).is_some();
    require!(!is_listed, "a full listing lacks the deleted `{id}`", "it has it");
    let answer = session.read(shape, &kept.id);
    require!(answer.is_ok(), "another record outlives the delete", "{}", answer.shown());
    Ok(format!("`{id}` is gone"))
}

pub fn deleted_record_stays_deleted(session: &mut Session, shape: &Shape) -> Verdict {
    let record = session.make(shape, Vec::new())?;
    session.write(shape, Write::delete(&record))?;
    // A system with locks may not tell a missing record from a changed one.
    let is_refusal =
        |error: &CallError| matches!(error, CallError::NotFound | CallError::OptimisticLockFailure);
    let again = session.try_write(shape, Write::delete(&record))?;
    let is_harmless = again.as_ref().err().is_none_or(is_refusal);
    require!(is_harmless, "a second delete succeeds or answers `not-found`", "{}", again.shown());
    if let Ok(change) = session.change(shape, &record) {
        let answer = session.try_write(shape, Write::update(&record, vec![change]))?;
        let is_refused = answer.as_ref().is_err_and(is_refusal);
        require!(is_refused, "`not-found` for an update of a deleted record", "{}", answer.shown());
    }
    expect_gone(session, shape, &record.id)?;
    Ok(format!("`{}` stayed deleted", record.id))
}

pub fn deletions_are_reported(rig: &Rig, shape: &Shape) -> Verdict {
    let (kept, doomed, before) = rig.run_on(shape, Access::AsGranted, |session| {
        let (kept, doomed) = (session.make(shape, Vec::new())?, session.make(shape, Vec::new())?);
        Ok((kept.id, doomed, session.list_all(shape)?))
    })?;
    rig.run_on(shape, Access::AsGranted, |session| session.write(shape, Write::delete(&doomed)))?;
    let id = &doomed.id;
    rig.run_on(shape, Access::AsGranted, |session| {
        let (query, listed) = resume(session, shape, &before)?;
        let expected = format!("the next run learns that `{id}` was deleted");
        let way = match listed.scope {
            Some(Scope::Unchanged) => return Err(failed(expected, "the scope `unchanged`")),
            Some(Scope::Complete) => {
                require!(listed.record(id).is_none(), "{expected}", "the listing still has it");
                "by a complete listing"
            }
            _ => match session.deleted(&query)? {
                Deleted::Unsupported => return Err(skipped("only a full listing shows deletions")),
                Deleted::Ids(ids) => {
                    require!(ids.contains(id), "{expected}", "{} other IDs", ids.len());
                    require!(
                        !ids.contains(&kept),
                        "the living `{kept}` is not called deleted",
                        "it is"
                    );
                    "by its ID"
                }
                Deleted::Detect(_) => {
                    expect_count(session, shape, [id, id], 0)?;
                    expect_count(session, shape, [&kept, &kept], 1)?;
                    "by counting"
                }
            },
        };
        Ok(format!("reported {way}"))
    })
}

pub fn nothing_is_left_behind(rig: &Rig) -> Verdict {
    let creates = rig.creates.borrow().clone();
    if creates.is_empty() {
        return Err(skipped("the suite wrote nothing"));
    }
    // A create that failed or never resolved may have stored a record all the same.
    let is_marked = |record: &&Record| {
        record.values.iter().any(|named| match &named.value {
            Datum::Scalar(scalar) => {
                scalar.value.as_text().is_some_and(|t| t.contains(&rig.marker))
            }
            _ => false,
        })
    };
    let strays = |structure: &String| -> Outcome<Vec<(String, String)>> {
        let shape = rig.shape(structure)?;
        let listed = rig.run_on(shape, Access::ReadOnly, |session| session.list_all(shape))?;
        Ok(listed
            .records
            .iter()
            .filter(is_marked)
            .map(|r| (structure.clone(), r.id.clone()))
            .collect())
    };
    let all_strays =
        || creates.keys().map(strays).collect::<Result<Vec<_>, Halt>>().map(|all| all.concat());
    for (structure, id) in all_strays()? {
        // One that was there before is not adopted, and is reported below.
        let _ = rig.adopt(rig.shape(&structure)?, &id);
    }
    rig.clean_up();
    let mut left = [all_strays()?, rig.made.borrow().clone()].concat();
    left.sort();
    left.dedup();
    let (marker, names) =
        (&rig.marker, left.iter().map(|(structure, id)| format!("{structure}/{id}")));
    require!(
        left.is_empty(),
        "the suite's records, marked `{marker}`, are gone",
        "{} remain",
        some_of(names)
    );
    Ok(format!("{} creates were undone", creates.values().sum::<usize>()))
}
