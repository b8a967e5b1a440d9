//! The checks, in the order of the promises that they concern.

mod answers;
mod connections;
mod credentials;
mod data;
mod denials;
mod files;
mod hooks;
mod limits;
mod oauth;
mod requests;
mod traffic;

use super::scene::Scene;

/// Answers with what it saw.
type Check = fn(&mut Scene) -> anyhow::Result<String>;
type Checks = &'static [(&'static str, Check)];

const GROUPS: [(&str, Checks); 13] = [
    ("reach", files::CHECKS),
    ("reach", requests::CHECKS),
    ("reach", connections::CHECKS),
    ("reach", hooks::REACH),
    ("credentials", credentials::CHECKS),
    ("credentials", oauth::CHECKS),
    ("data", data::CHECKS),
    ("limits", limits::CHECKS),
    ("limits", traffic::CHECKS),
    ("limits", hooks::LIMITS),
    ("answers", answers::CHECKS),
    ("answers", hooks::ANSWERS),
    ("denials", denials::CHECKS),
];

pub(super) fn all() -> impl Iterator<Item = (String, Check)> {
    let named = |(promise, checks): (&'static str, Checks)| {
        checks.iter().map(move |(name, check)| (format!("{promise}/{name}"), *check))
    };
    GROUPS.into_iter().flat_map(named)
}
