//! The `github` adapter against a stand-in for what GitHub does and Gitea does not.

use std::sync::{Arc, Mutex};

use esa_servers::web::{Reply, Request, Web};
use serde_json::{Value as Json, json};

use crate::harness::Project;

const TIME: &str = "2026-01-01T10:00:00Z";

fn issue(number: u32) -> Json {
    json!({
        "id": 9000 + number, "number": number, "title": format!("i{number}"), "body": null,
        "state": "open", "user": null, "labels": [], "assignees": [], "milestone": null,
        "created_at": TIME, "updated_at": TIME, "closed_at": null
    })
}

struct StandIn {
    project: Project,
    /// Each write as its method, path and body.
    writes: Arc<Mutex<Vec<String>>>,
    _web: Web,
}

impl StandIn {
    /// `answer` gets the path below the repository `o/r`.
    fn new(table: &str, answer: impl FnMut(&Request, &str) -> Reply + Send + 'static) -> StandIn {
        let (writes, answer) = (Arc::<Mutex<Vec<String>>>::default(), Mutex::new(answer));
        let log = writes.clone();
        let web = Web::start(move |request| {
            let path = request.path().trim_start_matches("/repos/o/r");
            if request.method != "GET" {
                log.lock().unwrap().push(format!("{} {path} {}", request.method, request.body));
            }
            match (path, request.header("user-agent")) {
                (_, None) => Reply::new(403, "a User-Agent is required"),
                ("", _) => Reply::new(200, json!({"full_name": "O/r"})),
                _ => answer.lock().unwrap()(request, path),
            }
        });
        let web = web.unwrap();
        let url = web.url();
        let project = Project::new(&format!(
            "[systems.git]\nadapter = \"github\"\nparams = {{ base_url = \"{url}\", repository = \"o/r\" }}\n\
             allow.http = [{{ url = \"{url}/repos/o/r\", write = true }}]\n[systems.git.tables.{table}\n"
        ));
        StandIn { project, writes, _web: web }
    }

    fn writes(&self) -> Vec<String> {
        self.writes.lock().unwrap().clone()
    }
}

const ISSUES: &str = "issues]\ndirection = \"both\"\nfields = { number = \"number\", title = \"title\", state = \"state\" }";

#[test]
fn links_by_repository_number_and_a_spent_rate_limit_lose_no_issue_and_add_no_pull_request() {
    let mut is_spent = true;
    let github = StandIn::new(ISSUES, move |request, _| match request.query("after") {
        None => {
            let mut pull = issue(2);
            pull["pull_request"] = json!({"url": "elsewhere"});
            let next = "<https://api.github.example/repositories/7/issues?page=2&after=Y3Vy>; rel=\"next\"";
            Reply::new(200, json!([issue(1), pull])).with("Link", next)
        }
        Some(_) if std::mem::take(&mut is_spent) => Reply::new(403, "API rate limit exceeded")
            .with("Date", "Thu, 01 Jan 2026 00:00:00 GMT")
            .with("X-RateLimit-Remaining", 0)
            .with("X-RateLimit-Reset", 1_767_225_600),
        Some(_) => Reply::new(200, json!([issue(3)])),
    });
    assert_eq!(github.project.sync(), "pulled.created=2");
    assert_eq!(github.project.rows("SELECT number FROM issues"), ["1", "3"]);
}

#[test]
fn a_deleted_and_a_transferred_issue_are_each_handled_alone() {
    for grant in ["/repos/o/r\"", "/\""] {
        let mut is_first = true;
        let github = StandIn::new(ISSUES, move |request, path| match path {
            "/issues" if std::mem::take(&mut is_first) => {
                Reply::new(200, json!([1, 2, 3].map(issue)))
            }
            "/issues" => Reply::new(200, json!([issue(3)])),
            "/issues/1" => Reply::new(410, json!({"message": "This issue was deleted"})),
            "/issues/2" => Reply::new(301, "").with("Location", "/repos/o/other/issues/2"),
            "/repos/o/other/issues/2" => Reply::new(200, issue(2)),
            _ if request.method == "GET" => Reply::new(200, issue(3)),
            _ => Reply::new(200, issue(3).to_string().replace("i3", "edited")),
        });
        github.project.edit("esa.toml", "/repos/o/r\"", grant);
        assert_eq!(github.project.sync(), "pulled.created=3");
        github.project.execute("UPDATE issues SET title = 'edited'");
        github.project.esa("sync").exits(3);
        github.project.esa("failures").says("transferred").says("o/other/issues/2");
        assert_eq!(github.writes(), [r#"PATCH /issues/3 {"title":"edited"}"#]);
        assert_eq!(github.project.rows("SELECT title FROM issues"), ["edited"; 3]);
    }
}

#[test]
fn a_closed_issue_is_created_and_then_closed() {
    let mut issues = vec![issue(1)];
    let github = StandIn::new(ISSUES, move |request, path| {
        match (request.method.as_str(), path) {
            ("GET", "/issues") => return Reply::new(200, json!(issues)),
            ("POST", _) => issues.push(issue(2)),
            ("PATCH", _) => issues[1]["state"] = json!("closed"),
            _ => {}
        }
        Reply::new(200, &issues[1])
    });
    assert_eq!(github.project.sync(), "pulled.created=1");
    github.project.execute("INSERT INTO issues (title, state) VALUES ('i2', 'closed')");
    github.project.esa("sync").exits(0);
    let expected = [r#"POST /issues {"title":"i2"}"#, r#"PATCH /issues/2 {"state":"closed"}"#];
    assert_eq!(github.writes(), expected);
}

#[test]
fn an_assignee_that_is_dropped_without_a_word_fails_the_record() {
    let github = StandIn::new(
        "issues]\ndirection = \"both\"\nfields = { title = \"title\", who = \"assignees\" }",
        |_, path| Reply::new(200, if path == "/issues" { json!([issue(1)]) } else { issue(1) }),
    );
    assert_eq!(github.project.sync(), "pulled.created=1");
    github.project.execute("UPDATE issues SET who = '[\"someone\"]'");
    assert_eq!(github.project.sync(), "failed=1");
    assert_eq!(github.project.rows("SELECT who FROM issues"), ["[\"someone\"]"]);
}

#[test]
fn a_label_is_written_under_its_name() {
    let mut label =
        json!({"id": 5, "name": "needs/work ?", "color": "ff0000", "description": null});
    let github = StandIn::new("labels]\ndirection = \"both\"", move |request, _| {
        if request.method == "GET" {
            return Reply::new(200, json!([label]));
        }
        label["name"] = json!("done");
        Reply::new(200, &label)
    });
    assert_eq!(github.project.sync(), "pulled.created=1");
    github.project.execute("UPDATE labels SET name = 'done'");
    assert_eq!(github.project.sync(), "pushed.updated=1");
    assert_eq!(github.writes(), [r#"PATCH /labels/needs%2Fwork%20%3F {"new_name":"done"}"#]);
}
