//! The two structures, with their fields, relation and collection.

use esa_sdk::{Collection, Error, Field, Kind, Relation, Result, Structure};

use crate::language::Language;
use crate::settings::{ListBy, Settings};

pub const ID: &str = "id";
pub const FULL_NAME: &str = "full_name";
pub const CUSTOMER: &str = "customer";
pub const CUSTOMER_NAME: &str = "customer_name";
pub const NOTES: &str = "notes";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Contacts,
    Cases,
}

impl Subject {
    pub const ALL: [Subject; 2] = [Subject::Contacts, Subject::Cases];

    pub fn named(name: &str) -> Result<Self> {
        Subject::ALL.into_iter().find(|subject| subject.name() == name).ok_or_else(|| {
            Error::configuration(format_args!("`{name}` is neither `contacts` nor `cases`"))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Subject::Contacts => "contacts",
            Subject::Cases => "cases",
        }
    }

    pub fn file_name(self) -> String {
        format!("{}.json", self.name())
    }

    pub fn structure(self, settings: &Settings, language: Language) -> Structure {
        let label = match self {
            Subject::Contacts => ["Contacts", "Kontakte"],
            Subject::Cases => ["Cases", "Fälle"],
        };
        Structure {
            locks: settings.locks,
            idempotent_create: settings.idempotent_create,
            timestamped: settings.listing == ListBy::Time,
            ..Structure::new(self.name())
                .label(language.pick(label))
                .origin(self.file_name())
                .writable()
        }
    }

    pub fn fields(self, language: Language) -> Vec<Field> {
        let field = |name, kind, label| Field::new(name, kind).label(language.pick(label));
        let key = |name, label| field(name, Kind::Text, label).identifying().max_length(250);
        let id = field(ID, Kind::Integer, ["ID", "ID"]).read_only();
        match self {
            Subject::Contacts => vec![
                id,
                key(FULL_NAME, ["Full name", "Vollständiger Name"]).required(),
                key("email", ["Email", "E-Mail"]),
                field("active", Kind::Boolean, ["Active", "Aktiv"]),
                field("visits", Kind::Integer, ["Visits", "Besuche"]),
                field("rating", Kind::Float, ["Rating", "Bewertung"]),
                field("balance", Kind::Decimal, ["Balance", "Saldo"]),
                field("birthday", Kind::Date, ["Birthday", "Geburtstag"]),
                field("call_time", Kind::Time, ["Time to call", "Anrufzeit"]),
                field("last_visit", Kind::Timestamp, ["Last visit", "Letzter Besuch"]),
                field("account", Kind::Uuid, ["Account", "Konto"]),
                field("photo", Kind::Bytes, ["Photo", "Foto"]),
                field("preferences", Kind::Json, ["Preferences", "Einstellungen"]),
            ],
            Subject::Cases => vec![
                id,
                key("summary", ["Summary", "Betreff"]).required(),
                field("channel", Kind::Text, ["Channel", "Kanal"]).create_only(),
                field(CUSTOMER_NAME, Kind::Text, ["Customer's name", "Kundenname"]).read_only(),
            ],
        }
    }
}

/// The relations of a structure or collection.
pub fn relations(name: &str, language: Language) -> Vec<Relation> {
    let customer = Relation::new(CUSTOMER, Subject::Contacts.name());
    of_cases(name, customer.label(language.pick(["Customer", "Kunde"])))
}

pub fn collections(name: &str, language: Language) -> Vec<Collection> {
    of_cases(name, Collection::new(NOTES).label(language.pick(["Notes", "Notizen"])))
}

fn of_cases<T>(name: &str, item: T) -> Vec<T> {
    if name == Subject::Cases.name() { vec![item] } else { Vec::new() }
}

pub fn note_fields(language: Language) -> Vec<Field> {
    vec![
        Field::new("text", Kind::Text).label(language.pick(["Text", "Text"])).required(),
        Field::new("minutes", Kind::Integer).label(language.pick(["Minutes", "Minuten"])),
    ]
}
