//! A REST system that says when each write reached it, and can keep its answers back. It honours no
//! idempotency key, so a create that is sent twice shows as two people.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

const PAGE: usize = 1000;

pub struct People {
    pub url: String,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

#[derive(Default)]
pub struct Records {
    pub by_id: BTreeMap<u64, Value>,
    /// Requests for a whole page. A glance at a few records, to see their fields, is not one.
    pub listings: u64,
    /// When each came.
    pub writes: Vec<Instant>,
    last_id: u64,
}

struct Shared {
    records: Mutex<Records>,
    written: Condvar,
    /// How many writes are answered. Later ones are stored, and wait.
    answered: watch::Sender<usize>,
}

type Reply = Result<Json<Value>, StatusCode>;

impl Records {
    pub fn create(&mut self, values: Value) -> Option<Value> {
        self.last_id += 1;
        self.by_id.insert(self.last_id, json!({"id": self.last_id, "name": null, "note": null}));
        self.update(self.last_id, values)
    }

    pub fn update(&mut self, id: u64, values: Value) -> Option<Value> {
        let record = self.by_id.get_mut(&id)?;
        values.as_object()?.iter().for_each(|(name, value)| record[name] = value.clone());
        record["updated_at"] = format!("{:.6}", jiff::Timestamp::now()).into();
        Some(record.clone())
    }

    /// Each as `name|note`, in that order.
    pub fn lines(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap_or("NULL").to_owned();
        let line = |record: &Value| format!("{}|{}", text(&record["name"]), text(&record["note"]));
        let mut lines: Vec<String> = self.by_id.values().map(line).collect();
        lines.sort();
        lines
    }
}

impl Shared {
    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().expect("no request panics")
    }

    async fn write(&self, write: impl FnOnce(&mut Records) -> Option<Value>) -> Reply {
        let (record, count) = {
            let mut records = self.records();
            records.writes.push(Instant::now());
            (write(&mut records), records.writes.len())
        };
        self.written.notify_all();
        let _ = self.answered.subscribe().wait_for(|answered| count <= *answered).await;
        record.map(Json).ok_or(StatusCode::NOT_FOUND)
    }
}

async fn list(
    State(shared): State<Arc<Shared>>,
    Query(query): Query<HashMap<String, String>>,
) -> Reply {
    let number = |name: &str| query.get(name).and_then(|text| text.parse().ok());
    let time = |text: &str| text.parse::<jiff::Timestamp>().ok();
    let since = query.get("since").and_then(|since| time(since));
    let mut records = shared.records();
    records.listings += u64::from(number("limit") >= Some(PAGE));
    let changed = (records.by_id.values())
        .filter(|record| since.is_none() || record["updated_at"].as_str().and_then(time) >= since);
    let page = changed.skip(number("offset").unwrap_or(0)).take(number("limit").unwrap_or(100));
    Ok(Json(page.cloned().collect()))
}

fn routes() -> Router<Arc<Shared>> {
    type Own = State<Arc<Shared>>;
    let create = async |own: Own, Json(values)| own.write(|all| all.create(values)).await;
    let read = async |own: Own, Path(id): Path<u64>| {
        own.records().by_id.get(&id).cloned().map(Json).ok_or(StatusCode::NOT_FOUND)
    };
    let update =
        async |own: Own, Path(id), Json(values)| own.write(|all| all.update(id, values)).await;
    let delete = async |own: Own, Path(id): Path<u64>| own.write(|all| all.by_id.remove(&id)).await;
    Router::new()
        .route("/people", get(list).post(create))
        .route("/people/{id}", get(read).patch(update).delete(delete))
}

impl People {
    /// With people called `p1`, `p2` and so on, whose IDs are those numbers.
    pub fn start(count: u64) -> Result<People> {
        let mut records = Records::default();
        for number in 1..=count {
            records.create(json!({"name": format!("p{number}"), "note": "none"}));
        }
        let (records, answered) = (Mutex::new(records), watch::Sender::new(usize::MAX));
        let shared = Arc::new(Shared { records, written: Condvar::new(), answered });
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        runtime.spawn(axum::serve(listener, routes().with_state(shared.clone())).into_future());
        Ok(People { url, shared, _runtime: runtime })
    }

    /// The configuration of a system that maps these people to `table`, both ways. It ends in the
    /// mapping's own keys.
    pub fn system(&self, name: &str, table: &str, settings: &str) -> String {
        let url = &self.url;
        format!(
            "[systems.{name}]\nadapter = \"rest\"\n{settings}\n\
             allow.http = [{{ url = \"{url}/\", write = true }}]\nparams.base_url = \"{url}\"\n\
             [systems.{name}.params.structures.people]\npath = \"/people\"\nkey = \"id\"\n\
             modified = \"updated_at\"\nsince_param = \"since\"\n\
             paging = {{ style = \"offset\", limit_param = \"limit\", offset_param = \"offset\", size = {PAGE} }}\n\
             [systems.{name}.tables.{table}]\nstructure = \"people\"\ndirection = \"both\"\n\
             fields = {{ name = \"name\", note = \"note\" }}\n"
        )
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.shared.records()
    }

    /// Answers this many more writes, and keeps the later answers back until [`People::release`].
    pub fn hold_after(&self, more: usize) {
        self.shared.answered.send_replace(self.records().writes.len() + more);
    }

    pub fn is_holding(&self) -> bool {
        let answered = *self.shared.answered.borrow();
        self.records().writes.len() > answered
    }

    pub fn release(&self) {
        self.shared.answered.send_replace(usize::MAX);
    }

    /// When the write came that had this many before it.
    pub fn arrival(&self, index: usize, timeout: Duration) -> Result<Instant> {
        let is_early = |records: &mut Records| records.writes.len() <= index;
        let waited = self.shared.written.wait_timeout_while(self.records(), timeout, is_early);
        let arrival = waited.ok().and_then(|(records, _)| records.writes.get(index).copied());
        arrival.with_context(|| format!("no write came within {timeout:?}"))
    }
}
