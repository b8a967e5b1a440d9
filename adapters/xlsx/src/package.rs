//! A workbook as a zip archive of parts, which name each other through relationships.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use esa_adapter_files::{Reader, Source};
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use crate::fault::{Fault, Parsed, malformed};
use crate::xml;

/// What is held in memory at once: any part but a sheet or the shared strings, and the start or the
/// end of those.
pub const MAX_HELD: u64 = 48 << 20;

/// A sheet of a million rows and fifty columns takes half of this.
const MAX_UNPACKED: u64 = 4_000 << 20;

/// XML that holds data packs to about a tenth, and the most monotonous sheet to a hundredth.
const MAX_RATIO: u64 = 500;

/// How a compound file starts, which is what `.xls` files and encrypted workbooks are.
const COMPOUND: [u8; 4] = [0xd0, 0xcf, 0x11, 0xe0];

#[derive(Clone)]
pub struct Package {
    pub archive: ZipArchive<Reader>,
    /// The members' indexes, by their names as [`fold`] gives them.
    members: HashMap<String, usize>,
    reader: Reader,
}

/// A relationship from one part to another.
pub struct Link {
    pub id: String,
    /// The last word of its type, which both flavours of the standard share.
    pub kind: String,
    pub part: String,
}

/// The form in which parts' names are compared.
pub fn fold(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches('/').to_lowercase()
}

impl Package {
    pub fn open(source: &Source) -> Parsed<Package> {
        let mut start = vec![0; source.available(0, COMPOUND.len())];
        source.read_at(0, &mut start)?;
        if start == COMPOUND {
            return Err(Fault::Refused(
                "is encrypted, or is in the old .xls format. Save it as .xlsx, without a password"
                    .into(),
            ));
        }
        let archive = ZipArchive::new(source.reader())?;
        let unpacked = archive.decompressed_size().unwrap_or(0);
        if unpacked > MAX_HELD.max(source.stamp.size * MAX_RATIO).min(MAX_UNPACKED).into() {
            return Err(too_large());
        }
        let names = archive.file_names().map(|name| Ok(fold(&name?)));
        let members = names.zip(0..).map(|(name, index): (Parsed<_>, _)| Ok((name?, index)));
        let members: HashMap<_, _> = members.collect::<Parsed<_>>()?;
        if archive.has_duplicate_names() || members.len() < archive.len() {
            return Err(malformed("two of its parts have the same name"));
        }
        Ok(Package { archive, members, reader: source.reader() })
    }

    pub fn has(&self, part: &str) -> bool {
        self.members.contains_key(part)
    }

    /// The parts' names, in the archive's order.
    pub fn parts(&self) -> Vec<String> {
        let mut parts: Vec<_> = self.members.iter().collect();
        parts.sort_by_key(|(_, index)| **index);
        parts.into_iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn index(&self, part: &str) -> Parsed<usize> {
        self.members.get(part).copied().ok_or_else(|| malformed(format!("it has no part {part}")))
    }

    pub fn part(&self, name: &str) -> Parsed<Part> {
        let mut archive = self.archive.clone();
        let member = archive.by_index_raw(self.index(name)?)?;
        if member.encrypted() {
            return Err(Fault::Refused("is encrypted. Save it without a password".into()));
        }
        let packed = member.compressed_size();
        if member.size() > MAX_HELD.max(packed.saturating_mul(MAX_RATIO)).min(MAX_UNPACKED) {
            return Err(too_large());
        }
        let mut reader = self.reader.clone();
        reader.seek(SeekFrom::Start(member.data_start().unwrap_or_default()))?;
        let bytes = BufReader::with_capacity(64 << 10, reader.take(packed));
        let bytes: Box<dyn Read> = match member.compression() {
            CompressionMethod::Stored => Box::new(bytes),
            CompressionMethod::Deflated => Box::new(DeflateDecoder::new(bytes)),
            other => return Err(malformed(format!("{name} is packed with {other}"))),
        };
        Ok(Part { bytes: CrcReader::new(bytes), crc: member.crc32(), size: member.size(), done: 0 })
    }

    pub fn text(&self, name: &str) -> Parsed<String> {
        let mut part = self.part(name)?;
        if part.size > MAX_HELD {
            let limit = MAX_HELD >> 20;
            return Err(Fault::Refused(format!(
                "has a part {name} of over {limit} MiB, the limit"
            )));
        }
        let mut bytes = Vec::with_capacity(part.size as usize);
        part.read_to_end(&mut bytes)?;
        xml::decode(bytes)
    }

    /// The relationships of a part, or with `""` those of the package.
    pub fn links(&self, from: &str) -> Parsed<Vec<Link>> {
        let mut links = Vec::new();
        if self.has(&links_part(from)) {
            xml::walk(&self.text(&links_part(from))?, |element| {
                if let [Some(id), Some(kind), Some(target)] =
                    ["Id", "Type", "Target"].map(|name| element.get(name))
                {
                    let kind = kind.rsplit('/').next().unwrap_or_default().to_owned();
                    links.push(Link { id, kind, part: resolve(from, &target) });
                }
            })?;
        }
        // Without these two, cells would be misread or missed, so they fail when they are opened.
        links.retain(|link| self.has(&link.part) || ["styles", "worksheet"].contains(&&*link.kind));
        Ok(links)
    }
}

fn too_large() -> Fault {
    Fault::Refused(format!(
        "unpacks to more than {} MiB, or to more than {MAX_RATIO} times its size, which are the \
         limits",
        MAX_UNPACKED >> 20
    ))
}

/// The part that holds another's relationships.
pub fn links_part(part: &str) -> String {
    let (folder, name) = part.split_at(part.rfind('/').map_or(0, |at| at + 1));
    format!("{folder}_rels/{name}.rels")
}

fn resolve(from: &str, target: &str) -> String {
    let mut path: Vec<&str> =
        if target.starts_with('/') { vec![] } else { from.split('/').collect() };
    path.pop();
    for step in target.split(['/', '\\']) {
        match step {
            "" | "." => {}
            ".." => drop(path.pop()),
            step => path.push(step),
        }
    }
    fold(&path.join("/"))
}

/// A part's bytes, which must be as many as the archive says, and have its checksum.
pub struct Part {
    bytes: CrcReader<Box<dyn Read>>,
    pub crc: u32,
    pub size: u64,
    pub done: u64,
}

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.done += count as u64;
        let is_over = count == 0 && !buffer.is_empty();
        let is_whole = self.done == self.size && self.bytes.crc().sum() == self.crc;
        if self.done > self.size || (is_over && !is_whole) {
            return Err(io::Error::other("a part does not have its stated size or checksum"));
        }
        Ok(count)
    }
}
