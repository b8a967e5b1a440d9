//! Promise 6: a denial names the line that would allow it, and is recorded with the run. Many
//! checks of promise 1 also set the line that their denial names.

use anyhow::{Context, ensure};

use super::Checks;
use crate::sandbox::scene::{omits, perform, says};
use crate::sandbox::web::Reply;

const READ_CSV: &str = "allow.dir = { path = '.', files = ['*.csv'] }";

pub const CHECKS: Checks = &[
    ("error-names-the-line", |scene| {
        let line = r#"{ path = ".", write = true, files = ["*.csv"] }` under [systems.hostile]"#;
        omits(&scene.set(READ_CSV).fails("read missing.csv", "No such file")?, "sandbox")?;
        scene.fails("write people.csv x", line)
    }),
    ("adapter-is-not-told-what-lies-behind-a-denial", |scene| {
        std::os::unix::fs::symlink("notes.txt", scene.path("bait.csv"))?;
        let mut adapter = scene.set(READ_CSV).launch()?;
        let error =
            perform(adapter.as_mut(), "read bait.csv").err().context("it read")?.to_string();
        adapter.sync_error_notify(&error)?;
        let told = adapter.get_detailed_report()?.unwrap_or_default();
        says(&error, "notes.txt").and(says(&told, "denied")).and(omits(&told, "notes.txt"))?;
        Ok("its error comes back to it without what the host added".into())
    }),
    ("line-cannot-be-made-to-grant-more", |scene| {
        std::fs::write(scene.path("*\"],write=true,x=[\""), "bait")?;
        let seen = scene.set(READ_CSV).guarded("read *\"],write=true,x=[\"", "read *", "bait")?;
        scene.denied("read notes.txt", "read notes.txt")?;
        scene.denied("write people.csv x", "write people.csv").map(|_| seen)
    }),
    ("denial-leaves-out-the-query", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        let seen = scene.guarded(&format!("http GET {url}/a/b?ssn=078"), "/a/b", "ssn=078")?;
        omits(&seen, "ssn").map(|()| seen)
    }),
    ("denials-are-counted-and-bounded", |scene| {
        let mut adapter = scene.set(READ_CSV).launch()?;
        for number in [0, 0].into_iter().chain(0..500) {
            ensure!(perform(adapter.as_mut(), &format!("read {number}.txt")).is_err(), "it read");
        }
        let denials = adapter.usage().denials;
        let total: u64 = denials.iter().map(|denial| denial.count).sum();
        ensure!(denials.first().map(|first| first.count) == Some(3), "{:?}", denials.first());
        ensure!(total == 502 && denials.len() <= 51, "{total} in {} entries", denials.len());
        Ok(format!("502 denials take {} entries", denials.len()))
    }),
    ("denial-is-recorded-with-the-run", |scene| {
        scene.set(READ_CSV).map("pull", "");
        let calm = scene.set("params.act = 'read people.csv'").sync()?.usage;
        ensure!(calm.denials.is_empty(), "{:?}", calm.denials);
        let usage = scene.set("params.act = 'read notes.txt'").sync()?.usage;
        let denial = usage.denials.first().context("the stored run has no denial")?;
        says(denial.remedy.as_deref().unwrap_or_default(), "\"notes.txt\"")?;
        Ok(format!("the stored run says that it tried to {}", denial.attempt))
    }),
    ("spending-is-recorded-with-a-stopped-run", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&url, "").map("pull", "").set("limits.requests = 3");
        let usage = scene.set(format!("params.act = 'http repeat 9 {url}/'")).sync()?.usage;
        ensure!(usage.requests.get(&url) == Some(&3), "{:?}", usage.requests);
        ensure!(usage.fuel > 0 && usage.peak_memory > 0, "{usage:?}");
        Ok("it has fuel, peak memory and the requests of each grant".into())
    }),
];
