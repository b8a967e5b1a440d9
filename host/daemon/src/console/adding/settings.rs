//! The second step: a form that is made from the adapter's own description of its parameters.

use anyhow::{Context, Result, anyhow};
use esa_model::grants::SecretRef;
use esa_model::metadata::{Parameter, ParameterKind, ParameterValue};
use esa_ops::adding::{Introduction, Newcomer, parameter_value};
use maud::{Markup, html};
use serde_json::{Value as Json, json};

use super::{access, bounds, field, select};
use crate::console::parts;
use crate::console::visit::Visit;

/// More optional parameters than this are folded away.
const FEW: usize = 4;

fn name(parameter: &Parameter) -> String {
    format!("2.param.{}", parameter.name)
}

fn label(secret: &SecretRef) -> String {
    match secret {
        SecretRef::Env(name) => format!("The variable {name}"),
        SecretRef::File(path) => format!("The file {}", path.display()),
    }
}

/// Only references can be chosen, so no secret passes through the browser.
pub fn secret_choice(visit: &Visit, name: &str, offered: &[SecretRef]) -> Markup {
    let none = (String::new(), "None".to_owned());
    select(
        visit,
        name,
        [none].into_iter().chain(offered.iter().map(|it| (it.to_string(), label(it)))),
    )
}

pub fn chosen_secret(
    visit: &Visit,
    name: &str,
    offered: &[SecretRef],
) -> Result<Option<SecretRef>> {
    let find = |given| offered.iter().find(|secret| secret.to_string() == given).cloned();
    let wrong = || anyhow!("that secret is not on offer. {}", bounds::WHERE_SECRETS_ARE);
    visit.get(name).map(|given| find(given).ok_or_else(wrong)).transpose()
}

fn control(visit: &Visit, parameter: &Parameter, secrets: &[SecretRef]) -> Markup {
    let Parameter { label, hint, kind, repeated, secret, default, .. } = parameter;
    let (name, is_needed) = (name(parameter), parameter.required && default.is_empty());
    let spell = |value: &ParameterValue| parts::plain(&json!(value));
    let default = default.iter().map(spell).collect::<Vec<_>>().join(", ");
    let unset = match (is_needed, default.as_str()) {
        (true, _) => "Choose one".to_owned(),
        (false, "") => "Not set".to_owned(),
        (false, default) => format!("Default: {default}"),
    };
    let choice = |values: Vec<&str>| {
        select(
            visit,
            &name,
            [("", &*unset)].into_iter().chain(values.into_iter().map(|it| (it, it))),
        )
    };
    let lines = |example: &str| {
        html! { textarea name=(name) rows="3" required[is_needed] placeholder=(example) spellcheck="false" { (visit.text(&name)) } }
    };
    let control = match kind {
        _ if *secret => secret_choice(visit, &name, secrets),
        ParameterKind::Table => lines("name.key = \"value\""),
        _ if *repeated => lines(&format!("One on each line. {unset}")),
        ParameterKind::Bool => choice(vec!["true", "false"]),
        ParameterKind::Choice(choices) => choice(choices.iter().map(String::as_str).collect()),
        ParameterKind::Text | ParameterKind::Int | ParameterKind::Float => html! {
            input type=(if *kind == ParameterKind::Text { "text" } else { "number" }) name=(name)
                step=[(*kind == ParameterKind::Float).then_some("any")] value=(visit.text(&name))
                placeholder=(default) required[is_needed] spellcheck="false";
        },
    };
    let label = if label.is_empty() { &parameter.name } else { label };
    let hint = match kind {
        _ if *secret => format!("{hint} {}", bounds::WHERE_SECRETS_ARE),
        ParameterKind::Table => {
            format!("{hint} Write TOML, without `{}.` in front.", parameter.name)
        }
        ParameterKind::Choice(all) if *repeated => format!("{hint} (`{}`)", all.join("`, `")),
        _ => hint.clone(),
    };
    field(&format!("{label}{}", if is_needed { " *" } else { "" }), &hint, control)
}

pub fn form(visit: &Visit, newcomer: &Newcomer, introduction: &Introduction) -> Markup {
    let secrets = bounds::secrets(&newcomer.project.config);
    let is_main = |it: &&Parameter| it.required || it.secret || visit.get(&name(it)).is_some();
    let (mut main, mut rest): (Vec<_>, Vec<_>) = introduction.parameters.iter().partition(is_main);
    main.extend(rest.drain(..if rest.len() > FEW { 0 } else { rest.len() }));
    let access = access::form(visit, &newcomer.system, introduction, &secrets);
    let controls = |all: &[&Parameter]| {
        html! { div.grid { @for parameter in all { (control(visit, parameter, &secrets)) } } }
    };
    html! {
        @if main.is_empty() { (access) }
        @if !introduction.parameters.is_empty() {
            fieldset.card.padded.stack {
                legend { "The adapter's settings" }
                @if !main.is_empty() { (controls(&main)) }
                @if !rest.is_empty() {
                    details { summary { (rest.len()) " optional settings" } (controls(&rest)) }
                }
            }
        }
        @if !main.is_empty() { (access) }
    }
}

/// Sets the system's parameters and grants, and has them checked without using the grants.
pub fn read(visit: &Visit, newcomer: &mut Newcomer, parameters: &[Parameter]) -> Result<()> {
    let config = &newcomer.project.config;
    let secrets = bounds::secrets(config);
    for parameter in parameters {
        let (name, kind) = (name(parameter), Some(&parameter.kind));
        // A delimiter may be a space or a tab.
        let Some(given) = visit.get(&name) else { continue };
        let text = Some(given.trim()).filter(|text| !text.is_empty()).unwrap_or(given);
        let value: Json = match parameter.kind {
            _ if parameter.secret => match chosen_secret(visit, &name, &secrets)? {
                Some(SecretRef::Env(name)) => json!({"env": name}),
                Some(SecretRef::File(path)) => json!({"file": path}),
                None => continue,
            },
            ParameterKind::Table => (toml::from_str(text))
                .map_err(|error| anyhow!("{}", error.message()))
                .with_context(|| format!("`{}` is not TOML", parameter.name))?,
            _ if parameter.repeated => {
                let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
                lines.map(|line| parameter_value(kind, line)).collect()
            }
            _ => parameter_value(kind, text),
        };
        newcomer.system.params.insert(parameter.name.clone(), value);
    }
    newcomer.system.allow = access::read(visit, &newcomer.system, &secrets)?;
    bounds::check(config, &newcomer.system)?;
    newcomer.check_parameters(parameters)
}
