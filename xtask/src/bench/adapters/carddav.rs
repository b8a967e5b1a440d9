//! An address book on Radicale, and vdirsyncer, which keeps a folder of cards in step with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use esa_servers::PASSWORD;
use esa_servers::radicale::{self, BOOK, Radicale, USER};

use super::table;
use super::trial::{CONTACT, Change, Person, Remote, Tool};
use crate::bench::contender::Peers;

/// For each of [`CONTACT`], its field, its property, and its place among that one's parts.
const PLACES: [(&str, &str, usize); 6] = [
    ("given_name", "N", 1),
    ("family_name", "N", 0),
    ("email", "EMAIL", 0),
    ("organization", "ORG", 0),
    ("city", "ADR", 3),
    ("note", "NOTE", 0),
];

fn uid(person: &Person) -> String {
    format!("person-{}", person[0])
}

fn card(person: &Person) -> String {
    let [_, first, last, email, company, city, .., notes, _] = person;
    let company = company.replace(',', "\\,");
    let lines = format!(
        "FN:{first} {last}\nN:{last};{first};;;\nEMAIL:{email}\nORG:{company}\nADR:;;;{city};;;\nNOTE:{notes}"
    );
    radicale::card(&uid(person), &lines)
}

/// The values of each of these cards. None has a semicolon or a line break in it.
fn parse(cards: &str) -> Vec<Vec<String>> {
    let unfolded = cards.replace("\r\n", "\n").replace("\n ", "");
    let values = |card: &str| {
        let value = |(_, property, part): &(_, &str, usize)| {
            let mut lines = card.lines().filter_map(|line| line.split_once(':'));
            let (_, parts) = lines.find(|(head, _)| head.split(';').next() == Some(property))?;
            Some(parts.split(';').nth(*part)?.replace("\\,", ","))
        };
        PLACES.iter().map(|place| value(place).unwrap_or_default()).collect()
    };
    unfolded.split("BEGIN:VCARD").skip(1).map(values).collect()
}

struct Book(Radicale);

pub fn start(people: &[Person], _: &Path) -> Result<Box<dyn Remote>> {
    let server = Radicale::start()?;
    server.ask("PUT", BOOK, &people.iter().map(card).collect::<String>())?;
    Ok(Box::new(Book(server)))
}

impl Remote for Book {
    fn settings(&self) -> String {
        let fields = table::fields(CONTACT, PLACES.map(|place| place.0));
        let (url, mapping) =
            (self.url(), table::mapping(&format!("structure = \"contacts\"\n{fields}")));
        format!(
            r#"adapter = "carddav"
allow.http = [{{ url = "{url}", write = true, basic = {{ user = "{USER}", password = {{ env = "PASSWORD" }} }} }}]
params.url = "{url}"
{mapping}"#
        )
    }

    fn columns(&self) -> &'static [usize] {
        CONTACT
    }

    fn url(&self) -> String {
        self.0.url() + BOOK
    }

    fn edit(&mut self, people: &[Person], edited: &[usize]) -> Result<()> {
        edited.iter().map(|index| &people[*index]).try_for_each(|person| {
            self.0.ask("PUT", &format!("{BOOK}{}.vcf", uid(person)), &card(person)).map(drop)
        })
    }

    fn read(&self) -> Result<Vec<Vec<String>>> {
        Ok(parse(&self.0.ask("GET", BOOK, "")?))
    }
}

/// With the path of its Python. It has neither telemetry nor an update check.
struct Vdirsyncer(PathBuf);

pub fn vdirsyncer(peers: &Peers) -> Result<Box<dyn Tool>> {
    Ok(Box::new(Vdirsyncer(
        peers.install("vdirsyncer", &["vdirsyncer==0.21.0"])?.join("bin/python"),
    )))
}

impl Vdirsyncer {
    fn command(&self, action: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.args(["-m", "vdirsyncer", "--verbosity", "WARNING", "--config", "config", action]);
        command
    }
}

impl Tool for Vdirsyncer {
    fn name(&self) -> &'static str {
        "vdirsyncer 0.21"
    }

    fn prepare(&self, remote: &dyn Remote, folder: &Path) -> Result<Command> {
        fs::create_dir(folder.join("cards"))?;
        let config = format!(
            r#"[general]
status_path = {:?}
[pair people]
a = "here"
b = "there"
collections = null
[storage here]
type = "filesystem"
path = {:?}
fileext = ".vcf"
[storage there]
type = "carddav"
url = {:?}
username = "{USER}"
password = "{PASSWORD}"
"#,
            folder.join("status"),
            folder.join("cards"),
            remote.url()
        );
        fs::write(folder.join("config"), config)?;
        Ok(self.command("discover"))
    }

    fn sync(&self, _: &dyn Remote, _: &Path) -> Command {
        self.command("sync")
    }

    fn read(&self, _: &[usize], folder: &Path) -> Result<Vec<Vec<String>>> {
        let files = fs::read_dir(folder.join("cards"))?;
        Ok(parse(
            &files.map(|file| fs::read_to_string(file?.path())).collect::<Result<String, _>>()?,
        ))
    }

    fn edit(&self, change: &Change, folder: &Path) -> Result<bool> {
        for person in change.edited.iter().copied().chain(change.added) {
            fs::write(folder.join(format!("cards/{}.vcf", uid(person))), card(person))?;
        }
        Ok(true)
    }
}
