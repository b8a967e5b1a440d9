//! json-server, a REST API over one JSON document.

use anyhow::Result;
use serde_json::Value as Json;

use crate::process::{Home, Running};
use crate::{tool, web};

pub struct JsonServer {
    _running: Running,
    _home: Home,
    port: u16,
}

impl JsonServer {
    /// Serves each array of `data` under its name. It gives none if json-server is not installed.
    pub fn start(data: &Json) -> Result<Option<JsonServer>> {
        let install = "npm install --prefix target/tools/json-server json-server@0.17.4";
        let script = tool::find("json-server/node_modules/.bin", "json-server", install);
        let Some((script, node)) = script.zip(tool::find("", "node", "apt-get install nodejs"))
        else {
            return Ok(None);
        };
        let (home, port) = (Home::own()?, tool::free_port()?);
        std::fs::write(home.path().join("db.json"), data.to_string())?;
        std::os::unix::fs::symlink(script, home.path().join("server.js"))?;
        let arguments = format!("server.js db.json --quiet --host 127.0.0.1 --port {port}");
        let _running = home.serve(&node, &arguments, "TERM")?;
        tool::patiently(&home, || web::call(port, "GET", "/db", "", &Json::Null))?;
        Ok(Some(JsonServer { _running, _home: home, port }))
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Calls its API. A null body is none.
    pub fn call(&self, method: &str, target: &str, body: Json) -> Result<Json> {
        web::call(self.port, method, target, "", &body)
    }
}
