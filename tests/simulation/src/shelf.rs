//! A shelf in memory. Opening the store's own for each run would take much of a history's time, so
//! only some histories do.

use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::Result;
use esa_model::store::{Position, Shelf};

#[derive(Default)]
pub struct MemoryShelf {
    entries: BTreeMap<Vec<u8>, (Position, Vec<u8>)>,
    keys: Vec<Vec<u8>>,
}

impl Shelf for MemoryShelf {
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<Position> {
        let entry = self.entries.entry(key.to_vec()).or_insert_with(|| {
            self.keys.push(key.to_vec());
            (self.keys.len() as Position, Vec::new())
        });
        entry.1 = value.to_vec();
        Ok(entry.0)
    }

    fn put_new(&mut self, key: &[u8], value: &[u8]) -> Result<Option<Position>> {
        (!self.entries.contains_key(key)).then(|| self.put(key, value)).transpose()
    }

    fn get(&self, key: &[u8]) -> Result<Option<(Position, Vec<u8>)>> {
        Ok(self.entries.get(key).cloned())
    }

    fn key_at(&self, position: Position) -> Result<Option<Vec<u8>>> {
        Ok(self.keys.get(position as usize - 1).cloned())
    }

    fn sorted(&self, after: &[u8], limit: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let entries = self.entries.range::<[u8], _>((Bound::Excluded(after), Bound::Unbounded));
        Ok(entries.take(limit).map(|(key, (_, value))| (key.clone(), value.clone())).collect())
    }
}
