//! Estimates the fuel that a call has used, so that long work stops well short of the default limit.

/// What is left, in instructions. The prices are rounded up from measurements of the component.
#[derive(Clone, Copy, Debug)]
pub struct Budget(u64);

impl Budget {
    pub fn for_call() -> Budget {
        Budget(if crate::IS_TEST { 3_000_000 } else { 10_000_000_000 })
    }

    pub fn is_spent(self) -> bool {
        self.0 == 0
    }

    /// Pays for bytes that were read, hashed and perhaps copied. The price is for the disk's time.
    pub fn hashed(&mut self, bytes: usize) {
        self.spend(bytes, 12);
    }

    /// Pays for a row that was written cell by cell.
    pub fn spelled(&mut self, row: &str, cells: usize) {
        self.spend(row.len(), 60);
        self.spend(cells, 1_500);
    }

    /// Pays `price` instructions for each of `count` things.
    pub fn spend(&mut self, count: usize, price: u64) {
        self.0 = self.0.saturating_sub(count as u64 * price);
    }
}
