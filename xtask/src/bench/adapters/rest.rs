//! A paged JSON API whose records are rendered beforehand, so that it costs its clients next to nothing,
//! and dlt as one of them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, bail};
use esa_servers::web::{Reply, Request, Web};

use super::trial::{Person, Remote, Tool, WHOLE, pick};
use super::{json, table};
use crate::bench::contender::{Contender, Peers};
use crate::tools;

/// The JSON of the record with the ID 1, then 2, and so on.
#[derive(Clone)]
struct Records(Arc<Mutex<Vec<String>>>);

impl Records {
    fn lock(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().expect("the server has panicked")
    }

    fn answer(&self, request: &Request) -> Result<String> {
        let mut records = self.lock();
        let id = request.path().strip_prefix("/people/").map(str::parse::<usize>).transpose()?;
        let index =
            id.map(|id| id.checked_sub(1).filter(|at| *at < records.len()).context("no such ID"));
        let mut person = Person::default();
        let index = match (request.method.as_str(), index.transpose()?) {
            ("GET", None) => {
                let number =
                    |name, usual| request.query(name).map_or(Ok(usual), |text| text.parse());
                let rest = records.get(number("offset", 0)?..).unwrap_or_default();
                return Ok(format!(
                    "[{}]",
                    rest[..rest.len().min(number("limit", 1000)?)].join(",")
                ));
            }
            ("GET", Some(index)) => return Ok(records[index].clone()),
            ("PATCH", Some(index)) => json::merge(&mut person, &records[index]).map(|()| index)?,
            ("POST", None) => {
                records.push(String::new());
                records.len() - 1
            }
            _ => bail!("no such route"),
        };
        json::merge(&mut person, &request.body)?;
        person[0] = (index + 1).to_string();
        records[index] = json::render(&person);
        Ok(records[index].clone())
    }
}

struct Api {
    web: Web,
    records: Records,
}

pub fn start(people: &[Person], _: &Path) -> Result<Box<dyn Remote>> {
    let records = Records(Arc::new(Mutex::new(people.iter().map(json::render).collect())));
    let served = records.clone();
    let web = Web::start(move |request| match served.answer(request) {
        Ok(body) => Reply::new(200, body).with("content-type", "application/json"),
        Err(why) => Reply::new(400, why),
    })?;
    Ok(Box::new(Api { web, records }))
}

impl Remote for Api {
    /// Like dlt, esa has to discover the fields.
    fn settings(&self) -> String {
        let (url, mapping) =
            (self.url(), table::mapping(r#"types = { updated_at = "timestamp" }"#));
        format!(
            r#"adapter = "rest"
allow.http = [{{ url = "{url}/", write = true }}]
params.base_url = "{url}"
params.structures.people = {{ path = "/people", paging = {{ style = "offset", size = 1000 }} }}
{mapping}"#
        )
    }

    fn columns(&self) -> &'static [usize] {
        WHOLE
    }

    fn url(&self) -> String {
        self.web.url()
    }

    fn edit(&mut self, people: &[Person], edited: &[usize]) -> Result<()> {
        edited.iter().for_each(|index| self.records.lock()[*index] = json::render(&people[*index]));
        Ok(())
    }

    fn read(&self) -> Result<Vec<Vec<String>>> {
        self.records.lock().iter().map(|object| Ok(pick(&json::parse(object)?, WHOLE))).collect()
    }
}

/// With the path of its Python.
struct Dlt(PathBuf);

pub fn dlt(peers: &Peers) -> Result<Box<dyn Tool>> {
    let Contender::Dlt(python) = peers.get("dlt")? else { bail!("dlt is not installed") };
    Ok(Box::new(Dlt(python)))
}

impl Dlt {
    fn python(&self, folder: &Path) -> Command {
        let mut python = Command::new(&self.0);
        python.env("RUNTIME__DLTHUB_TELEMETRY", "false").env("DLT_DATA_DIR", folder.join("dlt"));
        python
    }
}

impl Tool for Dlt {
    fn name(&self) -> &'static str {
        "dlt 1.31"
    }

    fn prepare(&self, _: &dyn Remote, folder: &Path) -> Result<Command> {
        let mut python = self.python(folder);
        python.args(["-c", "import dlt.sources.rest_api, sqlalchemy"]);
        Ok(python)
    }

    fn sync(&self, remote: &dyn Remote, folder: &Path) -> Command {
        let (mut python, script) =
            (self.python(folder), tools::root().join("xtask/peers/dlt_rest.py"));
        python.arg(script).arg(remote.url()).arg(folder.join(table::DATABASE));
        python
    }

    /// It stores a decimal as a float, and spells a timestamp in its own way.
    fn read(&self, columns: &[usize], folder: &Path) -> Result<Vec<Vec<String>>> {
        table::read(folder, columns, |name| match name {
            "balance" => "printf('%.2f', balance)",
            "updated_at" => "replace(substr(updated_at, 1, 19), ' ', 'T') || 'Z'",
            name => name,
        })
    }
}
