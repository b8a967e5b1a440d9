//! schemathesis, against the OpenAPI document.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::daemon::{Served, sheet};
use crate::harness::run;

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
    response_schema_conformance";
/// Most of what it makes up names nothing, so these are mixed in.
const SETTINGS: &str = "[dictionaries.systems]\nvalues = [\"data\"]\n\
    [dictionaries.runs]\nvalues = [1, 2]\n[dictionaries.tables]\nvalues = [\"people\"]\n\
    [parameters]\n\"path.system\" = { dictionary = \"systems\", probability = 0.7 }\n\
    \"path.run\" = { dictionary = \"runs\", probability = 0.5 }\n\
    \"path.application\" = { dictionary = \"systems\", probability = 0.5 }\n\
    \"path.object\" = { dictionary = \"tables\", probability = 0.5 }\n";

#[test]
fn schemathesis_finds_no_server_error_and_no_undocumented_answer() {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools/python/bin/schemathesis");
    if !program.exists() {
        let missing = "`.ci/run` installs schemathesis in target/tools/python";
        assert!(std::env::var_os("CI").is_none(), "{missing}");
        // Not `eprintln`, which a passing test would swallow.
        return drop(writeln!(std::io::stderr(), "SKIPPED fuzzing the API: {missing}"));
    }
    let project = sheet("");
    project.write("schemathesis.toml", SETTINGS);
    let served = Served::start(&project);
    served.rests("data");
    project.edit("data/people.csv", "Ann", "theirs");
    project.execute("UPDATE people SET name = 'ours'");
    served.rests("data");

    let examples = std::env::var("ESA_FUZZ_EXAMPLES").unwrap_or("8".into());
    let mut command = Command::new(program);
    command.current_dir(project.path("")).env("NO_PROXY", "127.0.0.1");
    command.args(["run", &format!("http://{}/openapi.json", served.address)]);
    command.args(["--header", &format!("Authorization: Bearer {}", served.token)]);
    command.args(["--checks", CHECKS, "--seed", "7", "--max-examples", &examples]);
    command.args(["--phases", "fuzzing", "--suppress-health-check", "all", "--no-color"]);
    run(command.args(["--request-timeout", "180", "--generation-database", "none"])).exits(0);
}
