//! Gitea on SQLite, which reaches nothing but its own port.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value as Json, json};

use crate::process::{Home, Running};
use crate::{tool, web};

/// Owns every repository.
pub const USER: &str = "tester";

pub struct Gitea {
    _running: Running,
    _home: Home,
    port: u16,
    pub token: String,
}

fn settings(port: u16, page_size: usize) -> String {
    format!(
        "RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = {page_size}
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[metrics]
ENABLED = false
[actions]
ENABLED = false
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"
    )
}

impl Gitea {
    /// It caps every page at `page_size` records. It gives none if Gitea is not installed.
    pub fn start(page_size: usize) -> Result<Option<Gitea>> {
        let install = "micromamba create -p target/tools/gitea -c conda-forge gitea";
        let Some(installed) = tool::find("gitea/bin", "gitea", install) else { return Ok(None) };
        let (home, port) = (Home::new()?, tool::free_port()?);
        // The user that it runs as may not be able to reach the installed file.
        let program = home.path().join("gitea");
        fs::hard_link(&installed, &program)
            .or_else(|_| fs::copy(&installed, &program).map(drop))?;
        let config = home.path().join("app.ini");
        fs::write(&config, settings(port, page_size))?;
        home.give(&config)?;

        let folder = home.path().display();
        let gitea =
            format!("HOME={folder} {folder}/gitea --work-path {folder} --config {folder}/app.ini");
        home.run("env", &format!("{gitea} migrate"))?;
        let create = format!(
            "{gitea} admin user create --username {USER} --email {USER}@example.com \
             --random-password --must-change-password=false --access-token"
        );
        let printed = home.command("env").args(create.split_whitespace()).output()?;
        let words = String::from_utf8_lossy(&printed.stdout);
        let token = words.split_whitespace().find(|word| word.len() == 40);
        let token = token.with_context(|| format!("no token: {printed:?}"))?.to_owned();

        let _running = home.serve("env".as_ref(), &format!("{gitea} web"), "KILL")?;
        tool::patiently(&home, || web::call(port, "GET", "/api/v1/version", "", &Json::Null))?;
        Ok(Some(Gitea { _running, _home: home, port, token }))
    }

    /// Of its API.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/api/v1", self.port)
    }

    /// Calls its API. A null body is none.
    pub fn call(&self, method: &str, target: &str, body: Json) -> Result<Json> {
        let login = format!("authorization: token {}\r\n", self.token);
        web::call(self.port, method, &format!("/api/v1{target}"), &login, &body)
    }

    /// Creates a private repository, and answers with its full name.
    pub fn repository(&self, name: &str) -> Result<String> {
        self.call("POST", "/user/repos", json!({"name": name, "private": true}))?;
        Ok(format!("{USER}/{name}"))
    }
}
