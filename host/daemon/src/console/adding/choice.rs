//! The first step: the adapter, and the system's name.

use anyhow::{Result, ensure};
use esa_config::{Config, toml_key};
use esa_model::mapping::System;
use esa_ops::adding::usual;
use maud::{Markup, html};

use super::{bounds, field, input};
use crate::console::visit::Visit;

/// Each with its summary.
fn adapters(config: &Config) -> Vec<(String, &'static str)> {
    let builtin = esa_builtin::ADAPTERS.iter().map(|one| (one.name.to_owned(), one.summary));
    let files = bounds::adapters(config).into_iter().map(|path| (path, "A component of your own"));
    builtin.chain(files).collect()
}

pub fn form(visit: &Visit, config: &Config) -> Markup {
    html! {
        fieldset {
            legend { "Adapter" }
            div.tiles {
                @for (name, summary) in adapters(config) {
                    label.card.tile {
                        input type="radio" name="1.adapter" value=(name) required checked[visit.text("1.adapter") == name];
                        span { b { (name) } small { (summary) } }
                    }
                }
            }
            p.hint { "A " code { ".wasm" } " file in " code { "adapters/" } ", beside the configuration, shows here too." }
        }
        (field("Name", "Letters, digits, `_` and `-`. By default it is the adapter's.", input(visit, "1.name", "")))
    }
}

pub fn name(visit: &Visit) -> String {
    match visit.text("1.name").trim() {
        "" => usual::name(visit.text("1.adapter")),
        name => name.to_owned(),
    }
}

pub fn read(visit: &Visit, config: &Config) -> Result<System> {
    let (adapter, name) = (visit.text("1.adapter").to_owned(), name(visit));
    ensure!(adapters(config).iter().any(|(known, _)| *known == adapter), "choose an adapter");
    ensure!(toml_key(&name) == name, "a system's name takes letters, digits, `_` and `-`");
    ensure!(
        !config.systems.contains_key(&name),
        "there is a system `{name}` already; choose another name"
    );
    Ok(System { name, adapter, ..System::default() })
}
