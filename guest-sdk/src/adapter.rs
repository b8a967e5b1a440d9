//! The trait that an author implements, and its defaults.

use crate::helper::{self, Level};
use crate::{
    Collection, ControlTime, Deletions, Error, Field, Listing, NewRecord, Parameter, Query, Record,
    Relation, Result, Revision, RunModes, Session, Structure, Values,
};

/// An adapter. One value serves one run; it is made by [`Default`] before the first call.
///
/// The first four methods are required. The order of calls is described in
/// [`bindings::esa`](crate::bindings::esa), and `locale` is a BCP 47 tag such as `de-CH`.
#[allow(unused_variables)]
pub trait Adapter {
    /// The structures that the system offers.
    fn structures(&mut self, locale: &str) -> Result<Vec<Structure>>;

    /// The fields of a structure or collection.
    fn fields(&mut self, structure: &str, locale: &str) -> Result<Vec<Field>>;

    /// A structure's records. Listing them all is always right, whatever the query says. The SDK
    /// answers in one page if they fit, and otherwise through a cursor.
    fn list(&mut self, query: &Query) -> Result<Listing>;

    /// One record as it is now, or [`Error::NotFound`].
    fn read(&mut self, structure: &str, id: &str) -> Result<Record>;

    /// The adapter's settings, which [`params`](crate::params) reads. It must not reach the system.
    fn parameters(&mut self, locale: &str) -> Result<Vec<Parameter>> {
        Ok(Vec::new())
    }

    /// What may start a run. By default anything.
    fn run_modes(&mut self) -> Result<RunModes> {
        Ok(RunModes::all())
    }

    /// Whether the adapter accepts a new or changed configuration. After a refusal the administrator
    /// can insist with `force`. The default tries the settings in an empty dry cycle.
    fn configure(&mut self, system: &str, force: bool) -> Result<bool> {
        self.start_sync(&Session { system: system.to_owned(), dry_run: true })?;
        self.end_sync()?;
        Ok(true)
    }

    /// Starts a cycle: read parameters and connect here.
    fn start_sync(&mut self, session: &Session) -> Result<()> {
        Ok(())
    }

    /// Ends a cycle that went well.
    fn end_sync(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether another cycle should follow at once.
    fn need_sync_again(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// The instance is still in use.
    fn lease_session(&mut self) -> Result<()> {
        Ok(())
    }

    /// Says why the run failed. The host reports that itself, so the default logs it for debugging only.
    fn sync_error_notify(&mut self, message: &str) {
        helper::log(Level::Debug, format_args!("the run failed: {message}"));
    }

    /// The last call.
    fn release(&mut self) -> Result<()> {
        Ok(())
    }

    /// The system's clock, if it can be read.
    fn current_time(&mut self) -> Result<Option<ControlTime>> {
        Ok(None)
    }

    /// The relations that lead from a structure or collection.
    fn relations(&mut self, structure: &str, locale: &str) -> Result<Vec<Relation>> {
        Ok(Vec::new())
    }

    /// The collections of a structure.
    fn collections(&mut self, structure: &str, locale: &str) -> Result<Vec<Collection>> {
        Ok(Vec::new())
    }

    /// What was deleted since the query's time or checkpoint. It follows [`Listing::changes`].
    fn deleted(&mut self, query: &Query) -> Result<Deletions> {
        Err(Error::Unsupported)
    }

    /// The cursor over this query's records or deletions is still in use.
    fn lease_cursor(&mut self, query: &Query) -> Result<()> {
        Ok(())
    }

    /// The host closed the cursor over this query, and the SDK has dropped its listing.
    fn close_cursor(&mut self, query: &Query) -> Result<()> {
        Ok(())
    }

    /// How many records have an ID from `min` to `max`, both included; see [`Deletions::detect`].
    fn count_range(&mut self, structure: &str, min: &str, max: &str) -> Result<u64> {
        Err(Error::Unsupported)
    }

    /// What [`read`](Self::read) would answer for each ID, in order, where that is cheaper in bulk.
    /// It may stop early, after one at least.
    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        Err(Error::Unsupported)
    }

    /// The ID that a record with these values will get, if the adapter decides it. It writes nothing.
    fn choose_id(&mut self, structure: &str, values: &Values) -> Result<Option<String>> {
        Ok(None)
    }

    /// Creates a record. It must fail, not overwrite, if the ID is taken.
    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        Err(Error::Unsupported)
    }

    /// Sets the given fields and leaves the others; see [`read_and_merge`] and [`Revision::ensure_is`].
    fn update(
        &mut self,
        structure: &str,
        id: &str,
        last_seen: &Revision,
        changes: Values,
    ) -> Result<Record> {
        Err(Error::Unsupported)
    }

    /// Deletes a record.
    fn delete(&mut self, structure: &str, id: &str, last_seen: &Revision) -> Result<()> {
        Err(Error::Unsupported)
    }

    /// The result of any delayed write; see [`Batch`](crate::Batch). After a delete the record is
    /// ignored. Override the next three instead to tell the operations apart.
    fn check_delayed(&mut self, structure: &str, token: &str) -> Result<Record> {
        Err(Error::Unsupported)
    }

    /// The result of a delayed create.
    fn check_delayed_create(&mut self, structure: &str, token: &str) -> Result<Record> {
        self.check_delayed(structure, token)
    }

    /// The result of a delayed update.
    fn check_delayed_update(&mut self, structure: &str, token: &str) -> Result<Record> {
        self.check_delayed(structure, token)
    }

    /// The result of a delayed delete.
    fn check_delayed_delete(&mut self, structure: &str, token: &str) -> Result<()> {
        self.check_delayed(structure, token).map(drop)
    }

    /// An account of the run as a whole HTML page.
    fn progress_report(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// A plain-text log for debugging.
    fn detailed_report(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Sees each call before it is served, by its WIT name, those that the SDK answers alone
    /// included. `subject` is the structure, cursor or system that it names, or empty.
    fn on_call(&mut self, method: &'static str, subject: &str) {}
}

/// For a system that replaces whole records: reads the record, fails if it changed after
/// `last_seen`, and lays `changes` over it. Store the result on condition of its revision if you can.
pub fn read_and_merge(
    adapter: &mut impl Adapter,
    structure: &str,
    id: &str,
    last_seen: &Revision,
    changes: Values,
) -> Result<Record> {
    let mut record = adapter.read(structure, id)?;
    record.revision.ensure_is(last_seen)?;
    record.values.merge(changes);
    Ok(record)
}
