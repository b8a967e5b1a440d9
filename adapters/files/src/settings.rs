//! The parameters, checked, and resolved for each structure.

use std::collections::BTreeMap;
use std::fmt::Debug;

use esa_sdk::{Error, Parameter, ParameterKind, Result, params};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use crate::names::fold;

const DEFAULT_KEY: &str = "id";

/// A format's own parameters.
pub trait Options: Clone + Debug + Default {
    /// As they are given, for the folder or for one structure. It should deny unknown fields.
    type Given: DeserializeOwned;

    fn describe() -> Vec<Parameter>;

    /// Lays what is given over these. A fault starts with the name of its parameter.
    fn with(self, given: Self::Given) -> Result<Self, String>;
}

pub(crate) fn describe<O: Options>() -> Vec<Parameter> {
    let key = Parameter::new("key", ParameterKind::Text)
        .label("Key column")
        .hint("The column that tells the rows apart, or several that do so together.")
        .repeated()
        .default(DEFAULT_KEY);
    let files = Parameter::new("files", ParameterKind::Table)
        .label("Settings by structure")
        .hint("The other parameters for single structures: people = { key = \"email\" }.");
    [key].into_iter().chain(O::describe()).chain([files]).collect()
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`key` takes a column's name or a list of names")]
enum Names {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Settings<O> {
    /// The key columns' names, folded. There is at least one.
    pub key: Vec<String>,
    /// The same as they were given.
    pub given_key: Vec<String>,
    pub options: O,
}

pub(crate) struct Parameters<O> {
    folder: Settings<O>,
    files: BTreeMap<String, Settings<O>>,
}

impl<O: Options> Parameters<O> {
    pub fn read() -> Result<Self> {
        let mut given = Map::new();
        let key: Vec<String> = params::all("key")?;
        given.extend((!key.is_empty()).then(|| ("key".to_owned(), key.into())));
        for Parameter { name, .. } in O::describe() {
            given.extend(params::optional::<Json>(&name)?.map(|value| (name, value)));
        }
        let key = vec![DEFAULT_KEY.to_owned()];
        let defaults = Settings { given_key: key.clone(), key, options: O::default() };
        let folder = defaults.with(given, "params")?;
        let files: BTreeMap<String, _> = params::optional("files")?.unwrap_or_default();
        let check = |(name, given)| {
            let settings = folder.clone().with(given, &format!("params.files.{name}"))?;
            Ok((name, settings))
        };
        Ok(Parameters { files: files.into_iter().map(check).collect::<Result<_>>()?, folder })
    }

    pub fn of(&self, structure: &str) -> &Settings<O> {
        self.files.get(structure).unwrap_or(&self.folder)
    }
}

impl<O: Options> Settings<O> {
    fn with(self, mut given: Map<String, Json>, path: &str) -> Result<Self> {
        let misshapen = |error| Error::configuration(format_args!("`{path}`: {error}"));
        let wrong = |fault| Error::configuration(format_args!("{path}.{fault}"));
        let given_key = match given.remove("key").map(serde_json::from_value) {
            Some(names) => match names.map_err(misshapen)? {
                Names::One(name) => vec![name],
                Names::Several(names) => names,
            },
            None => self.given_key,
        };
        let key = key(&given_key).map_err(wrong)?;
        let given = serde_json::from_value(given.into()).map_err(misshapen)?;
        Ok(Settings { key, given_key, options: self.options.with(given).map_err(wrong)? })
    }
}

fn key(names: &[String]) -> Result<Vec<String>, String> {
    let key: Vec<String> = names.iter().map(|name| fold(name)).collect();
    if key.is_empty() || key.iter().any(String::is_empty) {
        return Err("key is empty; name the column that tells the rows apart".into());
    }
    match key.iter().enumerate().find(|(at, name)| key[..*at].contains(name)) {
        Some((_, name)) => Err(format!("key names the column {name:?} twice; remove one")),
        None => Ok(key),
    }
}
