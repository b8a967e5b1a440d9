//! The project's chores: `cargo xtask demo`, `test`, `simulate`, `bench`, `soak` and `dist`.

mod bench;
mod demo;
mod dist;
mod soak;
mod stage;
mod tools;

use anyhow::{Result, bail};

use crate::tools::{cargo, run};

const USAGE: &str = "cargo xtask demo       build esa, and show it at work on examples/contacts
cargo xtask test       run every test
cargo xtask simulate   [HISTORIES]   check many more random histories than the tests do
cargo xtask bench      [--records N] [--runs N] [--peers sling,ingestr,dlt,vdirsyncer|none]   time esa beside its peers
                       [--esa PROGRAM]   time this one, and do not build it
                       [--only sqlite|postgres|rest-load|memory]   some rows of that table
                       [--only daemon|console|requests|own-tables|languages|sandbox]   another table, as are these:
                       [--only adapters|rest|github|ldap|carddav|postgres-adapter|xlsx|jsonl]
                       [--only wide[:NAME,…] [--database sqlite|postgres] [--growth] [--keep]]
cargo xtask dist       [--esa PROGRAM]   pack a release into target/dist, and try it
cargo xtask soak       [--minutes 20] [--esa PROGRAM]   check that a busy daemon does not grow";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["demo"] => demo::run(&tools::build_for_tests()?),
        ["test"] => {
            run(cargo()?.args(["test", "--workspace", "--locked", "--no-fail-fast"]))?;
            let esa = tools::build_for_tests()?;
            demo::run(&esa)?;
            dist::test(&esa)
        }
        ["simulate", histories @ ..] if histories.len() <= 1 => {
            let histories = histories.first().unwrap_or(&"100000");
            let test = ["test", "--release", "--locked", "--package", "esa-simulation"];
            run(cargo()?.args(test).args(["--test", "histories"]).env("ESA_SIM_SEEDS", histories))
        }
        ["bench", options @ ..] => bench::run(options),
        ["measure", report, program, arguments @ ..] => bench::measure(report, program, arguments),
        ["dist"] => dist::run(&tools::build_release()?),
        ["dist", "--esa", program] => dist::run(program.as_ref()),
        ["soak", options @ ..] => soak::run(options),
        _ => bail!("usage:\n{USAGE}"),
    }
}
