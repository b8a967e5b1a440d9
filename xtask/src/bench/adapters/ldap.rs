//! People in OpenLDAP, written and read with its own clients.

use std::path::Path;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use esa_servers::slapd::{LOGIN, SUFFIX, Slapd};

use super::table;
use super::trial::{CONTACT, EMAIL, NOTES, Person, Remote};

/// For each of [`CONTACT`].
const ATTRIBUTES: [&str; 6] = ["cn", "sn", "mail", "o", "l", "description"];

struct Directory(Slapd);

fn name(person: &Person) -> String {
    format!("dn: mail={},ou=people,{SUFFIX}\n", person[EMAIL])
}

pub fn start(people: &[Person], _: &Path) -> Result<Box<dyn Remote>> {
    let slapd = Slapd::start("sizelimit unlimited\nindex entryUUID,modifyTimestamp eq")?;
    let entry = |person: &Person| {
        let lines = ATTRIBUTES.iter().zip(CONTACT);
        let lines =
            lines.map(|(attribute, at)| format!("{attribute}:: {}\n", BASE64.encode(&person[*at])));
        format!("{}objectClass: inetOrgPerson\n{}\n", name(person), lines.collect::<String>())
    };
    slapd.change(&people.iter().map(entry).collect::<String>())?;
    Ok(Box::new(Directory(slapd)))
}

impl Remote for Directory {
    fn settings(&self) -> String {
        let (port, mapping) = (self.0.port, table::mapping(&table::fields(CONTACT, ATTRIBUTES)));
        format!(
            r#"adapter = "ldap"
allow.tcp = [{{ address = "127.0.0.1:{port}" }}]
params.address = "127.0.0.1:{port}"
params.bind_dn = "{LOGIN}"
params.password = {{ env = "PASSWORD" }}
params.structures.people = {{ base = "ou=people,{SUFFIX}", naming = "mail" }}
{mapping}"#
        )
    }

    fn columns(&self) -> &'static [usize] {
        CONTACT
    }

    fn edit(&mut self, people: &[Person], edited: &[usize]) -> Result<()> {
        let change = |index: &usize| {
            let (name, notes) = (name(&people[*index]), &people[*index][NOTES]);
            format!("{name}changetype: modify\nreplace: description\ndescription: {notes}\n\n")
        };
        self.0.change(&edited.iter().map(change).collect::<String>())
    }

    fn read(&self) -> Result<Vec<Vec<String>>> {
        let mut all = Vec::new();
        for line in self.0.search("(objectClass=inetOrgPerson)", &ATTRIBUTES.join(" "))? {
            let (attribute, value) = line.split_once(':').context("not LDIF")?;
            let Some(at) = ATTRIBUTES.iter().position(|known| *known == attribute) else {
                all.push(vec![String::new(); ATTRIBUTES.len()]);
                continue;
            };
            all.last_mut().context("an entry has no name")?[at] += &match value.strip_prefix(": ") {
                Some(encoded) => String::from_utf8(BASE64.decode(encoded)?)?,
                None => value.trim_start().to_owned(),
            };
        }
        Ok(all)
    }
}
