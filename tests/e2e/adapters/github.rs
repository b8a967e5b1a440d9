//! The `github` adapter against Gitea.

use std::sync::OnceLock;

use esa_servers::gitea::Gitea;
use serde_json::{Value as Json, json};

use crate::harness::{Project, Ran, run};

/// A repository of the test's own, on a server whose pages hold ten records.
struct Forge {
    gitea: &'static Gitea,
    repository: String,
}

impl Forge {
    fn new(name: &str) -> Option<Forge> {
        static SHARED: OnceLock<Option<Gitea>> = OnceLock::new();
        let gitea = SHARED.get_or_init(|| Gitea::start(10).unwrap()).as_ref()?;
        Some(Forge { gitea, repository: gitea.repository(name).unwrap() })
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, body: Json) -> Json {
        self.gitea.call(method, &format!("/repos/{}{path}", self.repository), body).unwrap()
    }

    /// One member of each record of a list, sorted.
    fn all(&self, path: &str, member: &str) -> Vec<String> {
        let list = self.call("GET", path, Json::Null);
        let texts = list.as_array().unwrap().iter().map(|one| one[member].as_str().unwrap().into());
        let mut texts: Vec<String> = texts.collect();
        texts.sort();
        texts
    }

    /// Each table is a name and its settings.
    fn project(&self, tables: &[(&str, &str)]) -> Project {
        let (url, repository) = (self.gitea.url(), &self.repository);
        let table = |(name, settings): &(&str, &str)| {
            format!(
                "[systems.git.tables.{name}]\ndirection = \"both\"\ndeletes = \"propagate\"\n{settings}\n"
            )
        };
        let project = Project::new(&format!(
            "[systems.git]\nadapter = \"github\"\n\
             params = {{ base_url = \"{url}\", repository = \"{repository}\" }}\n\
             allow.http = [{{ url = \"{url}/repos/{repository}\", write = true, bearer = {{ file = \"token\" }} }}]\n{}",
            tables.iter().map(table).collect::<String>()
        ));
        project.write("token", &self.gitea.token);
        project
    }
}

fn status<'a>(report: &'a Json, name: &str) -> &'a Json {
    let mut checks = report["checks"].as_array().unwrap().iter();
    &checks.find(|check| check["name"] == name).unwrap()["status"]
}

#[test]
fn conforms_on_gitea() {
    let Some(forge) = Forge::new("conform") else { return };
    forge.call("POST", "/labels", json!({"name": "bug", "color": "ff0000"}));
    forge.call("POST", "/milestones", json!({"title": "first"}));
    forge.call("POST", "/issues", json!({"title": "one"}));
    forge.call("POST", "/issues/1/comments", json!({"body": "hello"}));
    let project = forge.project(&["labels", "milestones", "issues", "comments"].map(|it| (it, "")));
    let values = "--value state=open --value color=00ff00 --value assignees=[]";
    let ran: Ran = project.esa(&format!("conform --system git --write --json {values}"));
    let report = ran.exits(0).json();
    for name in
        ["issues/relations-survive", "comments/deletions-are-reported", "labels/values-survive"]
    {
        assert_eq!(status(&report, name), "passed", "{name}");
    }
}

#[test]
fn creates_edits_and_deletes_on_both_sides() {
    let Some(forge) = Forge::new("both-ways") else { return };
    for name in ["a", "b", "c", "d"] {
        forge.call("POST", "/labels", json!({"name": name, "color": "ff0000"}));
        forge.call("POST", "/milestones", json!({"title": name}));
        forge.call("POST", "/issues", json!({"title": name}));
    }
    let tables = [("labels", "name"), ("milestones", "title"), ("issues", "title")];
    let project = forge.project(&tables.map(|(table, _)| (table, "")));
    assert_eq!(project.sync(), "pulled.created=12");

    for (table, column) in tables {
        let key = if table == "issues" { "number" } else { "id" };
        let list = forge.call("GET", &format!("/{table}"), Json::Null);
        let path = |name| {
            let found = list.as_array().unwrap().iter().find(|one| one[column] == name);
            format!("/{table}/{}", found.unwrap()[key])
        };
        forge.call("POST", &format!("/{table}"), json!({column: "their new", "color": "0000ff"}));
        forge.call("PATCH", &path("a"), json!({column: "their edit"}));
        forge.call("DELETE", &path("b"), Json::Null);
        project.execute(&format!(
            "UPDATE {table} SET {column} = 'our edit' WHERE {column} = 'c';
             INSERT INTO {table} ({column}) VALUES ('our new'); DELETE FROM {table} WHERE {column} = 'd'"
        ));
    }
    project.execute(
        "UPDATE issues SET state = 'closed', assignees = '[\"tester\"]' WHERE title LIKE 'our%'",
    );
    project.esa("sync").exits(0);
    for (table, column) in tables {
        let expected = ["our edit", "our new", "their edit", "their new"];
        assert_eq!(forge.all(&format!("/{table}?state=all"), column), expected);
        assert_eq!(project.rows(&format!("SELECT {column} FROM {table} ORDER BY 1")), expected);
    }
    assert_eq!(
        forge.all("/issues?state=closed&assigned_by=tester", "title"),
        ["our edit", "our new"]
    );
    assert_eq!(project.sync(), "");
}

#[test]
fn init_maps_every_structure_and_pages_are_read_to_their_end() {
    let Some(forge) = Forge::new("paged") else { return };
    for number in 0..12 {
        forge.call(
            "POST",
            "/labels",
            json!({"name": format!("label {number}"), "color": "ff0000"}),
        );
        forge.call("POST", "/issues", json!({"title": "same"}));
        forge.call("POST", "/issues/1/comments", json!({"body": "same"}));
    }
    let project = Project::empty();
    let esa = |arguments: &str| run(project.command(arguments).env("TOKEN", &forge.gitea.token));
    let (url, repository) = (forge.gitea.url(), &forge.repository);
    let init = format!("init github --bearer TOKEN --param base_url={url} --param repository=");
    esa(&format!("{init}tester/none")).exits(2).says("has no repository `tester/none`");
    esa(&format!("{init}{repository}")).exits(0);
    assert!(project.read("esa.toml").contains(&format!("url = \"{url}/repos/{repository}\"")));
    assert_eq!(crate::harness::summarise(&esa("sync --json")), "pulled.created=36");
    project.execute("INSERT INTO labels (name) VALUES ('needs review')");
    esa("sync").exits(0);
}

#[test]
fn relations_are_local_keys_in_both_directions() {
    let Some(forge) = Forge::new("related") else { return };
    let label = forge.call("POST", "/labels", json!({"name": "bug", "color": "ff0000"}));
    let first = forge.call("POST", "/milestones", json!({"title": "first"}));
    let issue = json!({"title": "one", "labels": [label["id"]], "milestone": first["id"]});
    forge.call("POST", "/issues", issue);
    for body in ["stays", "they delete", "we delete"] {
        forge.call("POST", "/issues/1/comments", json!({"body": body}));
    }
    let project = forge.project(&[
        ("comments", "fields = { issue_id = \"issue\", body = \"body\" }"),
        (
            "issues",
            "fields = { title = \"title\", milestone_id = \"milestone\", label_ids = \"labels\" }",
        ),
        ("labels", ""),
        ("milestones", ""),
    ]);
    assert_eq!(project.sync(), "pulled.created=6");
    assert_eq!(project.rows("SELECT milestone_id, label_ids FROM issues"), ["1|[1]"]);

    let doomed = &forge.call("GET", "/issues/comments", Json::Null)[1]["id"];
    forge.call("DELETE", &format!("/issues/comments/{doomed}"), Json::Null);
    project.execute(
        "INSERT INTO milestones (title, due_on) VALUES ('second', '2030-05-06');
         INSERT INTO issues (title, milestone_id, label_ids) VALUES ('two', 2, '[1]');
         UPDATE issues SET milestone_id = NULL, label_ids = '[]' WHERE _id = 1;
         UPDATE comments SET body = 'edited' WHERE body = 'stays';
         DELETE FROM comments WHERE body = 'we delete';
         INSERT INTO comments (issue_id, body) VALUES (2, 'new')",
    );
    project.esa("sync").exits(0);
    let [one, two] = ["/issues/1", "/issues/2"].map(|path| forge.call("GET", path, Json::Null));
    assert_eq!((&one["milestone"], &one["labels"]), (&Json::Null, &json!([])));
    assert_eq!([&two["milestone"]["title"], &two["labels"][0]["name"]], ["second", "bug"]);
    assert_eq!(forge.all("/issues/1/comments", "body"), ["edited"]);
    assert_eq!(forge.all("/issues/2/comments", "body"), ["new"]);
    assert_eq!(project.rows("SELECT issue_id, body FROM comments"), ["1|edited", "2|new"]);
    assert_eq!(project.rows("SELECT due_on FROM milestones WHERE _id = 2"), ["2030-05-06"]);
    assert_eq!(project.sync(), "");
}

#[test]
fn the_labels_of_an_organisation_are_left_out_and_kept() {
    let Some(Forge { gitea, .. }) = Forge::new("unowned") else { return };
    let post = |path, body| gitea.call("POST", path, body).unwrap();
    post("/orgs", json!({"username": "club"}));
    post("/orgs/club/repos", json!({"name": "owned"}));
    let shared = post("/orgs/club/labels", json!({"name": "shared", "color": "ff0000"}));
    let forge = Forge { gitea, repository: "club/owned".into() };
    let [own, _] = ["a", "b"]
        .map(|name| forge.call("POST", "/labels", json!({"name": name, "color": "ff0000"})));
    forge.call("POST", "/issues", json!({"title": "one", "labels": [shared["id"], own["id"]]}));
    let fields = "fields = { title = \"title\", label_ids = \"labels\" }";
    let project = forge.project(&[("issues", fields), ("labels", "")]);
    assert_eq!(project.sync(), "pulled.created=3");
    assert_eq!(project.rows("SELECT label_ids FROM issues"), ["[1]"]);

    project.execute("UPDATE issues SET label_ids = '[2]'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(forge.all("/issues/1/labels", "name"), ["b", "shared"]);
    assert_eq!(project.sync(), "");
}
