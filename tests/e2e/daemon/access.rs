//! Who may use the API, and how much.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Served, TWO, sheet};
use crate::harness::Project;

const SCOPES: [&str; 3] = ["read", "run", "admin"];

fn add_token(project: &Project, scope: &str) -> String {
    project.esa(&format!("token add {scope}er --scope {scope}")).exits(0).stdout.trim().to_owned()
}

#[test]
fn every_route_refuses_a_missing_wrong_or_weak_token() {
    let project = sheet("on_commit = false");
    let served = Served::start(&project);
    let tokens = SCOPES.map(|scope| add_token(&project, scope));
    let document = served.send_as(&tokens[0], "GET /openapi.json", "").json();
    let (mut open, mut guarded) = (Vec::new(), 0);
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let parts = path.split('/').map(|part| if part.starts_with('{') { "1" } else { part });
            let request =
                format!("{} {}", method.to_uppercase(), parts.collect::<Vec<_>>().join("/"));
            if operation["security"] == json!([{}]) {
                open.push(path.as_str());
                continue;
            }
            guarded += 1;
            let scope = &operation["security"][0]["token"][0];
            let needed = SCOPES.iter().position(|known| scope == known).expect(&request);
            assert_eq!(needed == 0, method == "get", "{request} has the scope {scope}");
            assert_eq!(served.send(&request, &[], "{}").unwrap().status, 401, "{request}");
            assert_eq!(served.send_as("esa_guess", &request, "{}").status, 401, "{request}");
            for (has, token) in tokens.iter().enumerate() {
                let status = served.send_as(token, &request, "{}").status;
                assert_eq!(status == 403, has < needed, "{request} with {}: {status}", SCOPES[has]);
                assert!(status != 401 && status < 500, "{request}: {status}");
            }
        }
    }
    open.sort_unstable();
    assert_eq!(open, ["/api/v1/webhooks/{system}", "/healthz", "/readyz"]);
    assert!(guarded >= 25);
    assert_eq!(served.send("POST /api/v1/webhooks/data", &[], "{}").unwrap().status, 401);
    assert_eq!(served.send("HEAD /metrics", &[], "").unwrap().status, 401);
    for option in ["force", "confirm"] {
        let request = format!("POST /api/v1/systems/data/runs?{option}=true");
        assert_eq!(served.send_as(&tokens[1], &request, "").status, 403);
    }
}

#[test]
fn the_first_token_is_only_in_a_private_file_and_can_be_revoked() {
    let project = sheet("on_commit = false");
    let first = Served::start(&project).token.clone();
    let served = Served::start(&project);
    assert_eq!(served.token, first);
    assert_eq!(project.path("esa.token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    served.post("/systems/data/pause", "");
    let listed = project.esa("token list --json").exits(0).says("admin").stdout;
    let stored = project.rows("SELECT * FROM esa_api_tokens").concat();
    assert!(![served.log(), listed, stored].concat().contains(&first[4..]));
    assert!(
        served.log().lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
    );

    project.esa("token add first --scope read").exits(2).says("already");
    project.esa("token revoke frist").exits(2).says("first");
    project.esa("token revoke first").exits(0);
    served.expect(401, "GET /systems", "");
}

#[test]
fn no_grant_exposes_the_token_or_a_webhooks_secret() {
    // Under these names the adapter would offer them as structures.
    let project = Project::new(
        "[systems.data]\nadapter = \"csv\"\nallow.dir = { path = \".\", files = [\"*\"] }\n\
         [systems.other]\nadapter = \"csv\"\nwebhook.secret.file = \"hook.csv\"\n",
    );
    project.write("people.csv", TWO);
    project.write("hook.csv", "id,tide\n");
    let served = Served::start(&project);
    std::fs::hard_link(project.path("esa.token"), project.path("token.csv")).unwrap();
    let shown = project.esa("inspect data").says("people");
    let shown = shown.stdout + &shown.stderr;
    assert!(!shown.contains("tide") && !shown.contains(&served.token[4..12]), "{shown}");
}

#[test]
fn too_large_or_too_many_requests_are_refused_and_others_go_on() {
    let project = sheet("on_commit = false");
    let served = Served::start(&project);
    let large = format!("{{\"id\": \"{}\"}}", "x".repeat(1 << 20));
    assert!(served.expect(413, "POST /xrefs/a/b", &large)["error"].is_string());
    served.expect(400, "GET /runs?limit=1001", "");

    project
        .write("esa.toml", format!("serve.requests_per_second = 1\n{}", project.read("esa.toml")));
    served.post("/reload", "");
    let refusal = (0..200).map(|n| served.send_as(&format!("guess{n}"), "GET /metrics", ""));
    let refusal = refusal.into_iter().find(|response| response.status != 401).unwrap();
    assert!(refusal.status == 429 && refusal.head.contains("retry-after: 1"), "{refusal:?}");
    served.get("/systems");
    assert!((0..200).any(|_| served.send_as(&served.token, "GET /metrics", "").status == 429));
}
