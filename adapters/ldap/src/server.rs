//! What a server says of itself, and so how its entries are told apart.

use esa_sdk::{ControlTime, Error, Result, Revision};

use crate::protocol::{Client, Entry, Filter, Reach, Reply, Request, code, dn};
use crate::schema::Schema;
use crate::settings::Settings;
use crate::syntax::read_time;

pub const MODIFIED: &str = "modifyTimestamp";
const ACTIVE_DIRECTORY: &str = "1.2.840.113556.1.4.800";

pub struct Server {
    pub settings: Settings,
    pub schema: Schema,
    pub base: String,
    pub is_active_directory: bool,
    /// The attribute that holds a record's ID.
    pub id: String,
    /// The attribute that changes with every write.
    pub version: &'static str,
    /// A write can be made to depend on the version.
    pub locks: bool,
    partitions: Vec<String>,
}

fn read(client: &mut Client, dn: &str, filter: Filter, attributes: &[&str]) -> Result<Entry> {
    let mut reply = client.ask(Request::search(dn, Reach::Entry, filter, attributes))?;
    match reply.code {
        code::SUCCESS | code::NO_SUCH_OBJECT => Ok(reply.entries.pop().unwrap_or_default()),
        _ => Err(reply.refusal(format!("read `{dn}`"), Error::configuration)),
    }
}

impl Server {
    pub fn meet(client: &mut Client, settings: Settings) -> Result<Self> {
        let questions = [
            "namingContexts",
            "defaultNamingContext",
            "subschemaSubentry",
            "supportedCapabilities",
            "supportedControl",
        ];
        let root = read(client, "", Filter::any_entry(), &questions)?;
        let partitions: Vec<String> = root.texts("namingContexts").map(str::to_owned).collect();
        let only = partitions.first().filter(|_| partitions.len() == 1).map(String::as_str);
        let base = settings.base.as_deref().or(root.text("defaultNamingContext")).or(only);
        let base = base.map(str::to_owned).ok_or_else(|| {
            let count = partitions.len();
            Error::configuration(format!(
                "set `params.base`: the server names {count} suffixes {partitions:?}"
            ))
        })?;

        let place = root.text("subschemaSubentry").unwrap_or("cn=Subschema");
        let schema =
            read(client, place, Filter::equal("objectClass", "subschema"), &Schema::PARTS)?;
        if schema.attributes.is_empty() {
            let message = format!("this login may not read the server's schema, `{place}`");
            return Err(Error::configuration(message));
        }
        let schema = Schema::read(&schema);

        let is_active_directory =
            root.texts("supportedCapabilities").any(|it| it == ACTIVE_DIRECTORY);
        let (id, version) = match is_active_directory {
            true => ("objectGUID", "uSNChanged"),
            false => ("entryUUID", "entryCSN"),
        };
        let id = settings.id.as_deref().unwrap_or(id);
        let id = schema.attribute(id).map(|attribute| attribute.name).ok_or_else(|| {
            Error::configuration(format!(
                "the server has no attribute `{id}`; set `params.id` to one that never changes"
            ))
        })?;
        // A login may be allowed neither to see versions nor to test them.
        let locks = root.texts("supportedControl").any(|oid| oid == Request::ASSERTION)
            && match read(client, &base, Filter::any_entry(), &[version])?.text(version) {
                Some(now) => {
                    !read(client, &base, Filter::equal(version, now), &["1.1"])?.dn.is_empty()
                }
                None => false,
            };
        Ok(Server { settings, schema, base, is_active_directory, id, version, locks, partitions })
    }

    fn has_guids(&self) -> bool {
        self.id.eq_ignore_ascii_case("objectGUID")
    }

    pub fn id_of(&self, entry: &Entry) -> Option<String> {
        match entry.values(&self.id) {
            [only] if self.has_guids() => Some(spell_guid(only.as_slice().try_into().ok()?)),
            [only] => String::from_utf8(only.clone()).ok(),
            _ => None,
        }
    }

    pub fn having_id(&self, id: &str) -> Filter {
        match parse_guid(id).filter(|_| self.has_guids()) {
            Some(guid) => Filter::equal(&self.id, guid),
            None => Filter::equal(&self.id, id),
        }
    }

    pub fn revision_of(&self, entry: &Entry) -> Revision {
        Revision { version: entry.text(self.version).map(str::to_owned), modified: modified(entry) }
    }

    /// What must hold for the entry to be as it was read, if the server can test that.
    pub fn unchanged(&self, entry: &Entry) -> Option<Filter> {
        let version = entry.text(self.version).filter(|_| self.locks)?;
        Some(self.having_id(&self.id_of(entry)?).and(Filter::equal(self.version, version)))
    }

    /// Another server that may hold entries which a search did not find. Active Directory also refers
    /// to its own partitions for DNS and configuration, which are no part of the domain.
    pub fn elsewhere<'r>(&self, reply: &'r Reply) -> Option<&'r String> {
        let is_partition = |url: &str| {
            let dn = url.splitn(4, '/').nth(3).unwrap_or_default();
            let is_it =
                |partition: &String| dn::fold(partition.as_bytes()) == dn::fold(dn.as_bytes());
            self.is_active_directory && self.partitions.iter().any(is_it)
        };
        reply.referrals.iter().find(|url| !self.settings.ignore_referrals && !is_partition(url))
    }
}

pub fn modified(entry: &Entry) -> Option<ControlTime> {
    Some(read_time(entry.text(MODIFIED)?)?.as_microsecond())
}

/// A GUID keeps its first three groups with the low byte first.
fn swap_groups(mut bytes: [u8; 16]) -> [u8; 16] {
    [0..4, 4..6, 6..8].into_iter().for_each(|group| bytes[group].reverse());
    bytes
}

fn spell_guid(bytes: [u8; 16]) -> String {
    let mut text = format!("{:032x}", u128::from_be_bytes(swap_groups(bytes)));
    [20, 16, 12, 8].into_iter().for_each(|at| text.insert(at, '-'));
    text
}

fn parse_guid(text: &str) -> Option<[u8; 16]> {
    Some(swap_groups(u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes()))
}

#[test]
fn a_guid_is_spelled_as_windows_shows_it() {
    let bytes = *b"\x33\x22\x11\x00\x55\x44\x77\x66\x88\x99\xaa\xbb\xcc\xdd\xee\xff";
    assert_eq!(spell_guid(bytes), "00112233-4455-6677-8899-aabbccddeeff");
    assert_eq!(parse_guid(&spell_guid(bytes)), Some(bytes));
}
