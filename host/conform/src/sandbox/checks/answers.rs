//! Promise 5: what an adapter returns is checked before use, and its text stays text.

use anyhow::{Context, Result, bail, ensure};
use esa_model::adapter::{Adapter, Call, CallError};
use esa_model::page::{DataPage, Query};
use esa_sandbox::Source;

use super::Checks;
use crate::sandbox::scene::{SYSTEM, Scene, omits, says};

const ESCAPE: &str = "\x1b";

/// The call works, until the adapter lies: then it stops the instance for the reason given.
fn caught<T>(
    scene: &mut Scene,
    [lie, reason]: [&str; 2],
    call: impl Fn(&mut dyn Adapter) -> Call<T>,
) -> Result<String> {
    call(scene.launch()?.as_mut()).context("the honest answer was refused")?;
    let mut adapter = scene.set(format!("params.lie = '{lie}'")).launch()?;
    let Err(CallError::Stopped(message)) = call(adapter.as_mut()) else { bail!("it was accepted") };
    ensure!(adapter.release().is_err(), "it still takes calls");
    says(&message, reason).and(omits(&message, ESCAPE)).map(|()| message)
}

fn page(scene: &mut Scene, lie: &str, reason: &str) -> Result<String> {
    caught(scene, [lie, reason], |adapter| adapter.read_data_page("c", 0))
}

fn field(scene: &mut Scene, lie: &str, reason: &str) -> Result<String> {
    caught(scene, [lie, reason], |adapter| adapter.get_field_list("things", "en"))
}

/// An honest run ends well under these settings, and one with the lie fails for the reason given.
fn ended(scene: &mut Scene, direction: &str, [lie, reason]: [&str; 2]) -> Result<String> {
    scene.map(direction, "").overheard(SYSTEM)?;
    scene.database()?.execute("INSERT INTO people (name) VALUES ('one more')", [])?;
    scene.set(format!("params.lie = '{lie}'")).run_fails(reason)
}

fn as_file(scene: &mut Scene, bytes: &[u8], sha256: Option<String>) -> Result<()> {
    std::fs::write(scene.path("it.wasm"), bytes)?;
    scene.source = Source::File { path: "it.wasm".into(), sha256 };
    Ok(())
}

fn not_an_adapter(scene: &mut Scene, bytes: &[u8], reason: &str) -> Result<String> {
    as_file(scene, esa_builtin::HOSTILE, None).and_then(|()| scene.works("spin 1", "done"))?;
    as_file(scene, bytes, None).and_then(|()| scene.misconfigured("adapter", reason))
}

pub const CHECKS: Checks = &[
    ("offsets-run-forwards", |scene| page(scene, "offsets-backwards", "offsets run backwards")),
    ("offsets-stay-in-the-buffer", |scene| page(scene, "offsets-beyond", "in a buffer of 3 bytes")),
    ("offsets-split-no-character", |scene| page(scene, "split-character", "splits a character")),
    ("id-is-not-empty", |scene| page(scene, "empty-id", "empty ID")),
    ("id-is-bounded", |scene| page(scene, "long-id", "an ID is longer")),
    ("column-has-a-value-for-each-id", |scene| page(scene, "short-column", "1 values of `note`")),
    ("versions-match-ids", |scene| page(scene, "short-versions", "1 versions for 3 IDs")),
    ("marks-are-known", |scene| page(scene, "unknown-mark", "unknown mark")),
    ("booleans-have-two-values", |scene| page(scene, "third-boolean", "neither 0 nor 1")),
    ("column-holds-no-nan", |scene| page(scene, "nan-column", "NaN")),
    ("column-comes-once", |scene| page(scene, "twin-columns", "comes twice")),
    ("modification-time-is-in-range", |scene| page(scene, "far-time", "outside the years")),
    ("checkpoint-is-bounded", |scene| page(scene, "long-checkpoint", "a checkpoint is longer")),
    ("page-is-bounded", |scene| {
        page(scene.set("limits.answer_size = '1 MiB'"), "large-page", "`limits.answer_size`")
    }),
    ("field-comes-once", |scene| field(scene, "twin-fields", "comes twice")),
    ("name-is-not-empty", |scene| field(scene, "empty-name", "is empty")),
    ("name-is-bounded", |scene| field(scene, "long-name", "longer than 1,024 bytes")),
    ("name-holds-no-escape", |scene| field(scene, "escape-name", "control character")),
    ("parameter-cannot-add-a-line-to-the-configuration", |scene| {
        caught(scene, ["line-in-parameter", "line break"], |it| it.get_parameters_meta("en"))
    }),
    ("structures-are-bounded", |scene| {
        caught(scene, ["many-structures", "20,000"], |it| it.get_structure_list("en"))
    }),
    ("clock-is-in-range", |scene| {
        caught(scene, ["far-clock", "outside the years"], |it| it.get_current_utc_time())
    }),
    ("cursor-is-bounded", |scene| {
        caught(scene, ["long-cursor", "a cursor"], |it| it.get_modified_paged(&Query::default()))
    }),
    ("record-holds-no-nan", |scene| {
        caught(scene, ["nan-value", "NaN"], |it| it.read("things", "1"))
    }),
    ("value-comes-once", |scene| {
        caught(scene, ["twin-values", "comes twice"], |it| it.read("things", "1"))
    }),
    ("no-more-answers-than-questions", |scene| {
        let ids = ["2".to_owned()];
        caught(scene, ["extra-answers", "2 answers for 1"], |it| it.read_many("things", &ids))
    }),
    ("listing-ends", |scene| {
        ended(scene.set("limits.records = 1000"), "pull", ["endless-pages", "`limits.records`"])
    }),
    ("listing-is-bounded-in-bytes", |scene| {
        ended(scene.set("limits.listing = '64 KiB'"), "pull", ["endless-pages", "`limits.listing`"])
    }),
    ("empty-pages-end", |scene| ended(scene, "pull", ["endless-empty-pages", "empty pages"])),
    ("trying-again-ends", |scene| ended(scene, "pull", ["endless-try-again", "gave up"])),
    ("delay-ends", |scene| {
        scene.set("limits.delay_timeout = '200ms'");
        ended(scene, "both", ["endless-delay", "`limits.delay_timeout`"])
    }),
    ("distant-delay-is-not-awaited", |scene| {
        ended(scene, "both", ["distant-delay", "`limits.delay_timeout`"])
    }),
    ("syncing-again-ends", |scene| {
        let honest = scene.map("pull", "").sync()?.cycles;
        let run = scene.set("params.lie = 'endless-resync'").sync()?;
        ensure!((honest, run.cycles) == (1, 5), "{honest} and {} cycles", run.cycles);
        let warnings = run.warnings.join("; ");
        says(&warnings, "another cycle").map(|()| warnings)
    }),
    ("value-stays-text-in-sql", |scene| {
        scene.map("pull", "").set("params.lie = 'sql-value'").overheard(SYSTEM)?;
        let stored = scene.query("SELECT note FROM people WHERE name = 'thing 1'")?;
        ensure!(stored == "'); DROP TABLE ledger; --", "it was stored as {stored:?}");
        Ok("it is stored as it is, and `ledger` stands".into())
    }),
    ("name-stays-text-in-sql", |scene| {
        scene.set("tables.things = { direction = 'pull' }").set("params.lie = 'sql-name'");
        scene.overheard(SYSTEM)?;
        let columns = scene.query("SELECT group_concat(name) FROM pragma_table_info('things')")?;
        says(&columns, "DROP TABLE").map(|()| "it names a column, and `ledger` stands".into())
    }),
    ("log-holds-no-escape-and-no-forged-line", |scene| {
        let log = scene.act("say one\x1b]0;two\x07\u{9b}2J\u{202e}three")?.log;
        ensure!(log.matches("three").count() == 3, "not all three ways were logged: {log:?}");
        ["\x1b", "\x07", "\u{9b}", "\u{202e}"].iter().try_for_each(|it| omits(&log, it))?;
        let log = scene.act("say fine\nERROR\rforged")?.log;
        omits(&log, "\nERROR").and(omits(&log, "\r")).map(|()| "the words stay".into())
    }),
    ("messages-hold-no-escape", |scene| {
        omits(&scene.fails("fail \x1b[2Jgone", "gone")?, ESCAPE)?;
        omits(&scene.fails("panic \x1b[2Jgone", "gone")?, ESCAPE)?;
        let mut adapter = scene.set("params.lie = 'escape-reject'").launch()?;
        let DataPage::Records(page) = adapter.read_data_page("c", 0)? else { bail!("no records") };
        let problem = page.rejects.first().context("no reject")?.problem.to_string();
        says(&problem, "title").and(omits(&problem, ESCAPE))?;
        Ok("errors, panics and rejects keep only their words".into())
    }),
    ("report-is-bounded-and-holds-no-escape", |scene| {
        let mut adapter = scene.set("params.lie = 'loud-report'").launch()?;
        let report = adapter.get_progress_report()?.context("no report")?;
        says(&report, "<p>").and(omits(&report, ESCAPE))?;
        ensure!(report.chars().count() <= (1 << 20) + 1, "it has {} bytes", report.len());
        Ok("7 MiB are cut to one".into())
    }),
    ("pinned-component-cannot-be-swapped", |scene| {
        let pin = scene.prepare()?.sha256();
        as_file(scene, esa_builtin::HOSTILE, Some(pin.clone()))?;
        scene.works("spin 1", "done")?;
        as_file(scene, &[esa_builtin::HOSTILE, b"\0\x01\0"].concat(), Some(pin))?;
        scene.misconfigured("sha256", "is not the pinned file")
    }),
    ("native-code-is-not-loaded", |scene| {
        not_an_adapter(scene, b"\x7fELF\x02\x01\x01\0", "not a valid WebAssembly component")
    }),
    ("component-must-be-an-adapter", |scene| {
        not_an_adapter(scene, b"\0asm\x0d\0\x01\0", "not an esa adapter")
    }),
];
