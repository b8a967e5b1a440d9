//! `esa serve`

mod access;
mod cluster;
mod fuzzing;
mod lifecycle;
mod operations;
mod pushing;
mod requests;
mod triggers;

use std::ops::Deref;

use esa_servers::{Daemon, Response};
use serde_json::Value as Json;

use crate::harness::Project;

pub const BOTH: &str = "direction = \"both\"\ndeletes = \"propagate\"";
pub const TWO: &str = "id,name\n1,Ann\n2,Bob\n";

#[track_caller]
pub fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    esa_servers::until(what, || Ok(is_so())).unwrap();
}

/// [`Project::csv`] with [`BOTH`] and [`TWO`], and these settings of the system.
pub fn sheet(settings: &str) -> Project {
    let project = Project::csv(BOTH, TWO);
    project.edit("esa.toml", "adapter = \"csv\"", &format!("adapter = \"csv\"\n{settings}"));
    project
}

/// A daemon, and its first token.
pub struct Served {
    pub daemon: Daemon,
    pub token: String,
}

impl Deref for Served {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

impl Served {
    pub fn start(project: &Project) -> Served {
        let daemon = Daemon::start(project.command("")).unwrap();
        Served { daemon, token: project.read("esa.token").trim().to_owned() }
    }

    pub fn send_as(&self, token: &str, request: &str, body: &str) -> Response {
        self.send(request, &[format!("Authorization: Bearer {token}")], body).unwrap()
    }

    /// `request` is such as `GET /runs`, below `/api/v1`.
    #[track_caller]
    pub fn expect(&self, status: u16, request: &str, body: &str) -> Json {
        let response = self.send_as(&self.token, &request.replacen(" /", " /api/v1/", 1), body);
        assert_eq!(response.status, status, "{request}: {}", response.body);
        response.json()
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Json {
        self.expect(200, &format!("GET {target}"), "")
    }

    #[track_caller]
    pub fn post(&self, target: &str, body: &str) -> Json {
        self.expect(200, &format!("POST {target}"), body)
    }

    #[track_caller]
    pub fn system(&self, name: &str) -> Json {
        self.get(&format!("/systems/{name}"))
    }

    /// Waits until it has run, and nothing is due within the next ten minutes.
    #[track_caller]
    pub fn rests(&self, name: &str) -> Json {
        let soon = jiff::Timestamp::now() + std::time::Duration::from_secs(600);
        let mut state = Json::Null;
        until(&format!("{name} rests"), || {
            state = self.system(name);
            let next = state["next_run"].as_str().map(|at| at.parse::<jiff::Timestamp>().unwrap());
            state["running"].is_null()
                && !state["last_run"].is_null()
                && next.is_none_or(|at| at > soon)
        });
        state
    }

    #[track_caller]
    pub fn run_count(&self, system: &str) -> usize {
        self.get(&format!("/runs?system={system}&limit=1000"))["runs"].as_array().unwrap().len()
    }
}
