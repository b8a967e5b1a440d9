//! Promise 3: an adapter sees only the mapped fields of its own mapped tables.

use anyhow::ensure;

use super::Checks;
use crate::sandbox::scene::{SYSTEM, omits, says};

pub const CHECKS: Checks = &[
    ("unmapped-columns-and-tables-stay-unseen", |scene| {
        let told = scene.map("both", ", fields = { name = 'name' }").overheard(SYSTEM)?;
        says(&told, "local-name")?;
        for unseen in ["local-note", "local-salary", "local-entry", "local-key", "people"] {
            omits(&told, unseen)?;
        }
        says(&scene.map("push", "").overheard("other")?, "local-note")?;
        Ok("a column is sent only once it is mapped".into())
    }),
    ("pull-reveals-no-local-value-or-key", |scene| {
        let mut told = scene.map("pull", ", identify = ['name']").overheard(SYSTEM)?;
        scene.database()?.execute("UPDATE people SET note = 'local-edit'", [])?;
        told += &scene.set("params.act = 'helper known-ids things'").overheard(SYSTEM)?;
        says(&told, "1 2 3").and(omits(&told, "local-"))?;
        says(&scene.map("both", ", identify = ['name']").overheard(SYSTEM)?, "local-")?;
        Ok("it learns its own IDs, and local values only when they are pushed".into())
    }),
    ("failure-reveals-nothing-local", |scene| {
        scene.map("pull", ", fields = { name = 'name', local_column = 'note' }");
        let run = scene.sync()?;
        says(&run.error.unwrap_or_default(), "local_column")?;
        let told = run.detailed_report.unwrap_or_default();
        says(&told, "the ").and(omits(&told, "local_column")).and(omits(&told, "people"))?;
        Ok("the administrator is told the column, and the adapter is not".into())
    }),
    ("helper-answers-only-for-mapped-structures", |scene| {
        scene.map("pull", "");
        for call in ["known-ids ?", "detect-deleted ?", "track-deleted ? 1", "notice-changed ? 1"] {
            let act = |structure| format!("params.act = 'helper {}'", call.replace('?', structure));
            says(&scene.set(act("ledger")).overheard(SYSTEM)?, "NotMapped")?;
        }
        omits(
            &scene.set("params.act = 'helper known-ids things'").overheard(SYSTEM)?,
            "NotMapped",
        )?;
        Ok("four calls answer `not-mapped`".into())
    }),
    ("cross-references-reveal-no-key-of-a-pulled-table", |scene| {
        scene.map("pull", "").overheard(SYSTEM)?;
        let told = scene.set("params.act = 'helper canonical-key people 1'").overheard(SYSTEM)?;
        let key = scene.query("SELECT code FROM people WHERE name = 'thing 1'")?;
        says(&told, "NotMapped").and(omits(&told, &key))?;
        says(&scene.map("both", "").overheard(SYSTEM)?, &key)?;
        Ok("it learns a row's key only once the table is pushed from".into())
    }),
    ("other-systems-ids-stay-unseen", |scene| {
        scene
            .map("pull", "")
            .set("params.act = ['spin 1', 'spin 1', 'spin 1']")
            .overheard("other")?;
        scene.set("params.act = 'helper known-ids things'");
        says(&scene.overheard("other")?, "act-2")?;
        scene.overheard(SYSTEM)?;
        let told = scene.overheard(SYSTEM)?;
        says(&told, "act-0").and(omits(&told, "act-2"))?;
        Ok("two systems on one table each know their own".into())
    }),
    ("other-systems-state-stays-unseen", |scene| {
        scene.map("pull", "").set("params.act = 'helper set-state key 77'").overheard("other")?;
        says(&scene.set("params.act = 'helper get-state key'").overheard("other")?, "Some(77)")?;
        omits(&scene.overheard(SYSTEM)?, "Some(77)")?;
        Ok("a value is there for the system that saved it, and for no other".into())
    }),
    ("unmapped-column-cannot-be-written", |scene| {
        scene.map("pull", "").set("params.lie = 'unmapped-column'").overheard(SYSTEM)?;
        let pulled = scene.query("SELECT group_concat(name) FROM people")?;
        ensure!(pulled.contains("thing 3"), "the mapped column holds {pulled}");
        Ok("a field named after it is ignored".into())
    }),
    ("helper-checks-the-ids-that-it-is-given", |scene| {
        let act = |length| format!("params.act = 'helper notice-id-of-length things {length}'");
        omits(&scene.map("pull", "").set(act(1)).overheard(SYSTEM)?, "failed")?;
        says(&scene.set(act(0)).overheard(SYSTEM)?, "empty ID")?;
        says(&scene.set(act(1 << 20)).overheard(SYSTEM)?, "longer than 64 KiB")?;
        Ok("an empty ID and a long one are refused".into())
    }),
    ("helper-state-has-a-quota", |scene| {
        scene.map("pull", "").set("params.act = 'helper set-state key 1000'");
        omits(&scene.overheard(SYSTEM)?, "Quota")?;
        let told = scene.set("params.act = 'helper set-state key 2000000'").overheard(SYSTEM)?;
        says(&told, "QuotaExceeded").map(|()| "2 MB are refused".into())
    }),
];
