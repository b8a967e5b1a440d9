//! What the console may grant to a new system, and what it writes.

use anyhow::Result;
use esa_servers::web::{Reply, Web};
use esa_servers::{Daemon, PASSWORD, Response, Session, until};

use crate::harness::Project;

const BEFORE: &str = "# Mine.\n[systems.old] # too\nadapter = 'rest'\nparams.base_url = 'http://127.0.0.1:1'\n\
    allow.http = [{ url = 'http://127.0.0.1:1', bearer.file = 'secrets/taken' }]\n\
    webhook.secret.env = 'ESA_SECRET_HOOK' # no line break";

/// The answers so far.
struct Wizard<'a> {
    session: &'a Session<'a>,
    answers: Vec<(String, String)>,
}

impl Wizard<'_> {
    fn go(&mut self, step: &str, more: &[(&str, &str)]) -> Result<Response> {
        self.answers.retain(|(name, _)| more.iter().all(|(new, _)| new != name));
        self.answers.extend(more.iter().map(|(name, value)| ((*name).into(), (*value).into())));
        let answers = self.answers.iter().map(|(name, value)| (&**name, &**value));
        self.session.post("/add", &Vec::from_iter(answers.chain([("step", step)])))
    }

    fn confirm(&mut self, settings: &[(&str, &str)]) -> Result<Response> {
        let digest = self.go("3", settings)?.between("name=\"3.confirmed\" value=\"", "\"")?;
        self.go("4", &[("3.confirmed", &digest)])
    }
}

fn serve(project: &Project) -> Result<(Daemon, String)> {
    let mut esa = project.command("");
    esa.envs([("ESA_SECRET_HOOK", "a"), ("ESA_SECRET_API", "open-sesame-42"), ("PRIVATE", "b")]);
    Ok((Daemon::start(esa)?, project.read("esa.token").trim().to_owned()))
}

#[test]
fn only_folders_secrets_and_adapters_that_were_put_out_can_be_granted() -> Result<()> {
    let (project, elsewhere) = (Project::new(BEFORE), Project::empty());
    ["secrets/taken", "secrets/free", "loose"]
        .iter()
        .for_each(|file| project.write(file, "secret"));
    std::os::unix::fs::symlink(elsewhere.path(""), project.path("out"))?;
    let (daemon, token) = serve(&project)?;
    let session = Session::start(&daemon, &token)?;
    let refuses = |answers: &[(&str, &str)], why: &str| {
        let page = session.post("/add", &[answers, &[("step", "7")]].concat()).unwrap();
        assert!(page.status == 422 && page.text().contains(why), "{answers:?}: {}", page.text());
    };
    let absolute = elsewhere.path("").display().to_string();
    for folder in ["..", "out", "secrets/../..", &absolute] {
        refuses(&[("1.adapter", "csv"), ("2.folder", folder)], "not inside");
    }
    refuses(&[("1.adapter", "sample"), ("2.folder", "out/new")], "not inside");
    refuses(&[("1.adapter", "sample"), ("2.folder", ".")], "a folder of its own");
    refuses(&[("1.adapter", "csv"), ("2.folder", "./secrets")], "no adapter is given");
    refuses(&[("1.adapter", "../own.wasm")], "choose an adapter");
    refuses(&[("1.adapter", "csv"), ("1.name", "old")], "already");
    refuses(&[("1.adapter", "csv"), ("1.name", "a]\n[b")], "takes letters");
    let rest = [("1.adapter", "rest"), ("2.param.base_url", "http://127.0.0.1:1")];
    for secret in [
        "env = \"PRIVATE\"",
        "env = \"ESA_SECRET_HOOK\"",
        "file = \"secrets/taken\"",
        "file = \"loose\"",
    ] {
        refuses(&[&rest[..], &[("2.secret", &format!("{{ {secret} }}"))]].concat(), "not on offer");
        // A table can be spelled as a reference.
        refuses(&[&rest[..], &[("2.param.structures", secret)]].concat(), "not on offer");
    }
    let settings = session.post("/add", &[rest[0], ("step", "2")])?.text();
    assert!(settings.contains("None The file secrets/free The variable ESA_SECRET_API The secret"));
    assert_eq!(project.read("esa.toml"), BEFORE);
    assert_eq!(elsewhere.path("").read_dir()?.count(), 0);
    Ok(())
}

#[test]
fn a_server_is_reached_only_once_its_grant_is_confirmed_and_its_secret_is_never_shown() -> Result<()>
{
    let (calls, heard) = std::sync::mpsc::channel();
    let web = Web::start(move |request| {
        let _ = calls.send(());
        match request.header("authorization") {
            Some("Bearer open-sesame-42") => {
                Reply::new(200, r#"[{"id": 1, "Name": "Ann", "age": 3}]"#)
            }
            _ => Reply::new(401, "no"),
        }
    })?;
    let project = Project::new(BEFORE);
    project.execute("CREATE TABLE folk (no INTEGER PRIMARY KEY, name TEXT, own TEXT)");
    let (daemon, token) = serve(&project)?;
    let session = Session::start(&daemon, &token)?;
    let (mut wizard, url) = (Wizard { session: &session, answers: Vec::new() }, web.url());
    let settings = [
        ("1.adapter", "rest"),
        ("2.param.base_url", &url),
        ("2.param.structures", "[people]\r\npath = '/people'"),
        ("2.access", "read"),
        ("2.secret", "{ env = \"ESA_SECRET_API\" }"),
    ];
    let statement = wizard.go("5", &settings)?.text();
    assert!(
        statement.contains(&format!("It can read anything under {url}, unencrypted")),
        "{statement}"
    );
    assert!(heard.try_recv().is_err());
    wizard.confirm(&[])?;
    assert!(wizard.go("4", &[("2.access", "")])?.text().contains("and allow it"));
    let refused = wizard.confirm(&[("2.access", "read"), ("2.secret", "")])?.text();
    assert!(refused.contains("the connection test failed") && refused.contains("401"), "{refused}");
    assert!(wizard.confirm(&settings)?.text().contains("The connection works"));

    let structure = [
        ("4.structure", "people"),
        ("4.table.people", "folk"),
        ("4.direction.people", "pull"),
        ("4.deletes.people", "ignore"),
        ("4.conflict.people", "hold"),
        ("4.every", "1h"),
    ];
    let fields = wizard.go("5", &structure)?;
    assert_eq!(fields.body.matches(" selected>").count(), 1);
    assert!(fields.body.contains("<option value=\"name\" selected>"));
    let pairs = [
        (r#"5.existing.["people","folk",""]"#, "on"),
        (r#"5.field.["people","folk",""]"#, "Name"),
        (r#"5.column.["people","folk","Name"]"#, "name"),
    ];
    let preview = wizard.go("6", &pairs)?;
    assert!(preview.text().contains("pull create name Ann"), "{}", preview.text());
    assert_eq!(
        (project.read("esa.toml").as_str(), project.rows("SELECT * FROM folk").len()),
        (BEFORE, 0)
    );
    let saved = wizard.go("7", &[])?;
    assert!(saved.text().contains("has been added"), "{}", saved.text());
    until("it has run", || Ok(project.rows("SELECT name FROM folk") == ["Ann"]))?;
    let file = project.read("esa.toml");
    assert!(file.starts_with(BEFORE) && file.contains("bearer = { env = \"ESA_SECRET_API\" }"));
    assert!(
        ![file, fields.body, preview.body, saved.body, daemon.log()].concat().contains("sesame")
    );
    until("the run has ended", || {
        Ok(session.get("/runs/1")?.text().contains(&format!("or connections {url}")))
    })?;
    assert!(wizard.go("7", &[])?.text().contains("already"));
    Ok(())
}

#[test]
fn a_database_is_granted_its_address_and_is_told_its_password() -> Result<()> {
    let Some(database) = esa_servers::database() else { return Ok(()) };
    database.connect()?.run(
        "CREATE TABLE people (id serial PRIMARY KEY, name text); INSERT INTO people VALUES (1, 'Ann')",
    )?;
    let address = database.url.split(['@', '/']).nth(3).unwrap();
    let project = Project::new("");
    project.write("secrets/crm", PASSWORD);
    let (daemon, token) = serve(&project)?;
    let session = Session::start(&daemon, &token)?;
    let mut wizard = Wizard { session: &session, answers: Vec::new() };
    let form = wizard.go("2", &[("1.adapter", "postgres")])?.text();
    assert!(form.contains("Encryption") && !form.contains("Read only"), "{form}");
    let settings = [
        ("2.param.address", address),
        ("2.param.database", &database.name),
        ("2.param.user", "esa"),
        ("2.param.password", "{ file = \"secrets/crm\" }"),
        ("2.tls", "upgrade"),
    ];
    let statement = wizard.go("3", &settings)?.text();
    for words in [&format!("It can send anything to {address}, over TLS once"), "told the secret"] {
        assert!(statement.contains(words), "{statement}");
    }
    // Nothing vouches for the server's certificate.
    let refused = wizard.confirm(&[])?.text();
    assert!(refused.contains("the connection test failed"), "{refused}");
    assert!(wizard.go("4", &[("2.tls", "")])?.text().contains("and allow it"));
    let tested = wizard.confirm(&[])?.text();
    assert!(tested.contains("The connection works"), "{tested}");

    let mapping = [
        ("4.structure", "people"),
        ("4.table.people", "people"),
        ("4.direction.people", "pull"),
        ("4.deletes.people", "ignore"),
        ("4.conflict.people", "hold"),
        ("4.every", "1h"),
        (r#"5.field.["people","people",""]"#, "name"),
        (r#"5.column.["people","people","name"]"#, "name"),
    ];
    let pages = ["5", "6", "7"].map(|step| wizard.go(step, &mapping).unwrap());
    assert!(pages.iter().all(|page| page.status == 200), "{}", pages[2].text());
    until("it has run", || Ok(session.get("/runs/1")?.text().contains("Run 1 OK")))?;
    assert_eq!(project.rows("SELECT name FROM people"), ["Ann"]);
    let file = project.read("esa.toml");
    assert!(file.contains(&format!("allow.tcp = [{{ address = \"{address}\"")), "{file}");
    assert!(pages.iter().map(|page| &page.body).chain([&file]).all(|it| !it.contains(PASSWORD)));
    Ok(())
}

#[test]
fn an_adapter_that_is_a_file_gets_nothing_unasked_and_is_confirmed_again_if_it_changes()
-> Result<()> {
    let project = Project::new("");
    let csv = esa_builtin::ADAPTERS.iter().find(|it| it.name == "csv").unwrap().wasm;
    project.write("adapters/own.wasm", csv);
    project.write("in/people.csv", "id,name\n1,Ann\n");
    let (daemon, token) = serve(&project)?;
    let session = Session::start(&daemon, &token)?;
    assert!(session.get("/add")?.text().contains("adapters/own.wasm"));
    let mut wizard = Wizard { session: &session, answers: Vec::new() };
    let bare = wizard.go("3", &[("1.adapter", "adapters/own.wasm")])?.text();
    assert!(bare.contains("It can reach nothing.") && bare.contains("SHA-256"), "{bare}");
    assert!(wizard.go("3", &[("2.folder", ".")])?.text().contains("a folder of its own"));
    assert!(wizard.confirm(&[("2.folder", "in")])?.text().contains("The connection works"));
    // An empty custom section makes it another file.
    project.write("adapters/own.wasm", [csv, &[0, 1, 0]].concat());
    assert!(wizard.go("4", &[])?.text().contains("and allow it"));
    Ok(())
}
