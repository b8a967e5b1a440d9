//! The hooks of the CRM example.

use esa_sdk::hooks::Hooks;
use esa_sdk::{Result, Values};

#[derive(Default)]
struct Crm;

esa_sdk::export_hooks!(Crm);

impl Hooks for Crm {
    fn means_deletion(&mut self, _table: &str, record: &Values) -> Result<bool> {
        Ok(record.text("status") == Some("removed"))
    }
}
