//! The adapter of a model system. Each call first lets the world take a step.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use esa_model::adapter::{Access, Adapter, Call, CallError, Launcher, ProtocolVersion, Usage};
use esa_model::helper::{HelperApi, IdOrder};
use esa_model::metadata::{Collection, Field, Operations, Parameter, Relation, RunMode, Structure};
use esa_model::page::{Cursor, DataPage, Page, Query};
use esa_model::record::{Micros, NamedValue, NewRecord, Record, Revision};
use esa_model::value::Kind as ValueKind;

use super::TICK;
use super::listing::OpenListing;
use super::writes::{Request, tag_in};
use crate::chance::{Fault, Kind};
use crate::scenario::{Deletions, Ids, Listing, Paging, Traits};
use crate::thing::{FIELDS, TABLE, TAG};
use crate::world::{Shared, World};

pub struct ModelLauncher {
    pub world: Shared,
    pub system: usize,
}

impl Launcher for ModelLauncher {
    fn launch(&self, helper: Arc<dyn HelperApi>, _: Access) -> anyhow::Result<Box<dyn Adapter>> {
        let mut world = self.world.lock();
        world.running = self.system;
        Ok(Box::new(Instance {
            world: self.world.clone(),
            system: self.system,
            traits: world.systems[self.system].traits,
            helper,
            stopped: false,
            listing: None,
            deleted: Vec::new(),
            reads: BTreeMap::new(),
            delayed: Vec::new(),
        }))
    }
}

enum Delayed {
    Waiting(Request),
    Done(Call<Record>),
}

struct Instance {
    world: Shared,
    system: usize,
    traits: Traits,
    helper: Arc<dyn HelperApi>,
    stopped: bool,
    listing: Option<OpenListing>,
    deleted: Vec<String>,
    /// The version of each record when it was last read.
    reads: BTreeMap<String, u64>,
    /// By token. Those still waiting when the instance ends are never done.
    delayed: Vec<Delayed>,
}

impl Instance {
    fn call<T>(
        &mut self,
        name: &'static str,
        kind: Kind,
        work: impl FnOnce(&mut Self, &mut World, Option<Fault>) -> Call<T>,
    ) -> Call<T> {
        if self.stopped {
            return Err(CallError::Stopped("the instance has stopped".into()));
        }
        let shared = self.world.clone();
        let mut world = shared.lock();
        let result = match world.step(name, kind) {
            Some(Fault::Crash) => Err(CallError::Stopped("the process has died".into())),
            Some(Fault::Refused(error)) => Err(error),
            Some(Fault::Lost(error)) => {
                let _ = work(self, &mut world, None);
                world.oracle.reply_lost(self.system);
                Err(error)
            }
            fault => work(self, &mut world, fault),
        };
        if kind == Kind::Create
            && matches!(result, Err(CallError::RecordFailed(_) | CallError::Unsupported))
        {
            world.oracle.create_refused(self.system);
        }
        // A stopped instance is not asked to close its cursor.
        self.stopped = matches!(result, Err(CallError::Stopped(_)));
        if self.stopped {
            shared.end_paging(&mut world);
        }
        result
    }

    fn answer<T>(&mut self, name: &'static str, answer: T) -> Call<T> {
        self.call(name, Kind::Routine, |_, _, _| Ok(answer))
    }

    fn page(&mut self, world: &mut World, fault: Option<Fault>) -> Page {
        let open = self.listing.as_mut().expect("an open listing");
        if self.traits.paging == Paging::Offset && open.pages > 0 {
            world.shift_pages(self.system, &open.unshown);
        }
        let page = world.systems[self.system].page(open, fault);
        world.say(format!("    listed {:?}", page.ids().iter().collect::<Vec<_>>()));
        if page.end.is_some() {
            for tag in &open.unshown {
                world.troubled = true;
                world.oracle.hidden(self.system, *tag);
            }
        }
        page
    }

    fn read_one(&mut self, world: &mut World, id: &str) -> Call<Record> {
        world.say(format!("    read {id}"));
        let model = &world.systems[self.system];
        let record = model.record(id).ok_or(CallError::NotFound)?;
        self.reads.insert(id.to_owned(), model.records[id].version);
        Ok(record)
    }

    fn write(&mut self, name: &'static str, kind: Kind, request: Request) -> Call<Record> {
        self.call(name, kind, |this, world, _| {
            if !this.traits.delays {
                return world.carry_out(this.system, &request);
            }
            world.count("delayed write");
            this.delayed.push(match world.rng.bool() {
                true => Delayed::Done(world.carry_out(this.system, &request)),
                false => Delayed::Waiting(request),
            });
            let token = (this.delayed.len() - 1).to_string();
            Err(CallError::Delayed { token, after: Duration::ZERO })
        })
    }

    fn change(&self, id: &str, last_seen: &Revision, values: Option<&[NamedValue]>) -> Request {
        Request::Change {
            id: id.to_owned(),
            last_seen: last_seen.clone(),
            last_read: self.reads.get(id).copied(),
            values: values.map(<[_]>::to_vec),
        }
    }

    fn check(&mut self, name: &'static str, kind: Kind, token: &str) -> Call<Record> {
        let index: usize = token.parse().expect("our own token");
        let result = self.call(name, kind, |this, world, _| match &this.delayed[index] {
            Delayed::Done(result) => result.clone(),
            Delayed::Waiting(request) => {
                let result = world.carry_out(this.system, request);
                this.delayed[index] = Delayed::Done(result.clone());
                match world.rng.u8(..4) {
                    0 => Err(CallError::Delayed { token: token.into(), after: Duration::ZERO }),
                    _ => result,
                }
            }
        });
        // These errors promise that nothing was written.
        use CallError::{OptimisticLockFailure, RecordFailed, Unsupported};
        match (&result, &self.delayed[index]) {
            (Err(RecordFailed(_) | OptimisticLockFailure | Unsupported), Delayed::Done(done)) => {
                done.clone()
            }
            _ => result,
        }
    }
}

/// Methods whose answer is always the same.
macro_rules! constant {
    ($($name:ident($($argument:ty),*) -> $result:ty = $answer:expr;)*) => {$(
        fn $name(&mut self, $(_: $argument),*) -> Call<$result> {
            self.answer(stringify!($name), $answer)
        }
    )*};
}

impl Adapter for Instance {
    constant! {
        get_parameters_meta(&str) -> Vec<Parameter> = Vec::new();
        get_allowed_run_modes() -> Vec<RunMode> = vec![RunMode::Manual];
        end_sync() -> () = ();
        need_sync_again() -> bool = false;
        lease_session() -> () = ();
        lease_cursor(&str) -> () = ();
        sync_error_notify(&str) -> () = ();
        release() -> () = ();
        get_relations(&str, &str) -> Vec<Relation> = Vec::new();
        get_collections(&str, &str) -> Vec<Collection> = Vec::new();
        get_progress_report() -> Option<String> = None;
        get_detailed_report() -> Option<String> = None;
    }

    fn configure(&mut self, system: &str, _: bool) -> Call<Option<String>> {
        self.answer("configure", Some(system.to_owned()))
    }

    fn start_sync(&mut self, system: &str, _: Access) -> Call<ProtocolVersion> {
        self.call("start_sync", Kind::Routine, |_, world, _| {
            world.say(format!("  cycle of {system}"));
            world.oracle.cycle_starts();
            Ok(ProtocolVersion { major: 1, minor: 1 })
        })
    }

    fn get_current_utc_time(&mut self) -> Call<Option<Micros>> {
        self.call("get_current_utc_time", Kind::Routine, |this, world, _| {
            // Between two ticks, so that no stamp is close to a time that the core derives.
            Ok(this.traits.tells_time.then(|| world.systems[this.system].clock - TICK / 4))
        })
    }

    fn get_structure_list(&mut self, _: &str) -> Call<Vec<Structure>> {
        let structure = Structure {
            name: TABLE.to_owned(),
            operations: Operations { create: true, update: true, delete: true },
            locks: self.traits.locks,
            idempotent_create: self.traits.idempotent,
            timestamped: self.traits.listing == Listing::Time,
            ..Structure::default()
        };
        self.answer("get_structure_list", vec![structure])
    }

    fn get_field_list(&mut self, _: &str, _: &str) -> Call<Vec<Field>> {
        let field = |name: &str| Field {
            name: name.to_owned(),
            label: name.to_owned(),
            kind: ValueKind::Text,
            required: false,
            identifying: false,
            settable_on_create: true,
            settable_on_update: true,
            max_length: None,
            empty_is_null: false,
            untyped: false,
        };
        self.answer("get_field_list", [TAG].into_iter().chain(FIELDS).map(field).collect())
    }

    fn get_modified(&mut self, query: &Query) -> Call<Option<Page>> {
        if self.traits.paging != Paging::None {
            return self.answer("get_modified", None);
        }
        self.call("get_modified", Kind::Page, |this, world, fault| {
            this.listing = Some(world.systems[this.system].open(query));
            Ok(Some(this.page(world, fault)))
        })
    }

    fn get_modified_paged(&mut self, query: &Query) -> Call<Cursor> {
        self.call("get_modified_paged", Kind::Routine, |this, world, _| {
            this.listing = Some(world.systems[this.system].open(query));
            world.paging = true;
            Ok(Cursor { id: "records".into(), estimate: None })
        })
    }

    fn get_deleted(&mut self, query: &Query) -> Call<Option<Vec<String>>> {
        self.call("get_deleted", Kind::Routine, |this, world, _| {
            this.deleted = world.systems[this.system].deleted(query);
            let told = match this.traits.deletions {
                Deletions::Listed => return Ok(Some(this.deleted.clone())),
                Deletions::Paged => return Ok(None),
                Deletions::Untold => return Err(CallError::Unsupported),
                Deletions::Tracked => this.helper.track_deleted(TABLE, this.deleted.clone()),
                Deletions::Counted => this.helper.detect_deleted(TABLE, IdOrder::Text),
            };
            told.map(|()| Some(Vec::new())).map_err(|error| CallError::Fatal(error.to_string()))
        })
    }

    fn get_deleted_paged(&mut self, _: &Query) -> Call<Cursor> {
        self.answer("get_deleted_paged", Cursor { id: "deleted".into(), estimate: None })
    }

    fn read_data_page(&mut self, cursor: &str, _: u32) -> Call<DataPage> {
        self.call("read_data_page", Kind::Page, |this, world, fault| {
            if cursor == "records" {
                return Ok(DataPage::Records(this.page(world, fault)));
            }
            let ids = this.deleted.pop().into_iter().collect();
            Ok(DataPage::Deleted { ids, last: this.deleted.is_empty() })
        })
    }

    fn close_cursor(&mut self, _: &str) -> Call<()> {
        let result = self.answer("close_cursor", ());
        // The core asks again at once, and that call is a step too.
        if !matches!(result, Err(CallError::TryAgain { after: Some(Duration::ZERO), .. })) {
            self.world.end_paging(&mut self.world.lock());
        }
        result
    }

    fn count_range(&mut self, _: &str, min: &str, max: &str) -> Call<u64> {
        self.call("count_range", Kind::Routine, |this, world, _| {
            let ids = world.systems[this.system].ids();
            Ok(ids.iter().filter(|id| (min..=max).contains(&id.as_str())).count() as u64)
        })
    }

    fn read(&mut self, _: &str, id: &str) -> Call<Record> {
        self.call("read", Kind::Read, |this, world, _| this.read_one(world, id))
    }

    fn read_many(&mut self, _: &str, ids: &[String]) -> Call<Vec<Call<Record>>> {
        self.call("read_many", Kind::Read, |this, world, _| {
            let count = world.rng.usize(1..=ids.len());
            match this.traits.reads_many {
                true => Ok(ids[..count].iter().map(|id| this.read_one(world, id)).collect()),
                false => Err(CallError::Unsupported),
            }
        })
    }

    fn choose_id(&mut self, _: &str, values: &[NamedValue]) -> Call<Option<String>> {
        self.call("choose_id", Kind::Read, |this, world, _| {
            let chooses = this.traits.ids != Ids::Assigned;
            Ok(chooses.then(|| world.systems[this.system].new_id(tag_in(values))))
        })
    }

    fn create(&mut self, _: &str, new: &NewRecord) -> Call<Record> {
        self.write("create", Kind::Create, Request::Create(new.clone()))
    }

    fn update(&mut self, _: &str, id: &str, seen: &Revision, new: &[NamedValue]) -> Call<Record> {
        self.write("update", Kind::Change, self.change(id, seen, Some(new)))
    }

    fn delete(&mut self, _: &str, id: &str, seen: &Revision) -> Call<()> {
        self.write("delete", Kind::Change, self.change(id, seen, None)).map(drop)
    }

    fn check_delayed_create(&mut self, _: &str, token: &str) -> Call<Record> {
        self.check("check_delayed_create", Kind::Create, token)
    }

    fn check_delayed_update(&mut self, _: &str, token: &str) -> Call<Record> {
        self.check("check_delayed_update", Kind::Change, token)
    }

    fn check_delayed_delete(&mut self, _: &str, token: &str) -> Call<()> {
        self.check("check_delayed_delete", Kind::Change, token).map(drop)
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }
}
