//! The adapter's calls, each handed to the file that it names.

use std::collections::HashMap;

use esa_sdk::{
    Adapter, Error, Field, Listing, NewRecord, Parameter, Query, Record, Result, Revision, Session,
    Structure, Values,
};

use crate::settings::{self, Parameters};
use crate::sheet::Sheet;
use crate::{Cycle, File, Format, Lister, Source};

pub struct Files<F: Format> {
    pub cycle: Cycle,
    /// When the structures were asked for.
    listed: Vec<File>,
    /// The structures that were read by ID or written in this cycle. The one in use is the last.
    sheets: Vec<Sheet<F>>,
    /// The fields that each structure was listed with. A bad value elsewhere fails no read.
    mapped: HashMap<String, Vec<String>>,
}

impl<F: Format> Default for Files<F> {
    fn default() -> Self {
        Files {
            cycle: Cycle::default(),
            listed: Vec::new(),
            sheets: Vec::new(),
            mapped: HashMap::new(),
        }
    }
}

impl<F: Format> Files<F> {
    fn sheet(&mut self, structure: &str) -> Result<&mut Sheet<F>> {
        if self.sheets.last().is_none_or(|sheet| sheet.file.structure != structure) {
            let sheet = match self.sheets.iter().position(|sheet| sheet.file.structure == structure)
            {
                Some(at) => self.sheets.remove(at),
                None => Sheet::new(File::find::<F>(structure, &self.listed)?),
            };
            // Memory is budgeted for one index.
            self.sheets.iter_mut().for_each(Sheet::rest);
            self.sheets.push(sheet);
        }
        let last = self.sheets.len() - 1;
        Ok(&mut self.sheets[last])
    }
}

impl<F: Format> Adapter for Files<F> {
    fn parameters(&mut self, _locale: &str) -> Result<Vec<Parameter>> {
        Ok(settings::describe::<F::Options>())
    }

    fn start_sync(&mut self, session: &Session) -> Result<()> {
        Parameters::<F::Options>::read()?;
        F::start_cycle();
        *self = Files::default();
        self.cycle.is_dry = session.dry_run;
        Ok(())
    }

    fn end_sync(&mut self) -> Result<()> {
        self.sheets.drain(..).filter(|_| !self.cycle.is_dry).try_for_each(|sheet| sheet.finish())
    }

    fn need_sync_again(&mut self) -> Result<bool> {
        Ok(self.cycle.needs_another.get())
    }

    fn structures(&mut self, _locale: &str) -> Result<Vec<Structure>> {
        let parameters = Parameters::<F::Options>::read()?;
        self.listed = F::files()?;
        let mut files = self.listed.clone();
        files.dedup_by(|one, other| one.structure == other.structure);
        let structure = |file: File| {
            let mut origin = format!("key {:?}", parameters.of(&file.structure).key);
            // A sheet of the same name in another workbook must not take its place unnoticed.
            origin.extend(file.sheet.as_ref().map(|_| format!(" in {}", file.name)));
            Structure::new(&file.structure)
                .label(file.to_string())
                .origin(origin)
                .writable()
                .locks()
        };
        Ok(files.into_iter().map(structure).collect())
    }

    fn fields(&mut self, structure: &str, _locale: &str) -> Result<Vec<Field>> {
        let format: F = Source::open(&File::find::<F>(structure, &self.listed)?)?.format()?;
        let columns = format.columns();
        let field = |(column, _)| Field {
            identifying: columns.key.contains(&column),
            ..format.field(column)
        };
        Ok(columns.fields().map(field).collect())
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        self.sheets.iter_mut().for_each(Sheet::rest);
        self.mapped.insert(query.structure.clone(), query.fields.clone());
        let file = File::find::<F>(&query.structure, &self.listed)?;
        Ok(Listing::paged(Lister::<F>::open(&file, query, self.cycle.clone())?))
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        let answer = self.read_many(structure, &[id.to_owned()])?.pop();
        answer.unwrap_or_else(|| Err(Error::fatal("a read gave no answer")))
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        let mapped = self.mapped.get(structure).cloned().unwrap_or_default();
        Ok(self.sheet(structure)?.read(ids, &mapped)?)
    }

    fn choose_id(&mut self, structure: &str, values: &Values) -> Result<Option<String>> {
        Ok(Some(self.sheet(structure)?.choose_id(values)?))
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        Err(self.sheet(structure)?.create(new)?)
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
