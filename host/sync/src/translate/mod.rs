//! Values that conversion alone cannot carry between a field and its column: references, parts of JSON
//! fields, lists, and what hooks compute.
//!
//! The planner compares everything as the table holds it. So records are translated before they are
//! planned, and writes after, a batch at a time.

mod dictionary;
pub mod hooks;
mod inward;
mod outward;

use anyhow::{Context, Result};
use esa_model::hooks::Hooks;
use esa_model::store::Store;

use crate::rules::Rules;

pub struct Translator<'a> {
    pub store: &'a dyn Store,
    pub rules: &'a Rules,
    pub hooks: Option<&'a mut Box<dyn Hooks>>,
    /// In a dry run, what is referred to has not really been created.
    pub pretends: bool,
}

impl Translator<'_> {
    pub fn hooks(&mut self) -> Result<&mut dyn Hooks> {
        Ok(&mut ***self.hooks.as_mut().context("the system's hooks are not running")?)
    }
}
