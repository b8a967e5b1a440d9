//! The PostgreSQL store.

mod address;
mod among;
mod apply;
mod bell;
mod capture;
mod catalog;
mod children;
mod connection;
mod copy;
mod echoes;
mod failure;
mod fit;
mod history;
mod id_sort;
mod keys;
mod lane;
mod lease;
mod link_writes;
mod links;
mod load;
mod mapped;
mod mappings;
mod moves;
mod open;
mod packed;
mod packing;
mod queue;
mod references;
mod related;
mod requests;
mod rights;
mod roster;
mod row_writes;
mod rows;
mod runs;
mod stale;
mod tls;
mod tokens;
mod types;
mod wire;

use std::sync::Arc;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::filter::Filter;
use esa_model::link::Row;
use esa_model::mapping::Mapping;
use esa_model::record::Micros;
use esa_model::reference::References;
use esa_model::report::{RunId, RunReport};
use esa_model::state::{MappingState, SystemState};
use esa_model::store::{Lease, Links, Load, Mapped, Pile, Shelf, Store, StoredMapping};
use esa_model::table::{Layout, TableInfo, Ties};
use esa_model::value::Owned;

pub use self::address::Address;
use self::connection::{Db, Session};
pub use self::tokens::PostgresTokens;
use crate::shelf::{TempPile, TempShelf};

/// A database, with as many connections as are in use at once.
pub struct PostgresStore {
    db: Arc<Db>,
}

impl PostgresStore {
    /// With [`Access::ReadOnly`] nothing is created: missing bookkeeping reads as empty.
    pub fn open(address: &Address, access: Access) -> Result<Self> {
        Ok(PostgresStore { db: Arc::new(Db::open(address, access)?) })
    }

    fn session(&self, lease: Option<&Lease>) -> Session {
        Session::new(self.db.clone(), lease)
    }
}

impl Store for PostgresStore {
    fn lease(&self, system: &str, waiting: &dyn Fn()) -> Result<Lease> {
        lease::take(&self.db, system, waiting)
    }

    fn table(&self, name: &str) -> Result<Option<TableInfo>> {
        Ok(self.db.read(|conn| catalog::describe(conn, name))?.map(|table| table.info))
    }

    fn check_rights(&self, layout: &Layout, mapping: &Mapping) -> Result<()> {
        self.db.read(|conn| rights::check(conn, layout, mapping))
    }

    fn ties(&self, table: &str) -> Result<Ties> {
        self.db.read(|conn| related::ties(conn, table))
    }

    fn filter_fault(&self, table: &str, filter: &Filter) -> Result<Option<String>> {
        self.db.read(|conn| related::filter_fault(conn, table, filter))
    }

    fn look_up(
        &self,
        table: &str,
        by: &str,
        values: &[Owned],
        columns: &[&str],
        most: usize,
    ) -> Result<Vec<Vec<Row>>> {
        self.db.read(|conn| related::look_up(conn, table, by, values, columns, most))
    }

    fn mappings(&self) -> Result<Vec<StoredMapping>> {
        self.db.look_up(|conn| mappings::list(conn, None))
    }

    fn mappings_of(&self, table: &str) -> Result<Vec<StoredMapping>> {
        self.db.look_up(|conn| mappings::list(conn, Some(table)))
    }

    fn open(
        &self,
        lease: Option<&Lease>,
        layout: &Layout,
        state: &MappingState,
    ) -> Result<Arc<dyn Mapped>> {
        Ok(Arc::new(links::Handle(open::open(self.session(lease), layout, state)?)))
    }

    fn links(
        &self,
        lease: Option<&Lease>,
        system: &str,
        table: &str,
    ) -> Result<Option<Arc<dyn Links>>> {
        let Some(tables) = self.db.look_up(|conn| mappings::find(conn, system, table))? else {
            return Ok(None);
        };
        let (session, tables, table) = (self.session(lease), Some(tables), table.to_owned());
        Ok(Some(Arc::new(links::Handle(links::LinkTable { session, tables, table }))))
    }

    fn load(&self, lease: &Lease, run: RunId, layout: &Layout) -> Result<Box<dyn Load>> {
        Ok(Box::new(load::FirstLoad::start(self.session(Some(lease)), run, layout)?))
    }

    fn detach(&self, lease: &Lease, table: Option<&str>) -> Result<()> {
        let session = self.session(Some(lease));
        while session.write(|conn| mappings::detach_one(conn, &lease.system, table))? {}
        match table {
            Some(_) => Ok(()),
            None => session.write(|conn| mappings::forget_system(conn, &lease.system)),
        }
    }

    fn system_state(&self, system: &str) -> Result<SystemState> {
        self.db.look_up(|conn| runs::system_state(conn, system))
    }

    fn save_system_state(&self, lease: &Lease, state: &SystemState) -> Result<()> {
        self.session(Some(lease)).write(|conn| runs::save_system_state(conn, &lease.system, state))
    }

    fn begin_run(&self, lease: &Lease, report: &RunReport) -> Result<RunId> {
        self.session(Some(lease)).write(|conn| runs::begin(conn, report))
    }

    fn finish_run(&self, lease: &Lease, report: &RunReport) -> Result<()> {
        self.session(Some(lease)).write(|conn| runs::save(conn, report))
    }

    fn run(&self, id: RunId) -> Result<Option<RunReport>> {
        self.db.look_up(|conn| runs::get(conn, id))
    }

    fn has_history(&self, run: RunId) -> Result<bool> {
        self.db.look_up(|conn| history::exists(conn, run))
    }

    fn runs(&self, system: Option<&str>, limit: usize) -> Result<Vec<RunReport>> {
        self.db.look_up(|conn| runs::latest(conn, system, limit))
    }

    fn prune(&self, lease: &Lease, runs: Micros, undo: Micros) -> Result<()> {
        self.session(Some(lease)).write(|conn| runs::prune(conn, &lease.system, runs, undo))
    }

    fn references(&self) -> Arc<dyn References> {
        Arc::new(references::PostgresReferences(self.db.clone()))
    }

    fn shelf(&self) -> Result<Box<dyn Shelf>> {
        Ok(Box::new(TempShelf::new()?))
    }

    fn pile(&self) -> Result<Box<dyn Pile>> {
        Ok(Box::new(TempPile::new()?))
    }
}
