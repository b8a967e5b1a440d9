//! Frees a crate's manifest from the workspace that it inherits from.

use anyhow::{Context, Result};
use toml::{Table, Value};

pub fn standing_alone(manifest: &str, workspace: &str) -> Result<String> {
    let (mut manifest, root): (Table, Table) = (manifest.parse()?, workspace.parse()?);
    // They serve only the work on esa itself.
    manifest.retain(|key, _| !["lints", "dev-dependencies"].contains(&key));
    inherit(&mut manifest, "", root.get("workspace").context("the workspace has no table")?)?;
    Ok(manifest.to_string())
}

/// Replaces each `{ workspace = true }` in or below `table`, whose key is `section`.
fn inherit(table: &mut Table, section: &str, workspace: &Value) -> Result<()> {
    for (key, value) in table {
        let Value::Table(inner) = value else { continue };
        if inner.remove("workspace").is_none() {
            inherit(inner, key, workspace)?;
            continue;
        }
        let inherited = workspace.get(section).and_then(|section| section.get(key));
        *value = inherited
            .filter(|_| inner.is_empty())
            .with_context(|| format!("the SDK's `{section}.{key}` cannot leave its workspace"))?
            .clone();
    }
    Ok(())
}
