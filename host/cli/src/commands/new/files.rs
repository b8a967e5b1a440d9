//! What a new project consists of: its language's template, and in `esa-sdk/` the interface and
//! that language's SDK.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::manifest;

/// Files of the repository by their paths, as `build.rs` chose them.
static EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// Contents by path.
pub type Files = BTreeMap<String, String>;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

pub fn snake_case(name: &str) -> String {
    name.replace('-', "_")
}

fn below(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    EMBEDDED.iter().filter_map(move |(path, content)| Some((path.strip_prefix(folder)?, *content)))
}

pub fn of_project(name: &str, language: Language) -> Result<Files> {
    let (template, sdk, sdk_home) = match language {
        Language::Rust => ("templates/rust/", "guest-sdk/", "esa-sdk/rust/"),
        Language::Python => ("templates/python/", "sdk/python/", "esa-sdk/"),
        Language::Js => ("templates/js/", "sdk/js/", "esa-sdk/"),
    };
    let mut files = Files::new();
    for (path, content) in below(template) {
        // `cargo install --git` reads every file that is called Cargo.toml, so ours ends in `.in`.
        let path = path.strip_suffix(".in").unwrap_or(path);
        let filled = content.replace("{{name}}", name).replace("{{snake_name}}", &snake_case(name));
        files.insert(path.to_owned(), filled);
    }
    ensure!(!files.is_empty(), "this esa was built without {template}");
    files.extend(below("wit/").map(|(path, wit)| (format!("esa-sdk/wit/{path}"), wit.to_owned())));
    let (_, workspace) = below("Cargo.toml").next().context("this esa was built without an SDK")?;
    for (path, content) in below(sdk) {
        let content = match path.ends_with("Cargo.toml") {
            true => manifest::standing_alone(content, workspace)?,
            false => content.to_owned(),
        };
        files.insert(format!("{sdk_home}{path}"), content);
    }
    Ok(files)
}
