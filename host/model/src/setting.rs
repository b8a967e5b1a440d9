//! An error in the configuration that is found after it was parsed.

/// Names the setting at fault, so that the line can be shown.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct SettingError {
    /// Keys from the top of the file, such as `systems`, `crm`, `params`, `key`.
    pub path: Vec<String>,
    pub message: String,
}

impl SettingError {
    pub fn new(path: &[&str], message: impl Into<String>) -> Self {
        let (table, keys) = match path {
            ["systems", system, keys @ ..] => (crate::process::setting_of(system).to_vec(), keys),
            keys => (Vec::new(), keys),
        };
        let path = table.iter().chain(keys).map(|key| (*key).to_owned()).collect();
        SettingError { path, message: message.into() }
    }
}
