//! An adapter that runs away fails its run by the name of a limit, and harms nothing.

use crate::harness::Project;

#[test]
fn an_adapter_that_loops_sleeps_or_grows_is_stopped_and_the_database_is_intact() {
    let config = |act: &str, limits: &str| {
        format!(
            "[systems.bad]\nadapter = \"bad.wasm\"\nparams.act = [{act}]\nlimits = {{ {limits} }}\n\
             [systems.bad.tables.things]\ndirection = \"pull\"\ndeletes = \"propagate\"\n"
        )
    };
    let project = Project::new(&config("", ""));
    project.write("bad.wasm", esa_builtin::HOSTILE);
    assert_eq!(project.sync(), "pulled.created=3");
    let before = project.rows("SELECT * FROM things");

    for (act, limits, key) in [
        ("\"spin\"", "fuel = 500_000_000", "limits.fuel"),
        ("\"sleep\"", "call_timeout = \"1s\"", "limits.call_timeout"),
        ("\"grow\"", "", "limits.memory"),
    ] {
        project.write("esa.toml", config(act, limits));
        let run = &project.esa("sync --json").exits(1).json()["runs"][0];
        assert_eq!(run["status"], "failed");
        assert!(run["error"].as_str().unwrap().contains(key), "{run}");
        assert_eq!(project.rows("PRAGMA integrity_check"), ["ok"]);
        assert_eq!(project.rows("SELECT * FROM things"), before);
    }
    project.write("esa.toml", config("", ""));
    assert_eq!(project.sync(), "");
}
