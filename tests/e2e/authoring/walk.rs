//! The way from `esa new` to a two-way sync, which is the same in every language.

use std::path::Path;
use std::process::Command;

use esa_servers::json_server::JsonServer;
use serde_json::{Value as Json, json};

use crate::harness::{Project, Ran, run, summarise};

pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Runs commands in a folder of the project, with this `esa` on the path.
fn shell(project: &Project, folder: &str, commands: &str) -> Ran {
    let esa = project.command("");
    let own = Path::new(esa.get_program()).parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&path)));
    let mut shell = Command::new("sh");
    shell.args(["-ec", commands]).current_dir(project.path(folder)).env("PATH", path.unwrap());
    shell.envs(esa.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // Dependencies are kept for the next run, and optimising them would double the test's time.
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-adapter");
    shell.env_remove("CARGO_TARGET_DIR").env("CARGO_BUILD_BUILD_DIR", kept);
    shell.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CARGO_NET_OFFLINE", "true");
    shell.env("PIP_DISABLE_PIP_VERSION_CHECK", "1").env("npm_config_prefer_offline", "true");
    run(shell
        .envs(["audit", "fund", "update_notifier"].map(|it| (format!("npm_config_{it}"), "false"))))
}

/// A new adapter in the folder `crm`, and the server that it is configured for.
pub struct Walk {
    pub project: Project,
    pub server: JsonServer,
    tutorial: &'static str,
}

impl Walk {
    /// Runs a tutorial's first commands. The server also has `more` than the project's `db.json`.
    pub fn start(tutorial: &'static str, more: &[(&str, Json)]) -> Option<Walk> {
        let project = Project::empty();
        shell(&project, "", blocks(tutorial, "sh")[0]).exits(0);
        let mut data: Json = serde_json::from_str(&project.read("crm/db.json")).unwrap();
        more.iter().for_each(|(name, records)| data[name] = records.clone());
        let server = JsonServer::start(&data).unwrap()?;
        let config = project.read("crm/esa.toml").replace("http://127.0.0.1:3000", &server.url());
        project.write("crm/esa.toml", config);
        Some(Walk { project, server, tutorial })
    }

    pub fn run(&self, commands: &str) -> Ran {
        shell(&self.project, "crm", commands)
    }

    pub fn rows(&self, sql: &str) -> String {
        self.run(&format!("sqlite3 esa.db \"{sql}\"")).exits(0).stdout
    }

    pub fn sync(&self) -> String {
        summarise(&self.run("esa sync --json"))
    }

    /// Runs the README's commands and the rest of the tutorial's, and gives what they printed.
    pub fn follow(&self, adapt: impl Fn(&str) -> String) -> String {
        let readme = self.project.read("crm/README.md");
        let (mut all, mut said) = (blocks(&readme, "sh"), String::new());
        let further = blocks(self.tutorial, "sh").split_off(1);
        all.extend(further.into_iter().filter(|block| !readme.contains(block)));
        // That server is running, on a free port.
        for block in all.iter().filter(|it| !it.starts_with("npx --yes json-server@0.17.4 ")) {
            let Ran { stdout, stderr, .. } = self.run(&adapt(block)).exits(0);
            said += &(stdout + &stderr);
        }
        assert!(said.contains("contacts/update-sets-the-given-fields"), "{said}");
        assert_eq!(self.server.call("GET", "/contacts/1", Json::Null).unwrap()["visits"], 4);
        said
    }

    pub fn sync_both_ways(&self) {
        let server = &self.server;
        server.call("POST", "/contacts", json!({"name": "theirs"})).unwrap();
        server.call("PATCH", "/contacts/1", json!({"email": null})).unwrap();
        self.rows("INSERT INTO contacts (name) VALUES ('ours'); DELETE FROM contacts WHERE id = 2");
        assert_eq!(
            self.sync(),
            "pulled.created=1 pulled.updated=1 pushed.created=1 pushed.deleted=1"
        );
        let rows = self.rows("SELECT id, name, email FROM contacts ORDER BY id");
        assert_eq!(rows, "1|First Example|\n3|theirs|\n4|ours|\n");
        assert_eq!(server.call("GET", "/contacts/4", Json::Null).unwrap()["name"], "ours");
        assert!(server.call("GET", "/contacts/2", Json::Null).is_err());
    }
}
