//! Tells a row's fault from a wait for a lock, and both from trouble with the database.

use tokio_postgres::error::SqlState;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The database will not take this data, though it may take other.
    #[error("{0}")]
    Refused(String),
    /// The same transaction may succeed a moment later.
    #[error("{0}")]
    Busy(String),
}

impl Failure {
    pub fn into_refusal(error: anyhow::Error) -> anyhow::Result<String> {
        match error.downcast_ref() {
            Some(Failure::Refused(why)) => Ok(why.clone()),
            _ => Err(error),
        }
    }

    pub fn is_busy(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Failure::Busy(_)))
    }
}

/// The classes of SQLSTATE that depend on the data: cardinality, data, integrity, triggers, routines,
/// views' checks, size limits and PL/pgSQL.
const DATA_CLASSES: [&str; 11] = ["21", "22", "23", "09", "27", "2F", "38", "39", "44", "54", "P0"];

pub fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    let Some(report) = error.as_db_error() else {
        return anyhow::Error::new(error).context("no connection to the database");
    };
    let (code, mut message) = (report.code(), report.message().to_owned());
    // Only these details name the columns. Others would repeat the whole row.
    let names_columns = [SqlState::UNIQUE_VIOLATION, SqlState::FOREIGN_KEY_VIOLATION];
    if let Some(detail) = report.detail().filter(|_| names_columns.contains(code)) {
        message = format!("{message}: {}", detail.trim_end_matches('.'));
    }
    let waits = [
        SqlState::LOCK_NOT_AVAILABLE,
        SqlState::T_R_DEADLOCK_DETECTED,
        SqlState::T_R_SERIALIZATION_FAILURE,
    ];
    // A trigger may raise any code.
    let is_raised = report.routine() == Some("exec_stmt_raise");
    if waits.contains(code) {
        Failure::Busy(format!("another transaction holds a lock that esa needs ({message})")).into()
    } else if is_raised || DATA_CLASSES.iter().any(|class| code.code().starts_with(class)) {
        Failure::Refused(message).into()
    } else {
        anyhow::anyhow!(message)
    }
}
