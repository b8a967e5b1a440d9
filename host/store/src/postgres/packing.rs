//! Writes the blocks that [`super::packed`] reads.

use anyhow::Result;
use bytes::Bytes;
use esa_model::change::LoadBatch;
use esa_model::link::LinkNo;
use esa_model::page::Blobs;
use tokio_postgres::types::Type;

use super::copy::Rows;
use super::mappings::Tables;
use super::wire::Conn;

/// What fits one page, beside the headers.
const BLOCK_BYTES: usize = 7900;
/// A block of the directory is searched from its start, so it is smaller.
const DIRECTORY_BYTES: usize = 950;

/// Compressing a block, or moving it out of its page, would slow every lookup. Statistics on the arrays
/// take seconds to gather, and no plan uses them.
pub fn create(conn: &Conn, tables: &Tables) -> Result<()> {
    let (blocks, directory) = (tables.blocks(), tables.directory());
    conn.script(&format!(
        "CREATE TABLE {blocks} (
             first     bigint PRIMARY KEY,
             digests   bigint[] NOT NULL,
             ids       bytea[] NOT NULL,
             baselines bytea[] NOT NULL
         ) WITH (toast_tuple_target = 8160);
         CREATE TABLE {directory} (last bytea PRIMARY KEY, ids bytea[] NOT NULL, links bigint[] NOT NULL);
         ALTER TABLE {blocks} ALTER digests SET STATISTICS 0, ALTER ids SET STATISTICS 0,
                              ALTER baselines SET STATISTICS 0;
         ALTER TABLE {directory} ALTER ids SET STATISTICS 0, ALTER links SET STATISTICS 0"
    ))
}

/// What a byte string takes in an array.
fn size(bytes: &[u8]) -> usize {
    4 + bytes.len().next_multiple_of(4)
}

/// Adds a batch whose links are numbered from `first`, less those that are `left_out`.
pub fn pack(blocks: &mut Rows, batch: &LoadBatch, first: LinkNo, left_out: &[LinkNo]) {
    let (count, id) = (batch.ids.len(), |row| batch.ids.get(row).as_bytes());
    let weight = |row| 9 + size(id(row)) + size(batch.baselines.get(row));
    let mut start = 0;
    while start < count {
        let mut bytes = weight(start);
        let overflows = |row: &usize| {
            bytes += weight(*row);
            bytes > BLOCK_BYTES
        };
        let rows = start..(start + 1..count).find(overflows).unwrap_or(count);
        let digest = |row: usize| {
            let is_packed = left_out.binary_search(&(first + row as u64)).is_err();
            is_packed.then(|| batch.digests[row].to_be_bytes())
        };
        blocks.start(4);
        blocks.field(&(first + start as u64).to_be_bytes());
        blocks.array(&Type::INT8, rows.clone().map(digest));
        blocks.array(&Type::BYTEA, rows.clone().map(|row| Some(id(row))));
        blocks.array(&Type::BYTEA, rows.clone().map(|row| Some(batch.baselines.get(row))));
        start = rows.end;
    }
}

/// Takes IDs in their order, and makes the directory of them.
#[derive(Default)]
pub struct Directory {
    blocks: Rows,
    ids: Blobs,
    links: Vec<LinkNo>,
    bytes: usize,
}

impl Directory {
    pub fn add(&mut self, id: &[u8], no: LinkNo) {
        self.ids.push_with(|bytes| bytes.extend_from_slice(id));
        self.links.push(no);
        self.bytes += 8 + size(id);
        if self.bytes > DIRECTORY_BYTES {
            self.close_block();
        }
    }

    fn close_block(&mut self) {
        let Directory { blocks, ids, links, bytes } = self;
        let Some(last) = links.len().checked_sub(1) else { return };
        blocks.start(3);
        blocks.field(ids.get(last));
        blocks.array(&Type::BYTEA, (0..last + 1).map(|index| Some(ids.get(index))));
        blocks.array(&Type::INT8, links.drain(..).map(|no| Some(no.to_be_bytes())));
        (*ids, *bytes) = (Blobs::default(), 0);
    }

    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    /// The blocks since the last call.
    pub fn take(&mut self) -> Bytes {
        self.close_block();
        self.blocks.take()
    }
}
