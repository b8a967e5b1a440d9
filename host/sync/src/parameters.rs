//! Checks a system's parameters against what its adapter declares.

use std::collections::HashMap;

use esa_model::metadata::{Parameter, ParameterKind, ParameterValue};
use esa_model::names::suggest;
use esa_model::setting::SettingError;
use serde_json::Value as Json;

use crate::job::Job;

pub type Parameters = HashMap<String, Vec<ParameterValue>>;

/// Each declared parameter's configured values, or else its default.
pub fn resolve(job: &Job, declared: &[Parameter]) -> Result<Parameters, SettingError> {
    let system = job.system;
    let wrong = |name: &str, message| {
        SettingError::new(&["systems", &system.name, "params", name], message)
    };
    if let Some(name) = system.params.keys().find(|name| !declared.iter().any(|p| &p.name == *name))
    {
        let known = suggest(name, declared.iter().map(|parameter| &*parameter.name));
        return Err(wrong(name, format!("the adapter has no parameter `{name}`; {known}")));
    }
    let resolve = |parameter: &Parameter| {
        let Parameter { name, hint, .. } = parameter;
        let values = match (job.secrets.get(name), system.params.get(name)) {
            (Some(secret), _) if parameter.kind == ParameterKind::Text => {
                vec![ParameterValue::Text(secret.clone())]
            }
            (_, Some(_)) if parameter.secret => {
                return Err(format!(
                    "`{name}` is a secret: give it as {{ env = \"NAME\" }} or {{ file = \"PATH\" }}"
                ));
            }
            (_, Some(Json::Array(all))) if parameter.repeated => {
                all.iter().map(|given| value(parameter, given)).collect::<Result<_, _>>()?
            }
            (_, Some(given)) => vec![value(parameter, given)?],
            (_, None) => parameter.default.clone(),
        };
        if values.is_empty() && parameter.required {
            return Err(format!("the parameter `{name}` is required. {hint}"));
        }
        Ok((name.clone(), values))
    };
    declared
        .iter()
        .map(|parameter| resolve(parameter).map_err(|why| wrong(&parameter.name, why)))
        .collect()
}

fn value(parameter: &Parameter, given: &Json) -> Result<ParameterValue, String> {
    let text = || given.as_str().map(|text| ParameterValue::Text(text.to_owned()));
    let (value, expected) = match &parameter.kind {
        ParameterKind::Text => (text(), "text".to_owned()),
        ParameterKind::Int => {
            (given.as_i64().map(ParameterValue::Int), "a whole number".to_owned())
        }
        ParameterKind::Float => (given.as_f64().map(ParameterValue::Float), "a number".to_owned()),
        ParameterKind::Bool => {
            (given.as_bool().map(ParameterValue::Bool), "true or false".to_owned())
        }
        ParameterKind::Table => (
            given.is_object().then(|| ParameterValue::Table(given.to_string())),
            "a table".to_owned(),
        ),
        ParameterKind::Choice(choices) => (
            text().filter(|_| choices.iter().any(|choice| given == choice)),
            format!("one of \"{}\"", choices.join("\", \"")),
        ),
    };
    value.ok_or_else(|| format!("`{}` takes {expected}, not {given}", parameter.name))
}
