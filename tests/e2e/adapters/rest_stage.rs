//! A small JSON API with a hook for faults, and a project that syncs with it.

use std::sync::{Arc, Mutex, MutexGuard};

use esa_servers::web::{Reply, Request, Web};
use serde_json::{Value as Json, json};

use crate::harness::Project;

pub const STAMP: &str = "2026-01-01T10:00:00Z";
pub const SINCE: &str = "modified = \"updated_at\"\nsince_param = \"since\"";
pub const PULL: &str = "direction = \"pull\"\ndeletes = \"propagate\"";
pub const BOTH: &str = "direction = \"both\"\ndeletes = \"propagate\"";

/// Sees each request first, and may answer it.
type Fault = Box<dyn FnMut(&Request, &mut Api) -> Option<Reply> + Send>;

/// `/people`, with every paging style.
#[derive(Default)]
pub struct Api {
    pub people: Vec<Json>,
    /// The most records in a page.
    pub cap: Option<usize>,
    pub requests: Vec<Request>,
    fault: Option<Fault>,
}

pub fn person(id: usize) -> Json {
    json!({"id": id, "name": format!("p{id}"), "updated_at": STAMP})
}

/// Where a request for the list starts, as it counts from 0.
pub fn start_of(request: &Request) -> Option<usize> {
    let number = |name| request.query(name).map(|text| text.parse::<usize>().unwrap());
    let by_page = || Some(number("page")?.saturating_sub(1) * number("limit")?);
    let is_list = request.method == "GET" && request.path() == "/people";
    is_list.then(|| number("offset").or_else(by_page).or(number("after")).unwrap_or(0))
}

impl Api {
    /// The records that a request for the list gets, and whether more follow.
    pub fn page(&self, request: &Request) -> (Vec<Json>, bool) {
        let number = |name| request.query(name).map(|text| text.parse::<usize>().unwrap());
        let (since, after) = (request.query("since"), number("after").map(|id| id as u64));
        let is_wanted = |person: &&Json| {
            person["updated_at"].as_str() >= since.as_deref() && person["id"].as_u64() > after
        };
        let size = number("limit").into_iter().chain(self.cap).min().unwrap_or(usize::MAX);
        let skip = number("offset")
            .or(number("page").map(|page| page.saturating_sub(1) * size))
            .unwrap_or(0);
        let mut rest = self.people.iter().filter(is_wanted).skip(skip).cloned();
        (rest.by_ref().take(size).collect(), rest.next().is_some())
    }

    pub fn answer(&mut self, request: &Request) -> Reply {
        let id = request.path().strip_prefix("/people/").and_then(|id| id.parse::<u64>().ok());
        let index = self.people.iter().position(|person| person["id"].as_u64() == id);
        let sent = || serde_json::from_str::<Json>(&request.body).unwrap();
        match (request.method.as_str(), request.path(), index) {
            ("GET", "/people", _) => {
                let (people, more) = self.page(request);
                let reply = Reply::new(200, json!(people));
                let page = request.query("page").map_or(1, |page| page.parse().unwrap());
                let limit = request.query("limit").unwrap_or_default();
                let link = format!("</people?limit={limit}&page={}>; rel=\"next\"", page + 1);
                if more && request.query("since").is_none() {
                    reply.with("Link", link)
                } else {
                    reply
                }
            }
            ("POST", "/people", _) => {
                let mut new = sent();
                let last = self.people.iter().filter_map(|person| person["id"].as_u64()).max();
                (new["id"], new["updated_at"]) = (json!(last.unwrap_or(0) + 1), json!(STAMP));
                self.people.push(new.clone());
                Reply::new(201, new)
            }
            ("GET", _, Some(index)) => Reply::new(200, &self.people[index]),
            ("PATCH", _, Some(index)) => {
                for (name, value) in sent().as_object().unwrap() {
                    self.people[index][name] = value.clone();
                }
                Reply::new(200, &self.people[index])
            }
            ("DELETE", _, Some(index)) => {
                self.people.remove(index);
                Reply::new(204, "")
            }
            _ => Reply::new(404, "{}"),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.people.iter().map(|person| person["name"].as_str().unwrap()).collect()
    }

    pub fn count(&self, method: &str) -> usize {
        self.requests.iter().filter(|request| request.method == method).count()
    }
}

pub struct Stage {
    pub project: Project,
    pub web: Web,
    api: Arc<Mutex<Api>>,
}

/// The system `api` with the structure and table `people`.
pub fn system(url: &str, structure: &str, mapping: &str) -> String {
    format!(
        "[systems.api]\nadapter = \"rest\"\nallow.http = [{{ url = \"{url}/\", write = true }}]\n\
         params.base_url = \"{url}\"\n[systems.api.params.structures.people]\npath = \"/people\"\n\
         {structure}\n[systems.api.tables.people]\n{mapping}\n"
    )
}

impl Stage {
    pub fn new(people: usize, structure: &str, mapping: &str) -> Stage {
        let people = (1..=people).map(person).collect();
        let api = Arc::new(Mutex::new(Api { people, ..Api::default() }));
        let served = api.clone();
        let web = Web::start(move |request| {
            let mut api = served.lock().unwrap();
            api.requests.push(request.clone());
            let mut fault = api.fault.take();
            let reply = fault.as_mut().and_then(|fault| fault(request, &mut api));
            api.fault = fault;
            reply.unwrap_or_else(|| api.answer(request))
        });
        let web = web.unwrap();
        Stage { project: Project::new(&system(&web.url(), structure, mapping)), web, api }
    }

    /// The same, after its first sync.
    pub fn synced(people: usize, structure: &str, mapping: &str) -> Stage {
        let stage = Stage::new(people, structure, mapping);
        assert_eq!(stage.project.sync(), format!("pulled.created={people}"));
        stage
    }

    pub fn api(&self) -> MutexGuard<'_, Api> {
        self.api.lock().unwrap()
    }

    pub fn fault(&self, fault: impl FnMut(&Request, &mut Api) -> Option<Reply> + Send + 'static) {
        self.api().fault = Some(Box::new(fault));
    }

    /// A fault that is over once it has answered.
    pub fn fault_once(&self, fault: impl Fn(&Request, &mut Api) -> Option<Reply> + Send + 'static) {
        let mut is_over = false;
        self.fault(move |request, api| {
            let reply = if is_over { None } else { fault(request, api) };
            is_over |= reply.is_some();
            reply
        });
    }

    pub fn mend(&self) {
        self.api().fault = None;
    }

    pub fn names(&self) -> Vec<String> {
        self.project.rows("SELECT name FROM people ORDER BY id")
    }
}
