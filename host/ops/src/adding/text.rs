//! A system as commented TOML.

use esa_config::toml_key;
use esa_model::grants::quoted;
use esa_model::mapping::{Direction, System};
use esa_model::metadata::{Parameter, ParameterKind};
use esa_model::value::Kind;
use serde_json::{Value as Json, json};

use crate::words::{inline, word};

/// What to do with one structure.
pub struct Proposal {
    pub structure: String,
    pub table: String,
    /// Or why it is left out.
    pub mapping: Result<Draft, String>,
}

pub struct Draft {
    pub direction: Direction,
    pub deletes: String,
    pub conflict: String,
    pub identify: Option<Vec<String>>,
    /// For a new table, by column.
    pub types: Vec<(String, Kind)>,
    /// Without them, every field takes the column of its name.
    pub fields: Option<Vec<Pairing>>,
    /// Fields that no column was found for.
    pub unmapped: Vec<String>,
    /// Columns that a new row needs, and that nothing fills.
    pub unfilled: Vec<String>,
}

pub struct Pairing {
    pub column: String,
    pub field: String,
    /// The field is a relation, and the column holds the system's own IDs.
    pub ids: bool,
}

impl Draft {
    pub fn new(direction: Direction) -> Draft {
        let (identify, types, fields, unmapped, unfilled) = Default::default();
        let (deletes, conflict) = ("ignore".into(), "hold".into());
        Draft { direction, deletes, conflict, identify, types, fields, unmapped, unfilled }
    }
}

fn inline_table(entries: impl Iterator<Item = (impl AsRef<str>, String)>) -> String {
    let entries: Vec<String> =
        entries.map(|(key, value)| format!("{} = {value}", toml_key(key.as_ref()))).collect();
    if entries.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", entries.join(", ")) }
}

fn value(json: &Json) -> String {
    match json {
        Json::Object(entries) => {
            inline_table(entries.iter().map(|(key, inner)| (key, value(inner))))
        }
        Json::Array(items) => {
            format!("[{}]", items.iter().map(value).collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

pub fn system(system: &System, parameters: &[Parameter], proposals: &[Proposal]) -> String {
    let name = toml_key(&system.name);
    let mut lines =
        vec![format!("\n[systems.{name}]"), format!("adapter = {}", quoted(&system.adapter))];
    lines.extend(
        system
            .sha256
            .iter()
            .map(|hash| format!("sha256 = \"{hash}\"  # any other file is refused")),
    );
    lines.extend(
        system
            .allow
            .dir
            .iter()
            .map(|dir| format!("allow.dir = {dir}  # all that the adapter can reach")),
    );
    lines.extend(system.allow.http.iter().map(|grant| format!("allow.http = [{grant}]")));
    lines.extend(system.allow.tcp.iter().map(|grant| format!("allow.tcp = [{grant}]")));
    lines.extend(system.every.map(|period| match period.0.as_secs() {
        seconds @ 60..3600 if seconds % 60 == 0 => format!("every = \"{}m\"", seconds / 60),
        _ => format!("every = \"{period}\""),
    }));
    for Parameter { name, hint, kind, default, .. } in parameters {
        let unset = match (default.as_slice(), kind) {
            ([only], _) => value(&json!(only)),
            ([], ParameterKind::Table) => "{}".to_owned(),
            ([], _) => "…".to_owned(),
            (all, _) => value(&json!(all)),
        };
        // An adapter's text stays on its line, and so inside its comment.
        lines.push(match system.params.get(name) {
            Some(given) => {
                format!("params.{} = {}  # {}", toml_key(name), value(given), inline(hint))
            }
            None => inline(&format!("# params.{} = {unset}  # {hint}", toml_key(name))),
        });
    }
    for Proposal { structure, table, mapping } in proposals {
        let Draft { direction, deletes, conflict, identify, types, fields, unmapped, unfilled } =
            match mapping {
                Ok(mapping) => mapping,
                Err(why) => {
                    lines.push(format!(
                        "\n# {}",
                        inline(&format!("{structure} is left out: {why}"))
                    ));
                    continue;
                }
            };
        lines.push(format!("\n[systems.{name}.tables.{}]", toml_key(table)));
        lines.push(format!("structure = {}", quoted(structure)));
        lines
            .push(format!("direction = \"{}\"  # \"both\", \"pull\" or \"push\"", word(direction)));
        let (deletes, conflict) = (quoted(deletes), quoted(conflict));
        lines.push(format!(
            "deletes = {deletes}  # \"ignore\", \"propagate\", or \"flag\" with deleted_flag = \"COLUMN\""
        ));
        lines.push(format!(
            "conflict = {conflict}  # \"hold\", \"local\", \"remote\" or \"newest\""
        ));
        lines.extend(identify.iter().map(|all| format!("identify = {}", value(&json!(all)))));
        if let Some(fields) = fields {
            let pairs = fields.iter().map(|Pairing { column, field, ids }| match ids {
                true => (column, value(&json!({"field": field, "ids": true}))),
                false => (column, quoted(field)),
            });
            lines.push(format!("fields = {}  # column = field", inline_table(pairs)));
        }
        if !unmapped.is_empty() {
            lines.push(inline(&format!("# No column is named like: {}", unmapped.join(", "))));
        }
        for column in unfilled.iter().filter(|_| direction.pulls()) {
            let key = toml_key(column);
            lines.push(inline(&format!(
                "# on_create.columns.{key} = …  # a new row needs it: map it, or set this"
            )));
        }
        if !types.is_empty() {
            let types =
                inline_table(types.iter().map(|(column, kind)| (column, quoted(kind.name()))));
            lines.push(format!("types = {types}  # the rest is text"));
        }
    }
    lines.join("\n") + "\n"
}
