//! What can be told wrong from the configuration alone.

use std::collections::HashMap;

use esa_model::mapping::{Deletes, Direction, Mapping, System};
use esa_model::names::{fold, suggest};
use esa_model::setting::SettingError;

use crate::Config;

type Checked = Result<(), SettingError>;

pub fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

pub fn config(config: &Config) -> Checked {
    config.systems.values().try_for_each(system)?;
    config.processes.values().try_for_each(|it| crate::processes::validate(config, it))?;
    let mut pooled = HashMap::new();
    for (name, pool) in &config.pools {
        let mut first_mappings: HashMap<String, &Mapping> = HashMap::new();
        for member in &pool.systems {
            let wrong = |message| SettingError::new(&["pools", name, "systems"], message);
            let system = config.systems.get(member).ok_or_else(|| {
                let known = suggest(member, config.systems.keys().map(String::as_str));
                wrong(format!("there is no system `{member}`; {known}"))
            })?;
            if let Some(other) = pooled.insert(member, name) {
                return Err(wrong(format!("`{member}` is already in the pool `{other}`")));
            }
            for (table, mapping) in &system.tables {
                let first = first_mappings.entry(fold(table)).or_insert(mapping);
                let (key, rule) = match mapping {
                    _ if mapping.direction != Direction::Pull => ("direction", "only pull"),
                    _ if mapping.deletes == Deletes::Propagate => {
                        ("deletes", "flag deletions or ignore them")
                    }
                    _ if mapping.deleted_flag != first.deleted_flag => {
                        ("deletes", "treat a table's deletions alike")
                    }
                    _ => continue,
                };
                let message = format!("the members of the pool `{name}` have to {rule}");
                return Err(SettingError::new(&["systems", member, "tables", table, key], message));
            }
        }
    }
    Ok(())
}

fn system(system: &System) -> Checked {
    let wrong = |keys: &[&str], message: &str| {
        Err(SettingError::new(&[&["systems", system.name.as_str()], keys].concat(), message))
    };
    if !is_plain(&system.name) {
        return wrong(&[], "a system's name takes letters, digits, `_` and `-`");
    }
    if system.every.is_some() && system.cron.is_some() {
        return wrong(&["cron"], "a system has `every` or `cron`, not both");
    }
    mappings(system)
}

pub fn mappings(system: &System) -> Checked {
    let wrong = |keys: &[&str], message: &str| {
        Err(SettingError::new(&[&["systems", system.name.as_str()], keys].concat(), message))
    };
    let only_reads =
        system.allow.places().len() == 1 && system.allow.dir.as_ref().is_some_and(|dir| !dir.write);
    if let Some((key, why)) = system.formats.fault() {
        return wrong(&["formats", key], &why);
    }
    let mut tables = HashMap::new();
    for (table, mapping) in &system.tables {
        if let Some((key, why)) = mapping.formats.fault() {
            return wrong(&["tables", table, "formats", key], &why);
        }
        let wrong = |key: &str, message: &str| wrong(&["tables", table, key], message);
        let folded = fold(table);
        if folded.is_empty() || folded.starts_with("esa_") || folded.starts_with("sqlite_") {
            return wrong("", "a table needs a name that does not start with `esa_` or `sqlite_`");
        }
        if let Some(other) = tables.insert(folded, table) {
            return wrong("", &format!("`{other}` and `{table}` are the same table"));
        }
        match (mapping.deletes == Deletes::Flag, &mapping.deleted_flag) {
            (true, None) => {
                return wrong("deletes", "say which column to set: `deleted_flag = \"COLUMN\"`");
            }
            (false, Some(_)) => {
                return wrong("deleted_flag", "`deleted_flag` needs `deletes = \"flag\"`");
            }
            (true, _) if !mapping.direction.pulls() => {
                return wrong(
                    "deletes",
                    "flagging writes to the table, which a mapping that only pushes never does",
                );
            }
            _ => {}
        }
        if mapping.direction.pushes() && only_reads {
            return wrong(
                "direction",
                "pushing needs `write = true` in `allow.dir`; or use `direction = \"pull\"`",
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYSTEM: &str = "[systems.a]\nadapter = \"csv\"\n";

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let table = "[systems.a.tables.t]\n";
        let cases = [
            (format!("{SYSTEM}alow.dir = {{ path = \".\" }}"), 3, "unknown key `alow`"),
            (format!("{SYSTEM}{table}structure = \"s\""), 3, "missing key `direction`"),
            (
                format!("{SYSTEM}{table}direction = \"up\""),
                4,
                "expected one of `both`, `pull`, `push`",
            ),
            (format!("{SYSTEM}{table}direction = \"pull\"\ndeletes = \"flag\""), 5, "deleted_flag"),
            (format!("{SYSTEM}{table}direction = \"pull\"\ntypes.n = \"number\""), 5, "`decimal`"),
            (
                format!("{SYSTEM}allow.dir.path = \"d\"\n{table}direction = \"both\""),
                5,
                "write = true",
            ),
            (format!("{SYSTEM}[systems.a.tables.esa_runs]\ndirection = \"pull\""), 3, "`esa_`"),
            (format!("{SYSTEM}[pools.p]\nsystems = [\"a\", \"b\"]"), 4, "no system `b`"),
            (
                format!("{SYSTEM}{table}direction = \"both\"\n[pools.p]\nsystems = [\"a\"]"),
                4,
                "only pull",
            ),
            (format!("\n{SYSTEM}limits.memory = \"lots\""), 4, "a size such as"),
            (format!("{SYSTEM}cron = \"61 * * * *\""), 3, "not a cron pattern"),
            (format!("{SYSTEM}params.key.file = \"./esa.token\""), 3, "never given"),
            (
                format!("{SYSTEM}webhook.secret.env = \"S\"\nparams.key.env = \"S\""),
                4,
                "never given",
            ),
            ("database = \n".to_owned(), 1, "string"),
        ];
        for (text, line, words) in cases {
            let error = Config::parse("esa.toml".as_ref(), text.clone()).expect_err(&text);
            assert_eq!(error.line, Some(line), "{error}");
            assert!(error.message.contains(words), "{error}");
        }
    }

    #[test]
    fn the_line_is_shown_with_the_key_marked() {
        let error = Config::parse("esa.toml".as_ref(), format!("{SYSTEM}  evry = \"5m\""))
            .unwrap_err()
            .to_string();
        assert!(error.ends_with(" --> esa.toml:3:3\n3 |   evry = \"5m\"\n  |   ^^^^"), "{error}");
    }

    #[test]
    fn a_line_that_may_hold_a_secret_is_not_shown() {
        let error = Config::parse("esa.toml".as_ref(), format!("{SYSTEM}password = \"hunter2\""))
            .unwrap_err();
        assert!(error.line == Some(3) && !error.to_string().contains("hunter2"), "{error}");
    }
}
