//! What the pages show of runs, records and requests. These tests also run on PostgreSQL.

use std::sync::{Mutex, mpsc};

use anyhow::Result;
use esa_servers::web::{Reply, Web};
use esa_servers::{Response, Session, until};

use crate::daemon::{BOTH, Served, TWO, sheet};
use crate::harness::{Project, csv_system};

#[track_caller]
fn has(page: Result<Response>, words: &str) -> Response {
    let page = page.unwrap();
    assert!(page.text().contains(words), "no {words:?} in: {}", page.text());
    page
}

/// Where the link with this label leads, below `/console`.
fn behind(page: &Response, label: &str) -> Option<String> {
    let (before, _) = page.body.split_once(&format!("\">{label}</a>"))?;
    Some(before.rsplit_once("href=\"/console")?.1.split('#').next()?.replace("&amp;", "&"))
}

/// The value of the first field of this name.
fn field(page: &Response, name: &str) -> String {
    page.between(&format!("name=\"{name}\" value=\""), "\"").unwrap()
}

fn quiet(config: &str) -> Project {
    Project::new(&config.replace("adapter =", "on_commit = false\nadapter ="))
}

#[test]
fn a_record_is_found_by_any_key_with_its_links_latches_and_history() -> Result<()> {
    let mapping =
        format!("{BOTH}\nidentify = [\"mail\"]\nfields = {{ mail = \"mail\", name = \"name\" }}");
    let project = quiet(&(csv_system("a", &mapping) + &csv_system("b", &mapping)));
    project.execute("CREATE TABLE people (no INTEGER PRIMARY KEY, mail text, name text, own text DEFAULT 'private')");
    project.write("a/people.csv", "id,mail,name\nA7,ann@x,Ann\nA8,bob@x,Bob\n");
    project.write("b/people.csv", "id,mail,name\nB 1/&,ann@x,Ann\nB2,bob@x,Bob\n");
    project.sync_with("a");
    project.sync();
    for (old, new) in [(",Ann", ",Anna"), (",Anna", ",Annie")] {
        project.edit("a/people.csv", old, new);
        project.sync();
    }
    let served = Served::start(&project);
    served.post("/xrefs/shop/people", r#"{"id": "S-1", "key": "1"}"#);
    served.expect(200, "PUT /latches/b/people?key=1", "");
    let session = Session::start(&served, &served.token)?;
    for key in ["1", "A7", "B+1%2F%26", "S-1", "+A7+"] {
        let page =
            has(session.get(&format!("/records?q={key}")), "no 1 mail ann@x name Annie Links");
        has(Ok(page), "a A7 Linked open b B 1/&amp; Linked Closed shop S-1 Cross-reference open");
    }
    let history = session.get("/record?table=people&key=1")?.text();
    let mut rest = history.as_str();
    for change in [
        "b Pushed record updated name Anna → Annie",
        "a Pulled row updated name Anna → Annie",
        "b Pushed record updated name Ann → Anna",
        "a Pulled row updated name Ann → Anna",
        "a Pulled row created mail ann@x name Ann",
    ] {
        rest = rest.split_once(change).unwrap_or_else(|| panic!("no {change:?} in {history}")).1;
    }
    assert!(!history.contains("Bob") && !history.contains("private"));
    has(session.get("/records?q=01"), "Nothing found");
    assert_eq!(session.get("/record?table=esa_api_tokens&key=first")?.status, 404);

    // The row has had another value since, so this one is known only from a later run.
    let run =
        &project.rows("SELECT id FROM esa_runs WHERE system = 'a' AND written = 1 ORDER BY id")[0];
    has(session.get(&format!("/runs/{run}")), "Row 1 ID A7 Pulled row updated name Ann → Anna");
    Ok(())
}

#[test]
fn long_runs_and_histories_are_paged_without_gaps() -> Result<()> {
    let people: String = (1..=60).map(|id| format!("r{id},Name {id}\n")).collect();
    let project = quiet(&csv_system("data", BOTH));
    project.write("data/people.csv", format!("id,name\n{people}"));
    project.sync();
    project.edit("data/people.csv", "r2,Name 2\n", "");
    project.edit("data/people.csv", "Name 1\n", "Other\n");
    project.sync();
    project.execute(
        "INSERT INTO esa_history (run, mapping, low, high, marks, reversals)
         WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 69)
         SELECT 3, mapping, low, high, marks, reversals FROM esa_history, n WHERE run = 2",
    );
    let served = Served::start(&project);
    let session = Session::start(&served, &served.token)?;
    let count = |start: &str, next: &str, words: &str| {
        let (mut target, mut counts) = (Some(start.to_owned()), Vec::new());
        while let Some(page) = target.map(|target| session.get(&target).unwrap()) {
            counts.push(page.text().matches(words).count());
            target = behind(&page, next);
        }
        counts
    };
    assert_eq!(count("/runs/1", "More changes", "row created"), [25, 25, 10]);
    let history = count("/record?table=people&key=1", "Look further back", "Name 1 → Other");
    assert!(history.len() > 1 && history.iter().sum::<usize>() == 70, "{history:?}");
    assert_eq!(count("/record?table=people&key=3", "Look further back", "Pulled"), [1]);
    has(session.get("/runs/2"), "ID r2 Pulled row deleted _id 2 id r2 name Name 2");
    Ok(())
}

#[test]
fn a_decision_applies_only_to_what_the_page_showed() -> Result<()> {
    let project =
        quiet(&csv_system("data", &format!("{BOTH}\nfields = {{ a = \"b\", b = \"a\" }}")));
    project.write("data/people.csv", "id,a,b\n1,a,b\n2,a,b\n");
    project.sync();
    project.execute("UPDATE people SET a = 'local a', b = 'local b'");
    project.write("data/people.csv", "id,a,b\n1,remote b,remote a\n2,a,b2\n");
    assert!(project.sync().contains("conflicts=2"));
    let served = Served::start(&project);
    let session = Session::start(&served, &served.token)?;
    let before = session.get("/conflicts")?;
    let target = format!("/conflicts/{}", before.between("action=\"/console/conflicts/", "\"")?);
    project.execute("UPDATE people SET a = 'later' WHERE _id = 1");
    project.sync();
    let choose = |page: &Response| {
        let seen = field(page, "seen");
        session.post(&target, &[("seen", &seen), ("keep.0", "local"), ("keep.1", "remote")])
    };
    let bulk = |page: &Response, which, name| {
        let seen = field(page, name);
        session.post("/conflicts", &[("decision", "remote"), ("which", which), (name, &seen)])
    };
    has(choose(&before), "changed meanwhile");
    has(bulk(&before, "selected", "entry"), "changed meanwhile");
    has(bulk(&before, "all", "all"), "changed meanwhile");
    has(session.post("/conflicts", &[("decision", "local"), ("which", "all")]), "look again");
    has(session.post("/conflicts", &[("decision", "local")]), "nothing is selected");
    let after = has(choose(&session.get("/conflicts")?), "1 conflict decided");
    has(bulk(&after, "all", "all"), "No conflicts");
    let rows = || project.rows("SELECT a, b FROM people ORDER BY _id");
    until("they are applied", || Ok(rows() == ["later|remote b", "b2|local b"]))
}

#[test]
fn approving_all_is_refused_if_as_many_others_wait_by_now() -> Result<()> {
    let project = quiet(&csv_system("data", &format!("{BOTH}\nmax_deletes = 0")));
    let hold = |people: &str| {
        project.write("data/people.csv", format!("id,name\n{people}3,Cy\n"));
        project.sync()
    };
    hold("1,Ann\n2,Bob\n");
    assert_eq!(hold("2,Bob\n"), "held_deletes=1");
    let served = Served::start(&project);
    let session = Session::start(&served, &served.token)?;
    let approve = |page: &Response| {
        let all = field(page, "all");
        session.post("/deletes", &[("decision", "approve"), ("which", "all"), ("all", &all)])
    };
    let before = session.get("/deletes")?;
    assert_eq!(hold("1,Ann\n"), "held_deletes=1");
    has(approve(&before), "changed meanwhile");
    has(approve(&session.get("/deletes")?), "1 deletion approved");
    until("it is deleted", || Ok(project.rows("SELECT id FROM people ORDER BY id") == ["1", "3"]))
}

#[test]
fn lists_of_runs_do_not_read_the_adapters_reports() -> Result<()> {
    let project = quiet(
        "[systems.crm]\nadapter = \"sample\"\nallow.dir = { path = \"data\", write = true }\n\
         tables.contacts.direction = \"pull\"\n",
    );
    project.write("data/contacts.json", r#"[{"id": 1, "full_name": "Ann", "email": "ann@x"}]"#);
    assert_eq!(project.sync(), "pulled.created=1");
    assert!(!project.rows("SELECT report FROM esa_runs")[0].contains("_report"));
    let served = Served::start(&project);
    let session = Session::start(&served, &served.token)?;
    assert!(served.get("/runs/1")["detailed_report"].is_string());
    project.execute("UPDATE esa_runs SET whole = 'unreadable'");
    for target in ["", "/runs", "/systems/crm"] {
        has(session.get(target), "Run 1");
    }
    Ok(())
}

#[test]
fn a_conflict_has_all_of_a_value_that_is_cut() -> Result<()> {
    let (project, filler) = (sheet("on_commit = false"), "and so on ".repeat(100));
    project.sync();
    project.execute(&format!("UPDATE people SET name = 'one {filler}pay 10' WHERE id = '1'"));
    project.execute("UPDATE people SET name = 'Rob' WHERE id = '2'");
    project.write("data/people.csv", format!("id,name\n1,two {filler}pay <99>\n2,Bobby\n"));
    assert_eq!(project.sync(), "conflicts=2");
    let served = Served::start(&project);
    let session = Session::start(&served, &served.token)?;
    let page = has(session.get("/conflicts"), &format!("The whole value one {filler}pay 10"));
    assert_eq!(page.body.matches("<details").count(), 2);
    has(Ok(page), &format!("The whole value two {filler}pay &lt;99&gt;"));
    Ok(())
}

#[test]
fn a_failed_record_shows_its_cause_and_is_retried() -> Result<()> {
    let project = sheet("on_commit = false");
    project.edit("esa.toml", BOTH, &format!("{BOTH}\ntypes.name = \"int\""));
    project.write("data/people.csv", "id,name\n1,5\n2,many\n");
    project.sync();
    let served = Served::start(&project);
    let session = Session::start(&served, &served.token)?;
    has(session.get(""), "1 failed record in data");
    has(session.get("/record?table=people&system=data&id=2"), "Failed");
    let entry = field(&has(session.get("/failures"), "many"), "entry");
    project.edit("data/people.csv", "many", "7");
    has(
        session.post(&format!("/failures?entry={entry}"), &[("decision", "retry")]),
        "1 record to be tried again",
    );
    until("it is pulled", || Ok(project.rows("SELECT name FROM people ORDER BY id") == ["5", "7"]))
}

#[test]
fn a_run_shows_its_progress_and_can_be_cancelled() -> Result<()> {
    let (release, gate) = mpsc::channel::<()>();
    let gate = Mutex::new((gate, 0));
    let web = Web::start(move |_| {
        let (gate, calls) = &mut *gate.lock().unwrap();
        let _ = gate.recv();
        *calls += 1;
        Reply::new(200, format!("[{{\"id\": {calls}}}]"))
    })?;
    let url = web.url();
    let project = Project::new(&format!(
        "[systems.api]\nadapter = \"rest\"\nallow.http = [{{ url = \"{url}/in\" }}]\n\
         params = {{ base_url = \"{url}\", structures.t = {{ path = \"/in\", fields.id = \"int\" }} }}\n\
         tables.t.direction = \"pull\"\n"
    ));
    let served = Served::start(&project);
    let session = Session::start(&served, &served.token)?;
    has(session.post("/systems/api/pause", &[]), "api Paused");
    has(session.post("/systems/api/sync", &[]), "asked for");
    until("it is under way", || Ok(session.get("/runs/1")?.text().contains("ing t started")))?;
    assert!(session.get("/runs/1")?.body.contains("data-live"));
    has(session.post("/systems/api/cancel", &[]), "told to stop");
    drop(release);
    until("it has stopped", || Ok(served.system("api")["running"].is_null()))?;
    assert!(served.log().contains("cancelling a run"));
    assert!(!has(session.get("/runs/1"), "Peak memory").body.contains("data-live"));
    has(session.post("/systems/api/resume", &[]), "Resumed");
    has(session.post("/systems/api/dry-run", &[]), "pull create id");

    project.edit("esa.toml", "path = \"/in\"", "path = \"/out\"");
    served.post("/reload", "");
    served.post("/systems/api/runs?wait=true", "");
    has(session.get("/systems/api"), "Confirm the change");
    session.post("/systems/api/confirm", &[])?;
    until("it has failed", || Ok(session.get("/runs/3")?.text().contains("Run 3 Failed")))?;
    has(
        session.get("/runs/3"),
        &format!("Denied by the sandbox It tried to Times What would allow it send GET {url}/out"),
    );
    has(session.get(""), "api is failing");
    Ok(())
}

#[test]
fn a_request_shows_its_lines_and_is_reprocessed() -> Result<()> {
    let project = Project::new(
        "[processes.in]\nformat = \"csv\"\nbatch_size = 1\n\
         tables.people = { direction = \"pull\", fields = { id = \"id\", name = \"name\" } }\n",
    );
    project.execute(
        "CREATE TABLE names (name text PRIMARY KEY); INSERT INTO names VALUES ('Ann');
         CREATE TABLE people (no INTEGER PRIMARY KEY, id text, name text REFERENCES names)",
    );
    let served = Served::start(&project);
    served.post("/processes/in/requests", TWO);
    let session = Session::start(&served, &served.token)?;
    has(session.get("/requests"), "Request 1 in Items failed");
    has(session.get("/requests/1"), "1 to 1 Done 1 0 Payload 2 to 2 Items failed 1 1 Payload");
    assert_eq!(session.get("/requests/1/lines/2")?.body, "2,Bob\n");
    project.execute("INSERT INTO names VALUES ('Bob')");
    has(session.post("/requests/1/reprocess", &[]), "done again");
    until("it is done", || Ok(session.get("/requests/1")?.text().contains("Request 1 OK")))?;
    assert_eq!(project.rows("SELECT name FROM people ORDER BY no"), ["Ann", "Bob"]);
    Ok(())
}
