//! `esa adapters`

use anyhow::Result;
use esa_builtin::ADAPTERS;
use serde_json::json;

use crate::{Exit, Global, output};

pub fn run(global: &Global) -> Result<Exit> {
    if global.json {
        let all: Vec<_> =
            ADAPTERS.iter().map(|one| json!({"name": one.name, "summary": one.summary})).collect();
        output::json(&json!({"adapters": all}));
    } else {
        output::table(
            0,
            ADAPTERS.iter().map(|one| vec![one.name.to_owned(), one.summary.to_owned()]),
        );
    }
    Ok(Exit::Ok)
}
