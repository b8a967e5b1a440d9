//! Installs a package into a temporary root, and uses it there as a newcomer would.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;

use super::tree::write;
use crate::tools;

pub fn tarball(package: &Path) -> Result<()> {
    let root = tempfile::tempdir()?;
    let prefix = root.path().join("usr/local");
    fs::create_dir_all(&prefix)?;
    let mut tar = Command::new("tar");
    tools::run(tar.arg("-xzf").arg(package).arg("--strip-components=1").arg("-C").arg(&prefix))?;
    use_it(root.path(), &prefix)
}

pub fn debian(package: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write(&root.join("var/lib/dpkg/status"), "")?;
    fs::create_dir(root.join("etc"))?;
    // That root has no other package, and no shell to run the scripts in.
    let dpkg = |action: &str, subject: &Path| {
        let mut dpkg = Command::new("dpkg");
        dpkg.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").arg(format!("--root={}", root.display()));
        dpkg.args(["--log=/dev/null", "--force-depends,not-root,script-chrootless", action]);
        tools::output(dpkg.arg(subject))
    };
    dpkg("--install", package)?;
    use_it(root, &root.join("usr"))?;
    dpkg("--purge", "esa".as_ref())?;
    ensure!(!root.join("usr").exists(), "removing it leaves files in /usr");
    Ok(())
}

fn use_it(root: &Path, prefix: &Path) -> Result<()> {
    // The program is found as systemd would find it.
    let unit = fs::read_to_string(prefix.join("lib/systemd/system/esa.service"))?;
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/"));
    let program =
        root.join(start.and_then(|line| line.strip_suffix(" serve")).context("no start")?);
    let home = root.join("home");
    let esa = |arguments: &str| {
        let mut esa = Command::new(&program);
        tools::output(
            esa.args(arguments.split(' ')).current_dir(&home).env_clear().env("HOME", &home),
        )
    };

    let file = home.join("people.csv");
    write(&file, "id,city\n1,Lisbon\n2,Osaka\n")?;
    esa("init csv")?;
    esa("sync")?;
    let edit = "UPDATE people SET city = 'Kyoto' WHERE id = 2 AND city = 'Osaka'";
    Connection::open(home.join("esa.db"))?.execute(edit, [])?;
    esa("sync")?;
    let found = fs::read_to_string(file)?;
    ensure!(
        found == "id,city\n1,Lisbon\n2,Kyoto\n",
        "after a pull and a push, the file is {found}"
    );

    let share = prefix.join("share");
    let mut bash = Command::new("bash");
    let script = r#". "$0"; COMP_WORDS=(esa syn) COMP_CWORD=1; _esa esa syn esa; echo $COMPREPLY"#;
    let word = tools::output(
        bash.args(["-c", script]).arg(share.join("bash-completion/completions/esa")),
    )?;
    ensure!(word == "sync\n", "bash completes `esa syn` as {word}");
    let has_page = |name| share.join("man/man1").join(name).exists();
    ensure!(
        has_page("esa-serve.1") || has_page("esa-serve.1.gz"),
        "the unit's man page is missing"
    );
    let notices = ["THIRD-PARTY-NOTICES", "THIRD-PARTY-NOTICES.gz"];
    ensure!(notices.iter().any(|name| share.join("doc/esa").join(name).exists()), "no notices");
    let schema = fs::read_to_string(share.join("esa/esa.schema.json"))?;
    ensure!(schema == esa("schema")?, "the schema is not the program's");
    Ok(())
}
