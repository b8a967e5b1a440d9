//! A set of IDs that can be tested for by their hashes alone.

use xxhash_rust::xxh3::xxh3_64;

#[inline]
pub fn hash(id: &str) -> u32 {
    xxh3_64(id.as_bytes()) as u32
}

pub struct Wanted {
    ids: Vec<Box<str>>,
    /// The hash and index of each ID, sorted.
    order: Vec<(u32, u32)>,
    /// A bit for each hash, which turns most others away without a search.
    filter: Vec<u64>,
}

impl Wanted {
    pub fn new(ids: impl IntoIterator<Item: Into<Box<str>>>) -> Wanted {
        let ids: Vec<Box<str>> = ids.into_iter().map(Into::into).collect();
        let mut order: Vec<(u32, u32)> = ids.iter().map(|id| hash(id)).zip(0..).collect();
        order.sort_unstable();
        let mut filter = vec![0; ids.len().next_power_of_two()];
        for &(hash, _) in &order {
            let (word, bit) = locate(hash, filter.len());
            filter[word] |= bit;
        }
        Wanted { ids, order, filter }
    }

    pub fn count(&self) -> usize {
        self.ids.len()
    }

    #[inline]
    pub fn has_hash(&self, hash: u32) -> bool {
        let (word, bit) = locate(hash, self.filter.len());
        self.filter[word] & bit != 0 && self.with_hash(hash).next().is_some()
    }

    /// The index at which an ID was first given.
    pub fn position(&self, id: &str) -> Option<usize> {
        let hash = Some(hash(id)).filter(|&hash| self.has_hash(hash))?;
        self.with_hash(hash).find(|&index| *self.ids[index] == *id)
    }

    fn with_hash(&self, hash: u32) -> impl Iterator<Item = usize> {
        let first = self.order.partition_point(|entry| entry.0 < hash);
        let entries = self.order[first..].iter().take_while(move |entry| entry.0 == hash);
        entries.map(|entry| entry.1 as usize)
    }
}

#[inline]
fn locate(hash: u32, words: usize) -> (usize, u64) {
    ((hash >> 6) as usize & (words - 1), 1 << (hash & 63))
}
