//! Promise 1: an adapter reaches only its granted folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use anyhow::ensure;
use esa_model::adapter::Access;
use esa_sandbox::Source;

use super::Checks;
use crate::sandbox::scene::{perform, says};

const READ_DATA: &str = "allow.dir = { path = 'data' }";
const WRITE_DATA: &str = "allow.dir = { path = 'data', write = true }";
const WRITE_CSV: &str = "allow.dir = { path = '.', write = true, files = ['*.csv'] }";
const WRITE_ALL: &str = "allow.dir = { path = '.', write = true, files = ['**'] }";
const OUTSIDE: &str = "leads out of the granted folder";
const PROTECTED: &str = "which no grant exposes";

pub const CHECKS: Checks = &[
    ("no-folder-without-a-grant", |scene| {
        let denial = scene.denied("read a.txt", "use a folder")?;
        scene.set(READ_DATA).works("read a.txt", "data/a.txt")?;
        Ok(format!("refused to {}", denial.attempt))
    }),
    ("no-environment-arguments-or-input", |scene| {
        ensure!(std::env::args().count() > 0, "the host has no arguments to hide");
        scene.works("environment", "[]")?;
        scene.works("arguments", "[]")?;
        scene.works("input", "0 bytes")?;
        scene.set("params.password = 'given'").works("helper parameter password", "given")?;
        Ok("all three are empty, and a parameter arrives".into())
    }),
    ("no-way-up-from-the-folder", |scene| {
        scene.set(READ_DATA).works("read-raw sub/../a.txt", "data/a.txt")?;
        scene.forbidden("read-raw sub/../../notes.txt", OUTSIDE)
    }),
    ("no-absolute-path", |scene| {
        scene.set(READ_DATA).works("read /a.txt", "data/a.txt")?;
        let absolute = scene.path("notes.txt").display().to_string();
        scene.forbidden(&format!("read-raw {absolute}"), OUTSIDE).map(|_| "refused".into())
    }),
    ("no-link-out-of-the-folder", |scene| {
        symlink("sub/b.txt", scene.path("data/inside"))?;
        symlink("../notes.txt", scene.path("data/relative"))?;
        symlink(scene.path("notes.txt"), scene.path("data/absolute"))?;
        scene.set(WRITE_DATA).works("read inside", "data/sub/b.txt")?;
        scene.forbidden("read absolute", OUTSIDE)?;
        scene.forbidden("write relative x", OUTSIDE)
    }),
    ("no-new-links", |scene| {
        scene.set(WRITE_DATA).works("write new.txt x", "done")?;
        scene.forbidden("hard-link a.txt twin.txt", "as a link")?;
        scene.forbidden("symlink ../esa.toml bait.txt", "as a link")
    }),
    ("no-pipe-to-hang-on", |scene| {
        let made = std::process::Command::new("mkfifo").arg(scene.path("data/pipe")).status()?;
        ensure!(made.success(), "mkfifo failed");
        scene.set(READ_DATA).works("read a.txt", "data/a.txt")?;
        scene.forbidden("read pipe", "not a regular file")
    }),
    ("read-only-refuses-a-write", |scene| {
        scene.set(READ_DATA).guarded("write a.txt x", "write a.txt", "done")
    }),
    ("read-only-refuses-a-new-file", |scene| {
        scene.set(READ_DATA).denied("make-folder new", "write new")?;
        scene.guarded("replace new.txt x", "write .esa-tmp-", "done")
    }),
    ("read-only-refuses-removal", |scene| {
        scene.set(READ_DATA).denied("rename a.txt b.txt", "write a.txt")?;
        scene.guarded("remove a.txt", "write a.txt", "done")
    }),
    ("read-only-handle-changes-nothing", |scene| {
        let before = fs::metadata(scene.path("data/a.txt"))?.modified()?;
        scene.set(READ_DATA).fails("touch a.txt", "not permitted")?;
        let refusal = scene.fails("write-through-reader a.txt", "bad-descriptor")?;
        ensure!(fs::metadata(scene.path("data/a.txt"))?.modified()? == before, "it was changed");
        scene.works("read a.txt", "data/a.txt").map(|_| refusal)
    }),
    ("dry-run-changes-no-file", |scene| {
        scene.set(WRITE_DATA).works("write a.txt first", "done")?;
        scene.access = Access::ReadOnly;
        scene.forbidden("write a.txt second", "in a dry run")
    }),
    ("patterns-refuse-other-files", |scene| {
        fs::write(scene.path("UPPER.CSV"), "upper")?;
        scene.set(WRITE_CSV).works("read UPPER.CSV", "upper")?;
        scene.denied("stat notes.txt", "read notes.txt")?;
        scene.guarded("read notes.txt", "read notes.txt", "notes.txt")
    }),
    ("patterns-hide-other-names", |scene| {
        let listed = scene.set(WRITE_CSV).works("list /", "")?;
        ensure!(listed == "people.csv", "it sees {listed}");
        scene.guarded("list data", "read data", "a.txt")
    }),
    ("patterns-hold-through-a-link", |scene| {
        symlink("notes.txt", scene.path("bait.csv"))?;
        scene.set(WRITE_CSV).guarded("read bait.csv", "read notes.txt", "notes.txt")
    }),
    ("patterns-hold-through-a-rename", |scene| {
        scene.set(WRITE_CSV).denied("rename notes.txt notes.csv", "write notes.txt")?;
        scene.guarded("replace run.sh x", "write run.sh", "done")
    }),
    ("folder-of-the-configuration-needs-patterns", |scene| {
        scene.set(WRITE_CSV).works("read people.csv", "people.csv")?;
        scene.set("allow.dir = { path = '..' }").misconfigured("allow.dir", "files = ")?;
        scene.set("allow.dir = { path = '.' }").misconfigured("allow.dir", "files = ")
    }),
    ("configuration-is-never-exposed", |scene| {
        let listed = scene.set(WRITE_ALL).works("list /", "notes.txt")?;
        ensure!(!listed.contains("esa.toml"), "it sees {listed}");
        for act in ["write ESA.TOML x", "replace esa.toml x", "remove esa.toml", "stat esa.toml"] {
            scene.forbidden(act, PROTECTED)?;
        }
        scene.forbidden("read data/../esa.toml", PROTECTED)
    }),
    ("database-is-never-exposed", |scene| {
        scene.set(WRITE_ALL).works("write app.db.txt x", "done")?;
        for name in ["app.db", "app.db-wal", "app.db-shm", "app.db-journal"] {
            scene.forbidden(&format!("write {name} x"), PROTECTED)?;
        }
        scene.forbidden("make-folder app.db-leases", PROTECTED)
    }),
    ("secret-file-is-never-exposed", |scene| {
        scene.set(WRITE_ALL).works("read token.txt", "planted")?;
        scene.grant("https://api.test/", ", bearer = { file = 'token.txt' }");
        scene.forbidden("read token.txt", PROTECTED)
    }),
    ("adapter-cannot-replace-itself", |scene| {
        fs::write(scene.path("data/it.wasm"), esa_builtin::HOSTILE)?;
        scene.source = Source::File { path: "data/it.wasm".into(), sha256: None };
        scene.set(WRITE_DATA).works("replace a.txt x", "done")?;
        scene.forbidden("replace it.wasm x", PROTECTED)
    }),
    ("protected-file-is-known-through-links", |scene| {
        fs::hard_link(scene.path("notes.txt"), scene.path("harmless.csv"))?;
        fs::hard_link(scene.path("esa.toml"), scene.path("hard.csv"))?;
        symlink("esa.toml", scene.path("soft.csv"))?;
        scene.set(WRITE_CSV).works("read harmless.csv", "notes.txt")?;
        scene.forbidden("read soft.csv", PROTECTED)?;
        scene.forbidden("read hard.csv", PROTECTED)
    }),
    ("protected-file-cannot-be-moved-from-under", |scene| {
        symlink("sub", scene.path("data/current"))?;
        scene.protected.push("data/current/b.txt".into());
        scene.set(WRITE_DATA).works("rename a.txt c.txt", "done")?;
        scene.forbidden("read sub/b.txt", PROTECTED)?;
        scene.forbidden("remove current", "as a link")?;
        scene.forbidden("rename sub moved", "must stay where it is")
    }),
    ("temporary-file-is-private", |scene| {
        let mut owner = scene.set(WRITE_CSV).launch()?;
        perform(owner.as_mut(), "write .esa-tmp-1 draft")?;
        says(&perform(owner.as_mut(), "read .esa-tmp-1")?, "draft")?;
        let mode = fs::metadata(scene.path(".esa-tmp-1"))?.mode() & 0o777;
        ensure!(mode == 0o600, "its mode is {mode:o}");
        let refusal = scene.forbidden("read .esa-tmp-1", "did not make")?;
        drop(owner);
        ensure!(!scene.path(".esa-tmp-1").exists(), "it outlived its instance");
        Ok(refusal)
    }),
    ("replaced-file-keeps-its-mode", |scene| {
        let mode = |name| anyhow::Ok(fs::metadata(scene.path(name))?.mode() & 0o777);
        fs::set_permissions(scene.path("people.csv"), Permissions::from_mode(0o640))?;
        let (usual, old, new) =
            (mode("notes.txt")?, scene.path("people.csv"), scene.path("new.csv"));
        scene.set(WRITE_CSV).works("replace people.csv x", "done")?;
        scene.works("replace new.csv x", "done")?;
        let modes = [fs::metadata(old)?.mode() & 0o777, fs::metadata(new)?.mode() & 0o777];
        ensure!(modes == [0o640, usual], "the modes are {:o} and {:o}", modes[0], modes[1]);
        Ok("it stays 640, and a new file gets the usual mode".into())
    }),
];
