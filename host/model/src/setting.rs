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
        let path = path.iter().map(|key| (*key).to_owned()).collect();
        SettingError { path, message: message.into() }
    }
}
