//! The sandbox's promises, as the binary keeps them.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use esa_conform::sandbox::web::{Reply, Web};
use esa_model::limits::{Limit, Limits};
use serde_json::Value as Json;

use crate::harness::{Project, csv_system, run};

const TOKEN: &str = "planted-7c41d2e9b05f3a68";

/// A system with the hostile adapter and these lines, which pulls into a table of its own name.
fn hostile_system(name: &str, lines: &str) -> String {
    format!(
        "[systems.{name}]\nadapter = \"hostile.wasm\"\n{lines}\n\
         [systems.{name}.tables.{name}]\nstructure = \"things\"\ndirection = \"pull\"\n"
    )
}

fn with_hostile(config: &str) -> Project {
    let project = Project::new(config);
    project.write("hostile.wasm", esa_builtin::HOSTILE);
    project
}

fn run_of<'a>(document: &'a Json, system: &str) -> &'a Json {
    document["runs"].as_array().unwrap().iter().find(|run| run["system"] == system).unwrap()
}

fn error_of(document: &Json, system: &str) -> String {
    run_of(document, system)["error"].to_string()
}

/// The bytes of the database and its log, free pages included.
fn stored_bytes(project: &Project) -> String {
    let files =
        ["esa.db", "esa.db-wal"].map(|file| fs::read(project.path(file)).unwrap_or_default());
    String::from_utf8_lossy(&files.concat()).into_owned()
}

#[test]
fn the_host_passes_its_own_suite() {
    let ran = Project::empty().esa("conform --sandbox --json");
    let report = ran.json();
    let checks = report["checks"].as_array().unwrap();
    let failed: Vec<_> = checks.iter().filter(|check| check["status"] != "passed").collect();
    assert!(failed.is_empty(), "{failed:#?}");
    ran.exits(0);

    let names: std::collections::BTreeSet<_> =
        checks.iter().map(|it| it["name"].as_str()).collect();
    assert!(names.len() == checks.len() && names.len() >= 60, "{} distinct checks", names.len());
    for promise in ["reach/", "credentials/", "data/", "limits/", "answers/", "denials/"] {
        assert!(names.iter().flatten().any(|name| name.starts_with(promise)), "{promise}");
    }
}

#[test]
fn a_planted_token_reaches_the_server_and_nothing_else() {
    let web = Web::start(None, |request| match request.target() {
        target if target.starts_with("/refuse") => Reply::new(400, request.head.clone()),
        target => Reply::echo(request).with("link", target),
    });
    let web = web.unwrap();
    let (url, secret) = (web.url(), "{ env = \"API_TOKEN\" }");
    let lines = format!(
        "allow.http = [{{ url = \"{url}\", bearer = {secret}, \
         query = {{ name = \"key\", value = {secret} }} }}]\n\
         params.act = [\"http GET {url}/echo\", \"http GET {url}/refuse\", \
         \"environment\", \"http POST {url}/\"]"
    );
    let project = with_hostile(&hostile_system("api", &lines));

    let mut printed = String::new();
    for arguments in
        ["sync", "sync --json --full", "runs 1", "runs 2 --json", "check", "inspect api"]
    {
        let ran = run(project.command(arguments).env("API_TOKEN", TOKEN).env("ESA_LOG", "trace"));
        let ran = ran.exits(0);
        printed += &(ran.stdout + &ran.stderr);
    }

    let sent = web.requests();
    assert!(sent.len() == 4 && sent.iter().all(|request| request.head.matches(TOKEN).count() == 2));
    // The adapter lists all that it saw, so the table holds its side of the exchange.
    let seen = project.rows("SELECT note FROM api WHERE name LIKE 'http GET%'");
    assert!(
        seen.len() == 2 && seen.iter().all(|note| note.contains("Bearer REDACTED")),
        "{seen:?}"
    );
    assert!(printed.contains("key=REDACTED") && printed.contains("2 requests to"), "{printed}");
    assert!(!printed.contains(TOKEN));
    assert!(!stored_bytes(&project).contains(TOKEN));
}

#[test]
fn a_rotated_token_is_saved_by_a_dry_run_and_only_sealed() {
    let issuer = Web::start(None, |request| {
        let number = request.number;
        let next = format!(
            r#"{{"access_token": "{TOKEN}-a{number}", "refresh_token": "{TOKEN}-r{}",
                "expires_in": 0}}"#,
            number + 1
        );
        let is_due = request.body.ends_with(&format!("{TOKEN}-r{number}"));
        if is_due { Reply::new(200, next) } else { Reply::new(400, "") }
    });
    let (issuer, api) = (issuer.unwrap(), Web::start(None, Reply::echo).unwrap());
    let lines = format!(
        "allow.http = [{{ url = \"{api}\", oauth2 = {{ token_url = \"{}\", client_id = \"esa\", \
         refresh_token = {{ file = \"token\" }} }} }}]\nparams.act = \"http GET {api}/\"",
        issuer.url(),
        api = api.url()
    );
    let project = with_hostile(&hostile_system("api", &lines));
    project.write("token", format!("{TOKEN}-r0\n"));

    project.esa("sync --dry-run").exits(0);
    project.esa("sync").exits(0);
    let tokens: Vec<_> =
        api.requests().iter().map(|it| it.head.contains(&format!("-a{}", it.number))).collect();
    assert_eq!(tokens, [true, true]);
    assert_eq!(project.rows("SELECT count(*) FROM esa_tokens"), ["1"]);
    assert!(!stored_bytes(&project).contains(TOKEN));
}

#[test]
fn a_third_system_syncs_while_one_spins_and_another_floods_its_log() {
    let endless =
        "limits = { call_timeout = \"4s\", fuel = 1_000_000_000_000, output = \"1 TiB\" }";
    let project = with_hostile(
        &(hostile_system("spin", &format!("params.act = \"spin\"\n{endless}"))
            + &hostile_system("flood", &format!("params.act = \"log\"\n{endless}"))
            + &csv_system("data", "direction = \"pull\"")),
    );
    let people: String = (0..1000).map(|id| format!("{id},person {id}\n")).collect();
    project.write("data/people.csv", format!("id,name\n{people}"));

    let document = run(project.command("sync --json -v").stderr(Stdio::null())).exits(1).json();
    assert_eq!(project.rows("SELECT count(*) FROM people"), ["1000"]);
    let ended = |system| {
        let run = run_of(&document, system);
        let started: jiff::Timestamp = run["started"].as_str().unwrap().parse().unwrap();
        started + Duration::from_secs_f64(run["seconds"].as_f64().unwrap())
    };
    for busy in ["spin", "flood"] {
        assert!(error_of(&document, busy).contains("limits.call_timeout"));
        assert!(ended("data") < ended(busy), "it waited for `{busy}`: {document:#}");
    }
}

#[test]
fn stopped_systems_do_not_keep_the_next_from_syncing() {
    let config = hostile_system("grow", "params.act = \"grow\"")
        + &hostile_system("flood", "params.act = \"log\"")
        + &hostile_system("calm", "");
    let project = with_hostile(&config);
    let document = project.esa("sync --json -v").exits(1).json();
    assert!(error_of(&document, "grow").contains("limits.memory"));
    assert!(error_of(&document, "flood").contains("limits.output"));
    assert_eq!(project.rows("SELECT count(*) FROM calm"), ["3"]);
}

#[test]
fn default_limits_stop_an_endless_loop_within_a_minute() {
    let project = with_hostile(&hostile_system("spin", "params.act = \"spin\""));
    let started = Instant::now();
    project.esa("sync").exits(1).says("raise `limits.fuel` under [systems.spin]");
    assert!(started.elapsed() < Duration::from_secs(60), "{:?}", started.elapsed());
    assert_eq!(project.rows("PRAGMA integrity_check"), ["ok"]);
}

#[test]
fn a_proxy_in_the_environment_is_not_used() {
    let [api, proxy] = [(); 2].map(|()| Web::start(None, Reply::echo).unwrap());
    let lines =
        format!("allow.http = [{{ url = \"{0}\" }}]\nparams.act = \"http GET {0}/\"", api.url());
    let project = with_hostile(&hostile_system("api", &lines));
    let proxies = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy.url()));
    run(project.command("sync").envs(proxies).env_remove("no_proxy").env_remove("NO_PROXY"))
        .exits(0);
    assert_eq!((api.requests().len(), proxy.peer.connections()), (1, 0));
}

#[test]
fn the_cache_and_other_systems_secrets_are_out_of_reach() {
    let acts = "\"list cache\", \"write cache/compiled/x x\", \"read token\", \"read notes\"";
    let lines = format!(
        "allow.dir = {{ path = \".\", write = true, files = [\"**\"] }}\nparams.act = [{acts}]"
    );
    let other = "allow.http = [{ url = \"https://api.test\", bearer = { file = \"token\" } }]";
    let project = with_hostile(&(hostile_system("nosy", &lines) + &hostile_system("other", other)));
    project.write("token", TOKEN);
    project.write("notes", "open");

    run(project.command("sync nosy").env("ESA_CACHE_DIR", project.path("cache"))).exits(0);
    let found = project.rows("SELECT substr(note, 1, 6) FROM nosy WHERE name NOT LIKE 'thing%'");
    assert_eq!(found, ["", "failed", "failed", "open"]);
    assert_eq!(fs::read_dir(project.path("cache/compiled")).unwrap().count(), 1);
    project.esa("runs 1").says("read token, which no grant exposes");
}

#[test]
fn an_adapter_is_found_from_its_configuration_and_held_to_its_pin() {
    let project = Project::empty();
    project.write("sub/hostile.wasm", esa_builtin::HOSTILE);
    project.write("sub/esa.toml", hostile_system("calm", "# pin"));
    let pin = &project.esa("inspect calm --json --config sub/esa.toml").json()["sha256"];
    project.edit("sub/esa.toml", "# pin", &format!("sha256 = {pin}"));
    project.esa("sync --config sub/esa.toml").exits(0);
    project.write("sub/hostile.wasm", esa_builtin::ADAPTERS[0].wasm);
    project.esa("sync --config sub/esa.toml").exits(2).says("is not the pinned file");
}

#[test]
fn a_sync_needs_no_usable_cache() {
    let project = with_hostile(&hostile_system("calm", ""));
    run(project.command("sync").env("ESA_CACHE_DIR", project.path("esa.toml"))).exits(0);
    assert_eq!(project.rows("SELECT count(*) FROM calm"), ["3"]);
}

#[test]
fn escapes_in_records_do_not_reach_the_terminal() {
    let lines = "params = { lie = \"escape-reject\", act = \"say \\u001b[2J\\u009b2J\" }";
    let project = with_hostile(&hostile_system("loud", lines));
    for arguments in ["sync --dry-run", "sync -vv", "failures", "status", "runs 1"] {
        let ran = project.esa(arguments);
        assert!(!ran.stdout.is_empty(), "{ran:?}");
        assert!(
            !format!("{}{}", ran.stdout, ran.stderr).contains(['\x1b', '\x07', '\u{9b}']),
            "{ran:?}"
        );
    }
    project.esa("failures").says("title");
}

#[test]
fn inspect_says_in_plain_words_what_an_adapter_can_do() {
    let lines = "allow.tcp = [{ address = \"ldap.test:636\", tls = true }]\n\
                 allow.http = [{ url = \"https://api.test/v2/\", bearer = { file = \"token\" } }]";
    let project = with_hostile(&hostile_system("api", lines));
    project.write("token", TOKEN);
    project
        .esa("inspect api")
        .exits(0)
        .says("It asks for HTTP requests")
        .says("read anything under https://api.test/v2/; esa adds a bearer token")
        .says("send anything to ldap.test:636, over TLS");

    let imports = project.esa("inspect csv --json").json()["imports"].to_string();
    assert!(imports.contains("wasi:filesystem"), "{imports}");
    assert!(
        !["wasi:http", "wasi:sockets", "/tcp"].iter().any(|it| imports.contains(it)),
        "{imports}"
    );
}

#[test]
fn a_wrong_grant_points_at_its_line() {
    for (line, words) in [
        ("allow.dir = { path = \"absent\" }", "cannot open the folder `absent`"),
        ("allow.dir = { path = \".\", files = [\"../*\"] }", "inside the folder"),
        ("allow.http = [{ url = \"api.test\" }]", "is not a URL"),
        ("allow.http = [{ url = \"https://*.test\" }]", "name one host"),
        ("allow.http = [{ url = \"https://a.test\", rate = \"fast\" }]", "is not a rate"),
        (
            "allow.http = [{ url = \"https://a.test\", bearer = { env = \"UNSET_HERE\" } }]",
            "is not set",
        ),
        ("allow.tcp = [{ address = \"ldap.test\" }]", "a host and a port"),
        ("limits.memory = \"lots\"", "a size such as"),
        (
            "sha256 = \"0000000000000000000000000000000000000000000000000000000000000000\"",
            "not the pinned",
        ),
    ] {
        with_hostile(&hostile_system("api", line))
            .esa("sync")
            .exits(2)
            .says(words)
            .says("esa.toml:3");
    }
}

#[test]
fn a_secret_written_in_the_configuration_is_refused_and_not_repeated() {
    let line = format!("allow.http = [{{ url = \"https://a.test\", bearer = \"{TOKEN}\" }}]");
    let ran = with_hostile(&hostile_system("api", &line)).esa("sync --json").exits(2);
    assert!(!ran.says("{ env = ").stdout.contains(TOKEN));
}

#[test]
fn the_manual_gives_every_limit_with_its_default() {
    let manual = include_str!("../../docs/security.md");
    for limit in Limit::ALL {
        let row = format!("| `{}` | {} |", limit.key(), Limits::default().show(*limit));
        assert!(manual.contains(&row), "docs/security.md lacks {row}");
    }
}
