//! Reads single records into the inbox.

use anyhow::{Result, ensure};
use esa_model::adapter::{Call, CallError};
use esa_model::record::{Problem, Record};

use super::Executor;
use crate::pull::inbox::Heard;

impl Executor<'_, '_> {
    pub(super) fn fetch(&mut self, mut ids: &[String]) -> Result<()> {
        self.reads += 1;
        let structure = self.rules.structure.name.clone();
        let doing = format!("read records of `{structure}`");
        let mut in_bulk = ids.len() > 1;
        let mut most = ids.len();
        while let Some(first) = ids.first() {
            let asked = &ids[..most.min(ids.len())];
            let results = match in_bulk {
                false => vec![self.session.call(|a| a.read(&structure, first))],
                true => match self.session.call(|a| a.read_many(&structure, asked)) {
                    Err(CallError::Unsupported) => {
                        in_bulk = false;
                        continue;
                    }
                    results => results.map_err(|error| self.session.failure(&doing, error))?,
                },
            };
            let count = results.len();
            ensure!(
                (1..=asked.len()).contains(&count),
                "cannot {doing}: {count} answers to {} IDs",
                asked.len()
            );
            // An adapter that answers a few at a time is not sent all the rest each time.
            most = (count * 2).max(16);
            for (id, result) in ids.iter().zip(results) {
                let result = match result {
                    Err(CallError::TryAgain { .. }) if in_bulk => {
                        self.session.call(|a| a.read(&structure, id))
                    }
                    result => result,
                };
                let heard = self
                    .understand(id, result)
                    .map_err(|error| self.session.failure(&doing, error))?;
                heard.teach(&mut self.rules);
                self.findings.inbox.put(id, &heard)?;
            }
            ids = &ids[count..];
            self.session.lease_if_due()?;
        }
        Ok(())
    }

    fn understand(&self, id: &str, result: Call<Record>) -> Call<Heard> {
        match result {
            Ok(record) if record.id == id => {
                Ok(Heard::read(id, record, &self.rules, &self.fields, self.reads))
            }
            Ok(Record { id: other, .. }) => {
                Ok(Heard::Bad(Problem::new(format!("reading it gave another record, `{other}`"))))
            }
            Err(CallError::NotFound) => Ok(Heard::Absent),
            Err(CallError::RecordFailed(problem)) => Ok(Heard::Bad(problem)),
            Err(error) => Err(error),
        }
    }
}
