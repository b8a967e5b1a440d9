//! What can be told wrong of a process from the configuration alone.

use esa_model::grants::Grants;
use esa_model::mapping::Direction;
use esa_model::names::{fold, suggest};
use esa_model::process::{Export, Format, MOST_AT_ONCE, Process, Work};
use esa_model::setting::SettingError;

use crate::Config;
use crate::validate::{self, is_plain};

type Checked = Result<(), SettingError>;

pub fn validate(config: &Config, process: &Process) -> Checked {
    let (imports, exports) = (!process.tables.is_empty(), process.export.is_some());
    let (processes, is_csv) = (process.processor.is_some(), process.format == Format::Csv);
    let is_delimiter = |sign: char| sign == '\t' || (sign.is_ascii_punctuation() && sign != '"');
    let is_encoding = |label: &String| {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).is_some()
    };
    let has_decimal = process.formats.decimal.is_some()
        || process.tables.values().any(|mapping| mapping.formats.decimal.is_some());
    let (for_processors, for_imports) = ("only a processor has this", "only an import has this");
    let faults = [
        (!is_plain(&process.name), "", "a process's name takes letters, digits, `_` and `-`"),
        (
            [imports, exports, processes].into_iter().filter(|it| *it).count() != 1,
            "",
            "a process has one of `tables`, `export` and `processor`",
        ),
        (process.tables.len() > 1, "tables", "an import has one table"),
        (!processes && process.sha256.is_some(), "sha256", for_processors),
        (!processes && !process.params.is_empty(), "params", for_processors),
        (!processes && process.allow != Grants::default(), "allow", for_processors),
        (!imports && process.hooks.is_some(), "hooks", for_imports),
        (!imports && process.formats != Default::default(), "formats", for_imports),
        (!is_csv && has_decimal, "formats", "JSON always has a decimal point"),
        (!is_csv && process.delimiter.is_some(), "delimiter", "this needs `format = \"csv\"`"),
        (
            !process.delimiter.is_none_or(is_delimiter),
            "delimiter",
            "it is an ASCII sign, or \"\\t\"",
        ),
        (
            !process.encoding.as_ref().is_none_or(is_encoding),
            "encoding",
            "this is not an encoding such as \"utf-8\" or \"windows-1252\"",
        ),
        (process.batch_size.0 > MOST_AT_ONCE, "batch_size", "it is 1,000,000 at most"),
        (
            process.commit_every.is_some_and(|count| count.0 > MOST_AT_ONCE),
            "commit_every",
            "it is 1,000,000 at most",
        ),
        (process.lease.0.as_secs() == 0, "lease", "it is a second at least"),
    ];
    if let Some((_, key, message)) = faults.into_iter().find(|(is_so, ..)| *is_so) {
        return Err(process.wrong(&[key], message));
    }
    for (name, output) in &process.outputs {
        let places = [output.log, output.folder.is_some(), output.http.is_some()];
        if !is_plain(name) || places.into_iter().filter(|it| *it).count() != 1 {
            let message =
                "an output has a plain name, and one of `log = true`, `folder` and `http`";
            return Err(process.wrong(&["outputs", name], message));
        }
    }
    match process.work() {
        Work::Import(table, mapping) if mapping.direction != Direction::Pull => {
            Err(process.wrong(&["tables", table, "direction"], "an import only pulls"))
        }
        Work::Import(..) => validate::mappings(&process.system()),
        Work::Export(export) => {
            pushed(config, export).map_err(|why| process.wrong(&["export"], why))
        }
        Work::Processor => Ok(()),
    }
}

fn pushed(config: &Config, Export { system, table }: &Export) -> Result<(), String> {
    let tables = &config
        .systems
        .get(system)
        .ok_or_else(|| {
            let known = suggest(system, config.systems.keys().map(String::as_str));
            format!("there is no system `{system}`; {known}")
        })?
        .tables;
    match tables.iter().find(|(name, _)| fold(name) == fold(table)) {
        Some((_, mapping)) if mapping.direction.pushes() => Ok(()),
        Some(_) => Err(format!("`{system}` only pulls into `{table}`")),
        None => {
            let known = suggest(table, tables.keys().map(String::as_str));
            Err(format!("`{system}` maps no table `{table}`; {known}"))
        }
    }
}
