//! The configuration's JSON Schema, judged by another implementation of JSON Schema.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use esa_config::Config;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::harness::{Project, run};
use crate::manual::{blocks, files, pages, read};
use crate::manual_names::code;

const JUDGE: &str = "import json, jsonschema_rs
schema, documents = json.load(open('cases.json'))
print(json.dumps(list(map(jsonschema_rs.validator_for(schema).is_valid, documents))))";

/// Has what the manual's examples lack.
const RARE: &str = r#"
database = { file = "url" }
retention = { undo = "1d", max_runs = 5 }
serve = { listen = "127.0.0.1:1", reuse_connections = false }
pools.staff.systems = ["a"]

[systems.a]
adapter = "a.wasm"
limits = { fuel = 1, memory = "1 GiB", disk = 1000, call_timeout = "1m" }
formats = { decimal = ",", zone = "UTC", uuid = "hex-upper" }
filter_params = { one = 1.5, some = ["a", true] }
allow.tcp = [{ address = "a:1", tls = false }]
allow.http = [
  { url = "a", header = { name = "a", value.file = "a" }, proxy.env = "A", rate = "1/s" },
  { url = "b", oauth2 = { token_url = "a", client_id.env = "A", client_auth = "body" } },
]
tables.t = { direction = "pull", match = "best", on_create.columns = { a.uuid = "hex", b.time = "now" } }

[processes.p]
export = { system = "a", table = "t" }
delimiter = ";"
outputs.o = { http.url = "a", retries = 0, retry_after = "1s" }
"#;

fn schema() -> Json {
    Project::empty().esa("schema").exits(0).json()
}

/// Whether the schema accepts each.
fn judge(documents: &[Json]) -> Option<Vec<bool>> {
    let python = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools/python/bin/python");
    let missing = |_| anyhow::anyhow!("`.ci/run` installs jsonschema-rs in target/tools/python");
    esa_servers::unless_skipped("the schema", python.metadata().map_err(missing))?;
    let project = Project::empty();
    project.write("cases.json", json!([schema(), documents]).to_string());
    let ran = run(Command::new(python).args(["-c", JUDGE]).current_dir(project.path("")));
    Some(serde_json::from_value(ran.exits(0).json()).unwrap())
}

/// The manual also shows parts of a system or a mapping, and the manifests of other tools.
fn complete(text: &str) -> Option<Json> {
    let part: Json = toml::from_str(text).unwrap_or_else(|why| panic!("{why}\n{text}"));
    let mut whole = match part.as_object()?.keys().next()?.as_str() {
        "package" | "lib" | "dependencies" | "dev-dependencies" | "project" => return None,
        "allow" | "params" | "limits" => json!({"systems": {"it": part}}),
        "fields" => json!({"systems": {"it": {"tables": {"it": part}}}}),
        _ => part,
    };
    let systems = whole.get_mut("systems").and_then(Json::as_object_mut);
    for system in systems.into_iter().flat_map(|systems| systems.values_mut()) {
        system.as_object_mut()?.entry("adapter").or_insert("csv".into());
        let tables = system.get_mut("tables").and_then(Json::as_object_mut);
        for mapping in tables.into_iter().flat_map(|tables| tables.values_mut()) {
            mapping.as_object_mut()?.entry("direction").or_insert("both".into());
        }
    }
    Some(whole)
}

fn configurations() -> Vec<Json> {
    let shown = pages().into_iter().flat_map(|page| blocks(&page));
    let shown = shown.filter(|(language, _)| language == "toml").map(|(_, text)| text);
    let examples = files("examples").into_iter().filter(|file| file.ends_with("/esa.toml"));
    let all = shown.chain(examples.map(|file| read(&file))).chain([RARE.to_owned()]);
    all.filter_map(|text| complete(&text)).collect()
}

/// The JSON pointer of every value.
fn places(value: &Json, pointer: String) -> Vec<String> {
    let inner: Vec<(String, &Json)> = match value {
        Json::Object(all) => all.iter().map(|(key, it)| (key.replace('/', "~1"), it)).collect(),
        Json::Array(all) => all.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect(),
        _ => Vec::new(),
    };
    let below = inner.into_iter().flat_map(|(key, it)| places(it, format!("{pointer}/{key}")));
    below.chain([pointer.clone()]).collect()
}

#[test]
fn it_accepts_every_configuration_of_the_manual_and_the_examples() {
    let all = configurations();
    assert!(all.len() > 25);
    for (config, is_accepted) in all.iter().zip(judge(&all).unwrap_or_default()) {
        Config::deserialize(config).unwrap_or_else(|why| panic!("{why}: {config}"));
        assert!(is_accepted, "{config}");
    }
}

#[test]
fn it_refuses_an_unknown_key_or_a_wrong_type_wherever_esa_does() {
    let mut spoilt = Vec::new();
    for config in configurations() {
        for place in places(&config, String::new()) {
            let mut config = config.clone();
            match config.pointer_mut(&place).unwrap() {
                Json::Object(table) => drop(table.insert("no_such_key".into(), true.into())),
                other => *other = json!(-1),
            }
            spoilt.push(config);
        }
    }
    let Some(verdicts) = judge(&spoilt) else { return };
    assert!(verdicts.iter().filter(|is_accepted| !**is_accepted).count() > 300);
    for (config, is_accepted) in spoilt.iter().zip(verdicts) {
        assert_eq!(is_accepted, Config::deserialize(config).is_ok(), "{config}");
    }
}

#[test]
fn every_key_has_a_description_and_is_in_the_reference() {
    let (schema, page) = (schema(), crate::manual::prose("docs/configuration.md"));
    let words = code(&page).flat_map(|code| code.split(['.', ' ']));
    let (named, mut count): (BTreeSet<&str>, _) = (words.collect(), 0);
    for place in places(&schema, String::new()).iter().filter(|it| it.ends_with("/properties")) {
        for (key, setting) in schema.pointer(place).unwrap().as_object().unwrap() {
            assert!(setting["description"].is_string(), "{place}/{key} has no description");
            assert!(named.contains(&**key), "docs/configuration.md lacks `{key}`");
            count += 1;
        }
    }
    assert!(count > 100);
}
