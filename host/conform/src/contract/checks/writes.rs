//! Checks of what makes writing safe: delays, IDs, idempotency, durability and locks.

use std::collections::HashSet;
use std::time::Duration;

use esa_model::adapter::{Access, Call, CallError};
use esa_model::record::{NewRecord, Record};

use super::Verdict;
use super::values::expect_stored;
use crate::contract::examples::{named, plain};
use crate::contract::outcome::{Answer, Outcome, require, skipped};
use crate::contract::rig::Rig;
use crate::contract::session::Session;
use crate::contract::shape::{Shape, show_revision, value};
use crate::contract::writing::Write;

/// Sends a batch, and checks the results of the writes that were delayed. It counts those in `delayed`.
fn resolve(session: &mut Session, shape: &Shape, writes: &[Write], delayed: &mut usize) -> Outcome {
    let mut answers: Vec<_> = writes.iter().map(|write| session.submit(shape, write)).collect();
    let token = |answer: &Call<Record>| match answer {
        Err(CallError::Delayed { token, .. }) => Some(token.clone()),
        _ => None,
    };
    let tokens: Vec<_> = answers.iter().map(token).collect();
    let settled = session.settle(shape, writes, &mut answers);
    let mut seen = HashSet::new();
    for ((write, answer), token) in writes.iter().zip(answers).zip(tokens) {
        let Some(token) = token else { continue };
        *delayed += 1;
        settled.clone()?;
        require!(
            seen.insert(token.clone()),
            "each waiting write has its own token",
            "`{token}` twice"
        );
        let written = answer.of(&format!("check-delayed-{}", write.method()))?;
        let (Write::Create(NewRecord { values, .. }) | Write::Update { values, .. }) = write else {
            continue;
        };
        // What the answer claims was stored is left out, or a mixed-up result would vouch for itself.
        let stored = session.read(shape, &written.id).of("read")?;
        let is_its_own = values.iter().any(|sent| {
            shape.same(&sent.name, Some(&sent.value), value(&stored.values, &sent.name))
        });
        require!(
            is_its_own || values.is_empty(),
            "the token `{token}` gives the record of its own write",
            "`{}`, which holds none of the values that were sent",
            written.id
        );
    }
    Ok(())
}

pub fn delayed_writes_resolve(session: &mut Session, shape: &Shape) -> Verdict {
    let mut delayed = 0;
    let creates = (0..3).map(|_| session.draft(shape, Vec::new()).map(Write::Create));
    let creates = creates.collect::<Outcome<Vec<_>>>()?;
    resolve(session, shape, &creates, &mut delayed)?;

    let own = |session: &mut Session| -> Vec<Record> {
        let made = session.rig.made.borrow().clone();
        let ids = made.iter().filter(|made| made.0 == shape.name());
        ids.filter_map(|made| session.read(shape, &made.1).ok().filter(|r| r.id == made.1))
            .collect()
    };
    let update = |session: &mut Session, record: &Record| {
        Some(Write::update(record, vec![session.change(shape, record).ok()?]))
    };
    let updates: Vec<_> =
        own(session).iter().filter_map(|record| update(session, record)).collect();
    resolve(session, shape, &updates, &mut delayed)?;
    let deletes: Vec<_> = own(session).iter().map(Write::delete).collect();
    resolve(session, shape, &deletes, &mut delayed)?;
    match delayed {
        0 => Err(skipped("the adapter delays no writes")),
        _ => Ok(format!("{delayed} delayed writes")),
    }
}

pub fn create_stores_a_new_record(session: &mut Session, shape: &Shape) -> Verdict {
    let mut ids = Vec::new();
    for _ in 0..2 {
        let new = session.draft(shape, Vec::new())?;
        let written = session.write(shape, Write::Create(new.clone()))?;
        expect_stored(session, shape, &new.values, &written)?;
        require!(
            !ids.contains(&written.id),
            "each create makes a record",
            "`{}` twice",
            written.id
        );
        ids.push(written.id);
    }
    Ok(format!("`{}` were read back", ids.join("` and `")))
}

fn draft_with_id(session: &mut Session, shape: &Shape) -> Outcome<(String, NewRecord)> {
    let new = session.draft(shape, Vec::new())?;
    Ok((new.id.clone().ok_or_else(|| skipped("the adapter does not choose IDs"))?, new))
}

pub fn chosen_id_is_kept(session: &mut Session, shape: &Shape) -> Verdict {
    let ((id, new), (next, _)) = (draft_with_id(session, shape)?, draft_with_id(session, shape)?);
    require!(id != next, "two records of one batch get two IDs", "`{id}` twice");
    let early = session.read(shape, &id);
    require!(
        early == Err(CallError::NotFound),
        "`{id}` does not exist before `create`",
        "{}",
        early.shown()
    );
    let written = session.write(shape, Write::Create(new))?;
    require!(written.id == id, "the record gets the chosen ID `{id}`", "`{}`", written.id);
    Ok(format!("`{id}` was kept"))
}

pub fn taken_id_is_refused(session: &mut Session, shape: &Shape) -> Verdict {
    let (id, mut new) = draft_with_id(session, shape)?;
    session.write(shape, Write::Create(new.clone()))?;
    let before = session.read(shape, &id).of("read")?;
    new.idempotency_key.push_str("-other");
    let fields = session.rig.editable(shape).unwrap_or_default();
    if let Some(field) = fields.first().filter(|field| !field.identifying) {
        new.values.retain(|value| value.name != field.name);
        new.values.push(named(field, plain(session.rig, field)?));
    }
    let answer = session.try_write(shape, Write::Create(new))?;
    let is_refused =
        matches!(answer, Err(CallError::RecordFailed(_) | CallError::OptimisticLockFailure));
    require!(is_refused, "`record-failed` for a second create of `{id}`", "{}", answer.shown());
    expect_untouched(session, shape, &before)
}

fn expect_untouched(session: &mut Session, shape: &Shape, before: &Record) -> Verdict {
    let after = session.read(shape, &before.id).of("read")?;
    shape.expect_agreement(("the one before it", before), ("a read after the refusal", &after))?;
    Ok(format!("refused, and `{}` is untouched", before.id))
}

pub fn repeated_create_is_one_record(rig: &Rig, shape: &Shape) -> Verdict {
    if !shape.structure.idempotent_create {
        return Err(skipped("the structure does not promise it"));
    }
    let (new, first) = rig.run_on(shape, Access::AsGranted, |session| {
        let new = session.draft(shape, Vec::new())?;
        Ok((new.clone(), session.write(shape, Write::Create(new))?.id))
    })?;
    let again = rig.run_on(shape, Access::AsGranted, |s| s.write(shape, Write::Create(new)))?;
    require!(again.id == first, "a later run's repeat answers with `{first}`", "`{}`", again.id);
    Ok(format!("`{first}` both times"))
}

pub fn writes_are_durable(rig: &Rig, shape: &Shape) -> Verdict {
    let mut doomed = Session::launch(rig, rig.subject.granted, Access::AsGranted)?;
    doomed.start()?;
    doomed.turn_to(shape)?;
    let record = doomed.make(shape, Vec::new())?;
    // As in a crash: no `end-sync`, no `release`, and its state is lost.
    drop(doomed);
    let (id, answer) =
        (&record.id, rig.run_on(shape, Access::ReadOnly, |s| Ok(s.read(shape, &record.id)))?);
    require!(answer.is_ok(), "`{id}` outlives an instance that was stopped", "{}", answer.shown());
    Ok(format!("`{id}` outlived its instance"))
}

/// A record before and after an update.
fn two_states(session: &mut Session, shape: &Shape) -> Outcome<[Record; 2]> {
    let old = session.make(shape, Vec::new())?;
    if old.revision.version.is_none() && old.revision.modified.is_some() {
        // Many systems keep times in whole seconds.
        std::thread::sleep(Duration::from_millis(1100));
    }
    let new = session.touch(shape, &old)?;
    Ok([Record { id: new.id.clone(), ..old }, new])
}

pub fn revision_follows_the_record(session: &mut Session, shape: &Shape) -> Verdict {
    let [old, new] = two_states(session, shape)?.map(|record| record.revision);
    if old == Default::default() {
        return Err(skipped("records have neither versions nor times"));
    }
    let (was, is) = (show_revision(&old), show_revision(&new));
    let has_moved = if old.version.is_some() { new.version != old.version } else { new != old };
    require!(has_moved && new.modified >= old.modified, "a later revision than {was}", "{is}");
    Ok(format!("{was}, then {is}"))
}

fn stale_write_is_refused(
    session: &mut Session,
    shape: &Shape,
    write: impl FnOnce(&mut Session, &Record) -> Outcome<Write>,
) -> Verdict {
    if !shape.structure.locks {
        return Err(skipped("the structure does not promise locks"));
    }
    let [stale, current] = two_states(session, shape)?;
    let write = write(session, &stale)?;
    let (method, seen) = (write.method(), show_revision(&stale.revision));
    let answer = session.try_write(shape, write)?;
    require!(
        answer == Err(CallError::OptimisticLockFailure),
        "`optimistic-lock-failure` from `{method}`, which last saw {seen}",
        "{}",
        answer.shown()
    );
    expect_untouched(session, shape, &current)
}

pub fn stale_update_is_refused(session: &mut Session, shape: &Shape) -> Verdict {
    stale_write_is_refused(session, shape, |session, stale| {
        Ok(Write::update(stale, vec![session.change(shape, stale)?]))
    })
}

pub fn stale_delete_is_refused(session: &mut Session, shape: &Shape) -> Verdict {
    stale_write_is_refused(session, shape, |_, stale| Ok(Write::delete(stale)))
}
