//! What only PostgreSQL has to get right, since the application writes while a run does.

use esa_model::adapter::Access;
use esa_model::change::Outcome;
use esa_model::state::MappingState;
use esa_servers::Client;

use crate::rig::{Rig, apply, insert, keys, queued, rename};

fn pooled() -> Option<(Rig, Client)> {
    let rig = Rig::postgres(|database| &database.pooled_url)?;
    let Rig::Postgres(database, _) = &rig else { return None };
    let application = database.connect().unwrap();
    Some((rig, application))
}

#[test]
fn an_entry_that_commits_after_a_later_one_is_not_drained() {
    let Some((rig, slow)) = pooled() else { return };
    let (_lease, mapped) = rig.synced(2);
    rig.execute("INSERT INTO people VALUES (10, 'before')");
    slow.run("BEGIN; INSERT INTO people VALUES (11, 'late'); DELETE FROM people WHERE pk = 1")
        .unwrap();
    rig.execute("INSERT INTO people VALUES (12, 'after'); DELETE FROM people WHERE pk = 2");
    let read: Vec<_> =
        mapped.queued(0, 10).unwrap().iter().map(|entry| entry.seq..=entry.seq).collect();
    slow.run("COMMIT").unwrap();
    mapped.commit(&MappingState::default(), &read).unwrap();
    assert_eq!(queued(&*mapped), ["link 1", "row 11"]);
}

#[test]
fn a_row_that_the_application_has_locked_is_stale_and_holds_up_no_other() {
    let Some((rig, application)) = pooled() else { return };
    let (_lease, mapped) = rig.synced(2);
    let changes = [rename(&*mapped, 1, "a"), rename(&*mapped, 2, "b")];
    application.run("BEGIN; UPDATE people SET name = 'theirs' WHERE pk = 2").unwrap();
    assert_eq!(apply(&*mapped, &changes), [Outcome::Applied(1), Outcome::Stale]);
}

#[test]
fn a_run_gives_way_where_it_would_deadlock_with_the_application() {
    let Some((rig, application)) = pooled() else { return };
    let (_lease, mapped) = rig.synced(1);
    // The run holds row 1 and waits for the name; the application holds the name and waits for row 1.
    let changes = [rename(&*mapped, 1, "ours"), insert(2, "taken")];
    application.run("BEGIN; INSERT INTO people VALUES (3, 'taken')").unwrap();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| apply(&*mapped, &changes));
        while application.run("SELECT FROM pg_locks WHERE NOT granted AND transactionid = xid(pg_current_xact_id())").unwrap().is_empty() {}
        application.run("UPDATE people SET name = 'theirs' WHERE pk = 1; COMMIT").unwrap();
        assert!(matches!(run.join().unwrap()[..], [Outcome::Stale, Outcome::Refused(_)]));
    });
}

#[test]
fn a_serializable_transaction_deletes_a_row_whose_link_was_written_meanwhile() {
    let Some((rig, application)) = pooled() else { return };
    let (_lease, mapped) = rig.synced(1);
    application.run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM people").unwrap();
    let change = esa_model::change::Change { row: Default::default(), ..rename(&*mapped, 1, "") };
    assert_eq!(apply(&*mapped, &[change]), [Outcome::Applied(1)]);
    application.run("DELETE FROM people; COMMIT").unwrap();
    assert_eq!(keys(&*mapped, 1), "-");
}

#[test]
fn links_follow_rows_that_trade_keys_in_one_large_statement() {
    let Some((rig, application)) = pooled() else { return };
    let (_lease, mapped) = rig.synced(3000);
    // With so little memory, the transition tables go to disk.
    let reverse = "ALTER TABLE people DROP CONSTRAINT people_pkey, ADD PRIMARY KEY (pk) DEFERRABLE;
                   SET work_mem = '64kB'; UPDATE people SET pk = 3001 - pk";
    application.run(reverse).unwrap();
    let reversed = (1..=3000).rev().map(|pk| pk.to_string()).collect::<Vec<_>>().join(" ");
    assert_eq!(keys(&*mapped, 3000), reversed);
    mapped.queued(0, 1).unwrap();
    assert_eq!(keys(&*mapped, 3000), reversed);
}

#[test]
fn a_lease_is_renewed_and_one_from_another_machine_counts_until_it_expires() {
    let Some((rig, application)) = pooled() else { return };
    let (_lease, mapped) = rig.synced(1);
    let expires = || application.run("SELECT expires FROM esa_leases").unwrap();
    let (first, started) = (expires(), std::time::Instant::now());
    while expires() == first {
        assert!(started.elapsed().as_secs() < 25);
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    application.run("UPDATE esa_leases SET holder = gen_random_uuid(), fence = fence + 1").unwrap();
    let waited = std::cell::Cell::new(false);
    let expire = || waited.set(application.run("UPDATE esa_leases SET expires = now()").is_ok());
    rig.store(Access::AsGranted).lease("crm", &expire).unwrap();
    assert!(waited.get() && mapped.apply(1, &[&insert(2, "two")]).is_err());
}
