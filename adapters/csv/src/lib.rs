//! The `csv` adapter: each CSV file of the granted folder is a structure.
//!
//! Reading goes `source` (bytes), `block` (text), `split` (rows), `layout` (records), `listing`.
//! Writing goes `sheet` (checks), `queue`, `job`, which uses `survey`, `search`, `plan` and `rewrite`.

mod batch;
mod block;
mod budget;
mod cell;
mod charset;
mod folder;
mod habit;
mod header;
mod job;
mod key;
mod keying;
mod layout;
mod listing;
mod names;
mod page;
mod plan;
mod queue;
mod rewrite;
mod search;
mod settings;
mod sheet;
mod source;
mod split;
mod survey;
#[cfg(test)]
mod tests;
mod trouble;
mod verdict;
mod wanted;

use esa_sdk::{
    Adapter, Error, Field, Kind, Listing, NewRecord, Parameter, Query, Record, Result, Revision,
    Session, Structure, Values,
};

use crate::folder::CsvFile;
use crate::layout::Layout;
use crate::listing::{Cycle, Lister};
use crate::settings::Parameters;
use crate::sheet::Sheet;
use crate::source::Source;

#[derive(Default)]
pub struct Csv {
    cycle: Cycle,
    /// The files that were read by ID or written in this cycle. The one in use is the last.
    sheets: Vec<Sheet>,
}

esa_sdk::export!(Csv);

impl Csv {
    fn sheet(&mut self, structure: &str) -> Result<&mut Sheet> {
        if self.sheets.last().is_none_or(|sheet| sheet.file.structure != structure) {
            let sheet = match self.sheets.iter().position(|sheet| sheet.file.structure == structure)
            {
                Some(at) => self.sheets.remove(at),
                None => Sheet::new(CsvFile::find(structure)?),
            };
            // Memory is budgeted for one index.
            self.sheets.iter_mut().for_each(Sheet::rest);
            self.sheets.push(sheet);
        }
        let last = self.sheets.len() - 1;
        Ok(&mut self.sheets[last])
    }
}

impl Adapter for Csv {
    fn parameters(&mut self, _locale: &str) -> Result<Vec<Parameter>> {
        Ok(settings::describe())
    }

    fn start_sync(&mut self, session: &Session) -> Result<()> {
        Parameters::read()?;
        *self = Csv {
            cycle: Cycle { is_dry: session.dry_run, ..Cycle::default() },
            sheets: Vec::new(),
        };
        Ok(())
    }

    fn end_sync(&mut self) -> Result<()> {
        self.sheets.drain(..).filter(|_| !self.cycle.is_dry).try_for_each(|sheet| sheet.finish())
    }

    fn need_sync_again(&mut self) -> Result<bool> {
        Ok(self.cycle.needs_another.get())
    }

    fn structures(&mut self, _locale: &str) -> Result<Vec<Structure>> {
        let parameters = Parameters::read()?;
        let mut files = folder::list()?;
        files.dedup_by(|one, other| one.0 == other.0);
        let structure = |(name, file_name): (String, String)| {
            let origin = format!("key {:?}", parameters.of(&name).key);
            Structure::new(name).label(file_name).origin(origin).writable().locks()
        };
        Ok(files.into_iter().map(structure).collect())
    }

    fn fields(&mut self, structure: &str, _locale: &str) -> Result<Vec<Field>> {
        let layout = Layout::read(&Source::open(&CsvFile::find(structure)?)?)?;
        let field = |(column, name): (usize, &str)| Field {
            identifying: layout.key.contains(&column),
            ..Field::new(name, Kind::Text).empty_is_null()
        };
        Ok(layout.fields().map(field).collect())
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        self.sheets.iter_mut().for_each(Sheet::rest);
        let file = CsvFile::find(&query.structure)?;
        Ok(Listing::paged(Lister::open(&file, query, self.cycle.clone())?))
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        let answer = self.read_many(structure, &[id.to_owned()])?.pop();
        answer.unwrap_or_else(|| Err(Error::fatal("a read gave no answer")))
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        Ok(self.sheet(structure)?.read(ids)?)
    }

    fn choose_id(&mut self, structure: &str, values: &Values) -> Result<Option<String>> {
        Ok(Some(self.sheet(structure)?.choose_id(values)?))
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        Err(self.sheet(structure)?.create(&new)?)
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        last_seen: &Revision,
        changes: Values,
    ) -> Result<Record> {
        Err(self.sheet(structure)?.update(id, last_seen, &changes)?)
    }

    fn delete(&mut self, structure: &str, id: &str, last_seen: &Revision) -> Result<()> {
        Err(self.sheet(structure)?.delete(id, last_seen)?)
    }

    fn check_delayed(&mut self, structure: &str, token: &str) -> Result<Record> {
        self.sheet(structure)?.check(token)
    }
}
