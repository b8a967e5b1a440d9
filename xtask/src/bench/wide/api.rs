//! An incremental source: a REST list that finds what changed since a time without reading the rest.

use std::sync::{Arc, RwLock};

use anyhow::Result;
use esa_servers::web::{Reply, Request, Web};

use super::data::Data;
use crate::bench::adapters::json;
use crate::bench::people;

/// Each record's `updated_at` and JSON, in that order.
type Records = Vec<(String, String)>;

pub struct Api {
    web: Web,
    records: Arc<RwLock<Records>>,
}

fn list(records: &Records, request: &Request) -> Result<String> {
    let number = |name| request.query(name).map_or(Ok(0), |text| text.parse());
    let since = request.query("since").unwrap_or_default();
    let newer = &records[records.partition_point(|(updated_at, _)| *updated_at < since)..];
    let page = newer.iter().skip(number("offset")?).take(number("limit")?);
    Ok(format!("[{}]", page.map(|(_, object)| &**object).collect::<Vec<_>>().join(",")))
}

impl Api {
    pub fn start() -> Result<Api> {
        let records = Arc::<RwLock<Records>>::default();
        let served = records.clone();
        let web = Web::start(move |request| {
            match list(&served.read().expect("the benchmark has panicked"), request) {
                Ok(body) => Reply::new(200, body).with("content-type", "application/json"),
                Err(why) => Reply::new(400, why),
            }
        })?;
        Ok(Api { web, records })
    }

    /// Answers with the bytes of the whole list.
    pub fn serve(&self, data: Data) -> u64 {
        let render = |person: [String; 11]| (person[10].clone(), json::render(&person));
        let mut records = self.records.write().expect("the server has panicked");
        *records = people::records(data.count, data.changed_every).map(render).collect();
        records.sort();
        records.iter().map(|(_, object)| object.len() as u64).sum()
    }

    pub fn system(&self) -> String {
        let url = self.web.url();
        format!(
            r#"[systems.api]
adapter = "rest"
allow.http = [{{ url = "{url}/", write = true }}]
params.base_url = "{url}"
[systems.api.params.structures.people]
path = "/people"
modified = "updated_at"
since_param = "since"
paging = {{ style = "offset", size = 1000 }}
"#
        )
    }
}
