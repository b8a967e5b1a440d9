//! Reloading the configuration.

use super::{BOTH, Served, TWO, sheet, until};
use crate::harness::csv_system;

#[test]
fn a_wrong_configuration_is_refused_and_a_right_one_taken_up() {
    let project = sheet("");
    let (served, right) = (Served::start(&project), project.read("esa.toml"));
    served.rests("data");
    for (wrong, words) in [
        (format!("{right}\nevry = 1"), "unknown key `evry`"),
        (right.replace("\"csv\"", "\"cvs\""), "`cvs`"),
        (right.replace("adapter", "params.delimeter = \";\"\nadapter"), "delimeter"),
        (right.replace("adapter", "cron = \"often\"\nadapter"), "cron pattern"),
        (format!("database = \"other.db\"\n{right}"), "restart"),
    ] {
        project.write("esa.toml", wrong);
        let error = served.expect(409, "POST /reload", "")["error"].take();
        assert!(error.as_str().unwrap().contains(words), "{error}");
        assert_eq!(served.get("/systems")["config_error"], error);
    }
    project.execute("UPDATE people SET name = 'Al' WHERE id = '1'");
    until("the old one pushes", || project.read("data/people.csv").contains("Al"));

    let more = csv_system("more", BOTH).replace("tables.people", "tables.others");
    project.write("more/people.csv", TWO);
    project.write("esa.toml", more + "structure = \"people\"");
    until("the file is noticed", || served.get("/systems")["systems"][0]["system"] == "more");
    assert!(served.get("/systems")["config_error"].is_null());
    served.rests("more");
    assert_eq!(project.rows("SELECT count(*) FROM others"), ["2"]);
    served.expect(404, "GET /systems/data", "");
}

#[test]
fn a_hangup_reloads_and_a_termination_ends_well() {
    let project = sheet("on_commit = false");
    let mut served = Served::start(&project);
    assert_eq!(served.send("GET /readyz", &[], "").unwrap().status, 200);
    served.signal("HUP").unwrap();
    until("it has reloaded", || served.log().contains("reloaded"));
    served.signal("TERM").unwrap();
    assert!(served.daemon.wait().unwrap().success());
}
