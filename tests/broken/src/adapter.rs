//! The adapter's methods, over one structure whose writes are all delayed.

use std::time::Duration;

use esa_sdk::{
    Adapter, Batch, Collection, Deletions, Error, Field, Kind, Listing, NewRecord, Parameter,
    ParameterKind, Query, Record, Relation, Result, Revision, RunModes, Session, Structure, Values,
    Write, folder,
};

use crate::store::{Store, now};
use crate::{fail_if, is, listing, writes};

#[derive(Default)]
pub struct Broken {
    batch: Batch,
    /// Written to the file only by `end-sync`.
    unsaved: Option<Store>,
    last_chosen: u64,
    checks: u64,
    is_cursor_stuck: bool,
}

impl Broken {
    fn store(&self) -> Result<Store> {
        self.unsaved.clone().map_or_else(Store::load, Ok)
    }

    fn write(&mut self, write: Write) -> Result<Record> {
        // With delays, an earlier check would meet these faults first.
        if is("create-answers-an-old-record") || is("normalises-in-silence") {
            let mut store = self.store()?;
            let written = writes::apply(&mut store, &write);
            return store.save().and(written);
        }
        Err(self.batch.delay(write))
    }
}

impl Adapter for Broken {
    fn parameters(&mut self, _: &str) -> Result<Vec<Parameter>> {
        if is("parameters-read-the-folder") {
            std::fs::read_dir(folder::root())?;
        }
        let fault = Parameter::new("fault", ParameterKind::Text);
        Ok(vec![if is("default-of-another-kind") { fault.default(1) } else { fault }])
    }

    fn run_modes(&mut self) -> Result<RunModes> {
        Ok(if is("no-run-modes") { RunModes::empty() } else { RunModes::all() })
    }

    fn configure(&mut self, _: &str, force: bool) -> Result<bool> {
        Ok(force && !is("refuses-force"))
    }

    fn end_sync(&mut self) -> Result<()> {
        fail_if("end-sync-fails")?;
        self.unsaved.take().map_or(Ok(()), |store| store.save())
    }

    fn start_sync(&mut self, _: &Session) -> Result<()> {
        if is("writes-in-a-dry-run") {
            // Carries on as if the lock were a nicety.
            let _ = std::fs::write(folder::root().join("lock"), "");
        }
        Ok(())
    }

    fn need_sync_again(&mut self) -> Result<bool> {
        Ok(is("never-rests"))
    }

    fn sync_error_notify(&mut self, _: &str) {
        assert!(!is("panics-when-notified"), "nobody expects a failure");
    }

    fn progress_report(&mut self) -> Result<Option<String>> {
        Ok(Some(if is("plain-report") { "fine" } else { "<html>fine</html>" }.to_owned()))
    }

    fn current_time(&mut self) -> Result<Option<i64>> {
        Ok(Some(if is("clock-in-millis") { now() / 1000 } else { now() }))
    }

    fn structures(&mut self, _: &str) -> Result<Vec<Structure>> {
        let origin = if is("changing-origin") { now().to_string() } else { String::new() };
        Ok(vec![
            Structure::new("things")
                .origin(origin)
                .writable()
                .locks()
                .idempotent_create()
                .timestamped(),
        ])
    }

    fn fields(&mut self, structure: &str, locale: &str) -> Result<Vec<Field>> {
        if structure == "parts" {
            fail_if("collection-without-fields")?;
            return Ok(vec![Field::new("label", Kind::Text)]);
        }
        let note = if is("translated-names") && locale != "en" { "Notiz" } else { "note" };
        Ok(vec![
            Field::new("name", Kind::Text).required().identifying(),
            Field::new(note, Kind::Text),
            Field::new("amount", Kind::Decimal),
        ])
    }

    fn relations(&mut self, _: &str, _: &str) -> Result<Vec<Relation>> {
        Ok(vec![Relation::new(
            "parent",
            if is("relation-to-nowhere") { "others" } else { "things" },
        )])
    }

    fn collections(&mut self, _: &str, _: &str) -> Result<Vec<Collection>> {
        Ok(vec![Collection::new("parts")])
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        if self.is_cursor_stuck {
            fail_if("cursor-stays-open")?;
        }
        listing::records(&self.store()?, query)
    }

    fn on_call(&mut self, method: &'static str, _: &str) {
        // Only a cursor that was read beyond its first page is leased.
        match method {
            "get-modified-paged" => self.is_cursor_stuck = true,
            "lease-cursor" => self.is_cursor_stuck = false,
            _ => {}
        }
    }

    fn deleted(&mut self, query: &Query) -> Result<Deletions> {
        listing::deletions(&self.store()?, query)
    }

    fn count_range(&mut self, _: &str, min: &str, max: &str) -> Result<u64> {
        let range = min.parse().unwrap_or(0)..max.parse().unwrap_or(0);
        Ok(self.store()?.things.keys().filter(|id| range.contains(*id)).count() as u64)
    }

    fn read(&mut self, _: &str, id: &str) -> Result<Record> {
        match self.store()?.record(id) {
            Err(Error::NotFound) if is("missing-is-a-failure") => {
                Err(Error::record("no such thing"))
            }
            Ok(record) if is("read-differs") => Ok(record.with("note", "only `read` says this")),
            answer => answer,
        }
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        let mut ids = ids.to_vec();
        if is("read-many-sorts") {
            ids.sort();
        }
        Ok(ids.iter().map(|id| self.read(structure, id)).collect())
    }

    fn choose_id(&mut self, _: &str, _: &Values) -> Result<Option<String>> {
        self.last_chosen = self.last_chosen.max(self.store()?.last_id) + 1;
        // A chosen ID would stop the second create by itself.
        Ok((!is("forgets-idempotency-keys")).then(|| self.last_chosen.to_string()))
    }

    fn create(&mut self, _: &str, new: NewRecord) -> Result<Record> {
        self.write(Write::Create(new))
    }

    fn update(&mut self, _: &str, id: &str, seen: &Revision, changes: Values) -> Result<Record> {
        self.write(Write::Update { id: id.to_owned(), last_seen: seen.clone(), changes })
    }

    fn delete(&mut self, _: &str, id: &str, seen: &Revision) -> Result<()> {
        self.write(Write::Delete { id: id.to_owned(), last_seen: seen.clone() }).map(drop)
    }

    fn check_delayed(&mut self, _: &str, token: &str) -> Result<Record> {
        if is("delayed-for-ever") {
            return Err(Error::delayed(token, Duration::from_millis(50)));
        }
        self.checks += 1;
        let token = if is("results-in-order-of-asking") { &self.checks.to_string() } else { token };
        let mut store = self.store()?;
        let written = self.batch.check(token, |all| {
            Ok(all.iter().map(|write| writes::apply(&mut store, write)).collect())
        });
        if is("saves-at-the-end") {
            self.unsaved = Some(store);
            return written;
        }
        store.save().and(written)
    }
}
