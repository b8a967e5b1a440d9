//! The adapter's methods: for each, its export and the check of its answer.

use esa_model::adapter::{Access, Adapter, Call, ProtocolVersion, Usage};
use esa_model::metadata::{Collection, Field, Parameter, Relation, RunMode, Structure};
use esa_model::page::{Cursor, DataPage, Page, Query};
use esa_model::record::{Micros, NamedValue, NewRecord, Record, Revision};

use crate::decode::{self, metadata, page, record};
use crate::instance::{Instance, message_of, without_aside};
use crate::{encode, wit};

/// `call!(self, "wit-name" [of structure], export(arguments), check of the answer)`
macro_rules! call {
    (
        $self:ident, $name:literal $(of $structure:expr)?,
        $export:ident($($argument:expr),*), $check:expr
    ) => {
        $self.call(
            $name,
            None$(.or(Some::<&str>($structure)))?,
            async |guest, store| guest.esa_adapter_esa().$export(store, $($argument),*).await,
            $check,
        )
    };
}

/// Texts inside an answer are stored and shown just as an error's is.
impl Instance {
    fn conceal_rejects(&self, page: &mut Page) {
        page.rejects.iter_mut().for_each(|reject| self.conceal(&mut reject.problem.message));
    }

    fn discreet(&self, mut report: Option<String>) -> Option<String> {
        report.iter_mut().for_each(|report| self.conceal(report));
        report
    }
}

impl Adapter for Instance {
    fn get_parameters_meta(&mut self, locale: &str) -> Call<Vec<Parameter>> {
        call!(
            self,
            "get-parameters-meta",
            call_get_parameters_meta(&locale.into()),
            metadata::parameters
        )
    }

    fn get_allowed_run_modes(&mut self) -> Call<Vec<RunMode>> {
        call!(self, "get-allowed-run-modes", call_get_allowed_run_modes(), metadata::run_modes)
    }

    fn configure(&mut self, system: &str, force: bool) -> Call<Option<String>> {
        let check = |name: Option<String>| name.map(record::name).transpose();
        call!(self, "configure", call_configure(system, force), check)
    }

    fn start_sync(&mut self, system: &str, access: Access) -> Call<ProtocolVersion> {
        let session = wit::Session { system: system.into(), dry_run: access == Access::ReadOnly };
        call!(self, "start-sync", call_start_sync(&session), |version| {
            Ok(ProtocolVersion { major: version.major, minor: version.minor })
        })
    }

    fn end_sync(&mut self) -> Call<()> {
        call!(self, "end-sync", call_end_sync(), Ok)
    }

    fn need_sync_again(&mut self) -> Call<bool> {
        call!(self, "need-sync-again", call_need_sync_again(), Ok)
    }

    fn lease_session(&mut self) -> Call<()> {
        call!(self, "lease-session", call_lease_session(), Ok)
    }

    fn sync_error_notify(&mut self, message: &str) -> Call<()> {
        let message = without_aside(message);
        self.call(
            "sync-error-notify",
            None,
            async |guest, store| {
                guest.esa_adapter_esa().call_sync_error_notify(store, message).await.map(Ok)
            },
            Ok,
        )
    }

    fn release(&mut self) -> Call<()> {
        call!(self, "release", call_release(), Ok)
    }

    fn get_current_utc_time(&mut self) -> Call<Option<Micros>> {
        call!(self, "get-current-utc-time", call_get_current_utc_time(), record::control_time)
    }

    fn get_structure_list(&mut self, locale: &str) -> Call<Vec<Structure>> {
        let locale = &locale.into();
        call!(self, "get-structure-list", call_get_structure_list(locale), metadata::structures)
    }

    fn get_field_list(&mut self, structure: &str, locale: &str) -> Call<Vec<Field>> {
        call!(self, "get-field-list" of structure,
            call_get_field_list(structure, &locale.into()), metadata::fields)
    }

    fn get_relations(&mut self, structure: &str, locale: &str) -> Call<Vec<Relation>> {
        call!(self, "get-relations" of structure,
            call_get_relations(structure, &locale.into()), metadata::relations)
    }

    fn get_collections(&mut self, structure: &str, locale: &str) -> Call<Vec<Collection>> {
        call!(self, "get-collections" of structure,
            call_get_collections(structure, &locale.into()), metadata::collections)
    }

    fn get_modified(&mut self, query: &Query) -> Call<Option<Page>> {
        let mut whole = call!(self, "get-modified" of &query.structure,
            call_get_modified(&encode::query(query)), |it| it.map(page::records).transpose())?;
        whole.iter_mut().for_each(|page| self.conceal_rejects(page));
        Ok(whole)
    }

    fn get_modified_paged(&mut self, query: &Query) -> Call<Cursor> {
        call!(self, "get-modified-paged" of &query.structure,
            call_get_modified_paged(&encode::query(query)), page::cursor)
    }

    fn get_deleted(&mut self, query: &Query) -> Call<Option<Vec<String>>> {
        call!(self, "get-deleted" of &query.structure,
            call_get_deleted(&encode::query(query)), |ids| ids.map(record::ids).transpose())
    }

    fn get_deleted_paged(&mut self, query: &Query) -> Call<Cursor> {
        call!(self, "get-deleted-paged" of &query.structure,
            call_get_deleted_paged(&encode::query(query)), page::cursor)
    }

    fn read_data_page(&mut self, cursor: &str, index: u32) -> Call<DataPage> {
        let mut page =
            call!(self, "read-data-page", call_read_data_page(cursor, index), page::data_page)?;
        if let DataPage::Records(page) = &mut page {
            self.conceal_rejects(page);
        }
        Ok(page)
    }

    fn lease_cursor(&mut self, cursor: &str) -> Call<()> {
        call!(self, "lease-cursor", call_lease_cursor(cursor), Ok)
    }

    fn close_cursor(&mut self, cursor: &str) -> Call<()> {
        call!(self, "close-cursor", call_close_cursor(cursor), Ok)
    }

    fn count_range(&mut self, structure: &str, min: &str, max: &str) -> Call<u64> {
        call!(self, "count-range" of structure, call_count_range(structure, min, max), Ok)
    }

    fn read(&mut self, structure: &str, id: &str) -> Call<Record> {
        call!(self, "read" of structure, call_read(structure, id), record::external)
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Call<Vec<Call<Record>>> {
        let mut answers = call!(self, "read-many" of structure,
            call_read_many(structure, ids), |answers| decode::many(answers, ids.len()))?;
        let errors = answers.iter_mut().filter_map(|answer| answer.as_mut().err());
        errors.filter_map(message_of).for_each(|message| self.conceal(message));
        Ok(answers)
    }

    fn choose_id(&mut self, structure: &str, values: &[NamedValue]) -> Call<Option<String>> {
        call!(self, "choose-id" of structure,
            call_choose_id(structure, &encode::values(values)), |id| id.map(record::id).transpose())
    }

    fn create(&mut self, structure: &str, new: &NewRecord) -> Call<Record> {
        call!(self, "create" of structure,
            call_create(structure, &encode::new_record(new)), record::written)
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        last_seen: &Revision,
        values: &[NamedValue],
    ) -> Call<Record> {
        let (last_seen, values) = (encode::revision(last_seen), encode::values(values));
        call!(self, "update" of structure,
            call_update(structure, id, &last_seen, &values), record::written)
    }

    fn delete(&mut self, structure: &str, id: &str, last_seen: &Revision) -> Call<()> {
        let last_seen = encode::revision(last_seen);
        call!(self, "delete" of structure, call_delete(structure, id, &last_seen), Ok)
    }

    fn check_delayed_create(&mut self, structure: &str, token: &str) -> Call<Record> {
        call!(self, "check-delayed-create" of structure,
            call_check_delayed_create(structure, token), record::written)
    }

    fn check_delayed_update(&mut self, structure: &str, token: &str) -> Call<Record> {
        call!(self, "check-delayed-update" of structure,
            call_check_delayed_update(structure, token), record::written)
    }

    fn check_delayed_delete(&mut self, structure: &str, token: &str) -> Call<()> {
        call!(self, "check-delayed-delete" of structure,
            call_check_delayed_delete(structure, token), Ok)
    }

    fn get_progress_report(&mut self) -> Call<Option<String>> {
        let report = call!(self, "get-progress-report", call_get_progress_report(), decode::report);
        report.map(|report| self.discreet(report))
    }

    fn get_detailed_report(&mut self) -> Call<Option<String>> {
        let report = call!(self, "get-detailed-report", call_get_detailed_report(), decode::report);
        report.map(|report| self.discreet(report))
    }

    fn usage(&self) -> Usage {
        self.spent()
    }
}
