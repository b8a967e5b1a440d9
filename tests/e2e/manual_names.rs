//! The names that the manual gives commands, options, limits and WIT items.

use std::collections::{BTreeMap, BTreeSet};

use esa_model::limits::{Limit, Limits};

use crate::harness::Project;
use crate::manual::{blocks, files, pages, prose, read};

/// What stands in backticks.
pub fn code(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

#[test]
fn every_command_and_option_that_is_named_exists() {
    let (project, mut helps) = (Project::empty(), BTreeMap::new());
    for page in pages() {
        let mut mentions: Vec<String> = code(&prose(&page)).map(str::to_owned).collect();
        for (_, text) in blocks(&page).iter().filter(|(language, _)| language == "sh") {
            mentions.extend(text.replace("\\\n", "").lines().map(str::to_owned));
        }
        for mention in mentions.iter().filter(|mention| mention.starts_with("esa ")) {
            let words = mention.split([' ', '\n', '[', ']', '(', ')', '|', '\\']).skip(1);
            let words = words.take_while(|word| !["#", "&&"].contains(word));
            let is_name = |word: &&str| {
                !word.starts_with('-') && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
            };
            let command = words.clone().take(2).take_while(is_name).collect::<Vec<_>>().join(" ");
            let help = helps.entry(command).or_insert_with_key(|command| {
                let ran = project.esa(&format!("{command} --help"));
                assert_eq!(ran.code, 0, "{page}: {mention}\n{}", ran.stderr);
                ran.stdout
            });
            for option in words.filter(|word| word.starts_with("--")) {
                let mut known = help.split([' ', '\n']);
                assert!(known.any(|known| known == option), "{page}: {mention}");
            }
        }
    }
    assert!(helps.len() > 20);
}

#[test]
fn every_command_is_in_the_manual() {
    let (help, page) = (Project::empty().esa("--help").stdout, read("docs/commands.md"));
    let lines = help.split_once("Commands:\n").unwrap().1.lines();
    for command in lines.map_while(|line| line.split_whitespace().next()) {
        assert!(command == "help" || page.contains(&format!("`esa {command}")), "{command}");
    }
}

#[test]
fn every_limit_is_shown_with_its_default() {
    let page = read("docs/security.md");
    for limit in Limit::ALL {
        let row = format!("| `{}` | {} |", limit.key(), Limits::default().show(*limit));
        assert!(page.contains(&row), "{row}");
    }
}

/// Each as `HOLDER.NAME`: the functions and types of an interface, the world's imports, and the errors.
fn wit_items() -> (BTreeSet<String>, BTreeSet<String>) {
    let (mut all, mut calls_and_errors) = (BTreeSet::new(), BTreeSet::new());
    for file in files("wit").iter().filter(|file| file.ends_with(".wit")) {
        let (text, mut holder, mut is_error) = (read(file), "", false);
        for line in text.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
            let words: Vec<&str> = line.split([' ', ':', '(', ',', ';']).collect();
            match words[..] {
                ["interface" | "world", name, ..] => holder = name,
                ["variant", "error", ..] => is_error = holder == "types",
                ["}"] => is_error = false,
                [name, ..] if is_error => drop(calls_and_errors.insert(format!("error.{name}"))),
                [name, "", "func", ..] if ["esa", "helper-api"].contains(&holder) => {
                    calls_and_errors.insert(format!("{holder}.{name}"));
                }
                ["record" | "variant" | "flags" | "type" | "import", name, ..] => {
                    all.insert(format!("{holder}.{name}"));
                }
                _ => {}
            }
        }
    }
    (&all | &calls_and_errors, calls_and_errors)
}

#[test]
fn the_table_of_agilofts_names_agrees_with_the_interface() {
    let (page, (all, calls_and_errors)) = (read("docs/agiloft.md"), wit_items());
    let (mut named, mut methods) = (BTreeSet::new(), 0);
    for row in page.lines().filter(|line| line.starts_with('|')) {
        let cells: Vec<&str> = row.split('|').collect();
        named.extend(code(cells[2]).map(str::to_owned));
        let Some((theirs, ours)) = code(cells[1]).zip(code(cells[2])).next() else { continue };
        if theirs.starts_with(char::is_lowercase) && theirs != "setHelperApi" {
            assert_eq!(theirs.to_lowercase(), ours.split_once('.').unwrap().1.replace('-', ""));
            methods += usize::from(ours.starts_with("esa."));
        }
    }
    assert_eq!(methods + 1, 32);
    assert_eq!(&named - &all, BTreeSet::new(), "the interface lacks these");
    assert_eq!(&calls_and_errors - &named, BTreeSet::new(), "the page lacks these");
}
