//! Serves the exported WIT functions from an [`Adapter`].

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::bindings::esa::{Guest, ProtocolVersion};
use crate::bindings::pages::{Cursor, DataPage, Page};
use crate::bindings::types::{ExternalRecord, NamedValue, NewRecord, Written};
use crate::cursors::Cursors;
use crate::{
    Adapter, Collection, ControlTime, Field, Parameter, Query, Relation, Result, Revision,
    RunModes, Session, Structure,
};

/// An adapter as the host sees it, which is what [`export!`](crate::export) exports. A component
/// has one instance; off WebAssembly each thread has one, until `release`.
pub struct Component<A>(PhantomData<A>);

struct Instance {
    adapter: Box<dyn Adapter>,
    cursors: Cursors,
}

thread_local! {
    static INSTANCE: RefCell<Option<Instance>> = const { RefCell::new(None) };
}

impl<A: Adapter + Default + 'static> Component<A> {
    fn paging<T>(
        method: &'static str,
        subject: &str,
        serve: impl FnOnce(&mut dyn Adapter, &mut Cursors) -> T,
    ) -> T {
        INSTANCE.with_borrow_mut(|instance| {
            let make = || Instance { adapter: Box::new(A::default()), cursors: Cursors::default() };
            let Instance { adapter, cursors } = instance.get_or_insert_with(make);
            adapter.on_call(method, subject);
            serve(adapter.as_mut(), cursors)
        })
    }

    fn call<T>(
        method: &'static str,
        subject: &str,
        serve: impl FnOnce(&mut dyn Adapter) -> T,
    ) -> T {
        Self::paging(method, subject, |adapter, _| serve(adapter))
    }
}

impl<A: Adapter + Default + 'static> Guest for Component<A> {
    fn get_parameters_meta(locale: String) -> Result<Vec<Parameter>> {
        Self::call("get-parameters-meta", "", |a| a.parameters(&locale))
    }

    fn get_allowed_run_modes() -> Result<RunModes> {
        Self::call("get-allowed-run-modes", "", |a| a.run_modes())
    }

    fn configure(system: String, force: bool) -> Result<Option<String>> {
        let accepted = Self::call("configure", &system, |a| a.configure(&system, force))?;
        Ok(accepted.then_some(system))
    }

    fn start_sync(session: Session) -> Result<ProtocolVersion> {
        Self::call("start-sync", &session.system, |a| a.start_sync(&session))?;
        Ok(ProtocolVersion { major: 1, minor: 1 })
    }

    fn end_sync() -> Result<()> {
        Self::call("end-sync", "", |a| a.end_sync())
    }

    fn need_sync_again() -> Result<bool> {
        Self::call("need-sync-again", "", |a| a.need_sync_again())
    }

    fn lease_session() -> Result<()> {
        Self::call("lease-session", "", |a| a.lease_session())
    }

    fn sync_error_notify(message: String) {
        Self::call("sync-error-notify", "", |a| a.sync_error_notify(&message));
    }

    fn release() -> Result<()> {
        let released = Self::call("release", "", |a| a.release());
        // Nothing else would run the adapter's destructors.
        drop(INSTANCE.take());
        released
    }

    fn get_current_utc_time() -> Result<Option<ControlTime>> {
        Self::call("get-current-utc-time", "", |a| a.current_time())
    }

    fn get_structure_list(locale: String) -> Result<Vec<Structure>> {
        Self::call("get-structure-list", "", |a| a.structures(&locale))
    }

    fn get_field_list(structure: String, locale: String) -> Result<Vec<Field>> {
        Self::call("get-field-list", &structure, |a| a.fields(&structure, &locale))
    }

    fn get_relations(structure: String, locale: String) -> Result<Vec<Relation>> {
        Self::call("get-relations", &structure, |a| a.relations(&structure, &locale))
    }

    fn get_collections(structure: String, locale: String) -> Result<Vec<Collection>> {
        Self::call("get-collections", &structure, |a| a.collections(&structure, &locale))
    }

    fn get_modified(query: Query) -> Result<Option<Page>> {
        Self::paging("get-modified", &query.structure.clone(), |a, c| c.modified(a, query))
    }

    fn get_modified_paged(query: Query) -> Result<Cursor> {
        let structure = query.structure.clone();
        Self::paging("get-modified-paged", &structure, |a, c| c.open_modified(a, query))
    }

    fn get_deleted(query: Query) -> Result<Option<Vec<String>>> {
        Self::paging("get-deleted", &query.structure.clone(), |a, c| c.deleted(a, query))
    }

    fn get_deleted_paged(query: Query) -> Result<Cursor> {
        Self::paging("get-deleted-paged", &query.structure.clone(), |a, c| c.open_deleted(a, query))
    }

    fn read_data_page(cursor: String, index: u32) -> Result<DataPage> {
        Self::paging("read-data-page", &cursor, |_, c| c.page(&cursor, index))
    }

    fn lease_cursor(cursor: String) -> Result<()> {
        Self::paging("lease-cursor", &cursor, |a, c| a.lease_cursor(c.query(&cursor)?))
    }

    fn close_cursor(cursor: String) -> Result<()> {
        Self::paging("close-cursor", &cursor, |a, c| a.close_cursor(&c.close(&cursor)?))
    }

    fn count_range(structure: String, min: String, max: String) -> Result<u64> {
        Self::call("count-range", &structure, |a| a.count_range(&structure, &min, &max))
    }

    fn read(structure: String, id: String) -> Result<ExternalRecord> {
        Self::call("read", &structure, |a| a.read(&structure, &id))?.into_read()
    }

    fn read_many(structure: String, ids: Vec<String>) -> Result<Vec<Result<ExternalRecord>>> {
        let records = Self::call("read-many", &structure, |a| a.read_many(&structure, &ids))?;
        Ok(records.into_iter().map(|record| record?.into_read()).collect())
    }

    fn choose_id(structure: String, values: Vec<NamedValue>) -> Result<Option<String>> {
        Self::call("choose-id", &structure, |a| a.choose_id(&structure, &values.into()))
    }

    fn create(structure: String, new: NewRecord) -> Result<Written> {
        Self::call("create", &structure, |a| a.create(&structure, new.into()))?.into_written()
    }

    fn update(
        structure: String,
        id: String,
        last_seen: Revision,
        values: Vec<NamedValue>,
    ) -> Result<Written> {
        Self::call("update", &structure, |a| a.update(&structure, &id, &last_seen, values.into()))?
            .into_written()
    }

    fn delete(structure: String, id: String, last_seen: Revision) -> Result<()> {
        Self::call("delete", &structure, |a| a.delete(&structure, &id, &last_seen))
    }

    fn check_delayed_create(structure: String, token: String) -> Result<Written> {
        let check = |a: &mut dyn Adapter| a.check_delayed_create(&structure, &token);
        Self::call("check-delayed-create", &structure, check)?.into_written()
    }

    fn check_delayed_update(structure: String, token: String) -> Result<Written> {
        let check = |a: &mut dyn Adapter| a.check_delayed_update(&structure, &token);
        Self::call("check-delayed-update", &structure, check)?.into_written()
    }

    fn check_delayed_delete(structure: String, token: String) -> Result<()> {
        let check = |a: &mut dyn Adapter| a.check_delayed_delete(&structure, &token);
        Self::call("check-delayed-delete", &structure, check)
    }

    fn get_progress_report() -> Result<Option<String>> {
        Self::call("get-progress-report", "", |a| a.progress_report())
    }

    fn get_detailed_report() -> Result<Option<String>> {
        Self::call("get-detailed-report", "", |a| a.detailed_report())
    }
}
