//! What a browser may grant. Whoever writes the configuration has all the daemon's rights; a session has
//! only what the operator has put out for it.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use esa_config::Config;
use esa_model::grants::{DirGrant, HttpGrant, SecretRef};
use esa_model::mapping::System;
use esa_ops::adding::usual;

use crate::console::visit::Site;

const ADAPTERS: &str = "adapters";
const SECRETS: &str = "secrets";
const VARIABLES: &str = "ESA_SECRET_";
pub const WHERE_SECRETS_ARE: &str = "The secret itself is never typed here. Put it in a file in `secrets/`, \
    beside the configuration, or in a variable `ESA_SECRET_…` of the daemon.";

pub fn refusal(config: &Config, site: &Site) -> Option<&'static str> {
    let why = "Add it with `esa init` where the daemon runs, or set `serve.add_systems = true`. That lets \
               every administrator's token send any table of the database to any server.";
    (!config.serve.add_systems.unwrap_or(site.is_private)).then_some(why)
}

/// The files in a folder beside the configuration, from there.
fn files(config: &Config, folder: &str) -> Vec<PathBuf> {
    let entries = config.folder().join(folder).read_dir().into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let mut files: Vec<_> = files.map(|file| Path::new(folder).join(file.file_name())).collect();
    files.sort();
    files
}

/// The adapters that are files.
pub fn adapters(config: &Config) -> Vec<String> {
    let paths = files(config, ADAPTERS).into_iter().filter_map(|it| Some(it.to_str()?.to_owned()));
    paths.filter(|path| path.ends_with(".wasm")).collect()
}

/// Those that nothing uses yet, so that no system's credential can be sent to another server.
pub fn secrets(config: &Config) -> Vec<SecretRef> {
    let used: Vec<_> = config.secret_files().iter().flat_map(|it| it.canonicalize()).collect();
    let is_free = |file: &PathBuf| {
        config.folder().join(file).canonicalize().is_ok_and(|file| !used.contains(&file))
    };
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_named = |name: &str| config.text.split(['"', '\'']).any(|text| text == name);
    let mut names: Vec<_> = names.filter(|it| it.starts_with(VARIABLES) && !is_named(it)).collect();
    names.sort();
    let files = files(config, SECRETS).into_iter().filter(is_free).map(SecretRef::File);
    files.chain(names.into_iter().map(SecretRef::Env)).collect()
}

fn folder(config: &Config, adapter: &str, grant: &DirGrant) -> Result<()> {
    let (home, name) = (config.folder().canonicalize()?, grant.path.display());
    let outside = format!(
        "`{name}` is not inside the configuration's folder, so it can only be granted in the file"
    );
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    ensure!(grant.path.components().all(is_plain), outside.clone());
    let path = home.join(&grant.path);
    let found = match path.parent().zip(path.file_name()) {
        Some((parent, last))
            if usual::fills_its_folder(adapter) && path.symlink_metadata().is_err() =>
        {
            parent.canonicalize().map(|parent| parent.join(last))
        }
        _ => path.canonicalize(),
    };
    let found = found.with_context(|| format!("cannot find the folder `{name}`"))?;
    ensure!(found.starts_with(&home), outside);
    ensure!(found != home || grant.files.is_some(), "give this adapter a folder of its own");
    for reserved in [SECRETS, ADAPTERS] {
        let place = home.join(reserved).canonicalize().unwrap_or_else(|_| home.join(reserved));
        let is_within =
            found.starts_with(&place) || (place.starts_with(&found) && grant.files.is_none());
        ensure!(!is_within, "no adapter is given the folder `{reserved}`");
    }
    Ok(())
}

/// It comes before any of the system's secrets is read.
pub fn check(config: &Config, system: &System) -> Result<()> {
    system.allow.dir.iter().try_for_each(|grant| folder(config, &system.adapter, grant))?;
    let (offered, sent) = (secrets(config), system.allow.http.iter().flat_map(HttpGrant::secrets));
    let mut all = system.secret_params().map(|(_, secret)| secret).chain(sent.cloned());
    ensure!(
        all.all(|secret| offered.contains(&secret)),
        "that secret is not on offer. {WHERE_SECRETS_ARE}"
    );
    Ok(())
}
