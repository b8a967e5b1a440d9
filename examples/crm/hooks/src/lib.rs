//! The hooks of the CRM example: one of each kind.

use esa_sdk::hooks::{Hooks, Write};
use esa_sdk::{Error, Result, Value, Values};

#[derive(Default)]
struct Crm;

esa_sdk::export_hooks!(Crm);

/// `12.50` is 1250.
fn cents(amount: &str) -> Option<i64> {
    let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
    (fraction.len() <= 2).then(|| format!("{whole}{fraction:0<2}").parse().ok())?
}

fn amount(cents: i64) -> String {
    let (sign, cents) = (if cents < 0 { "-" } else { "" }, cents.unsigned_abs());
    format!("{sign}{}.{:02}", cents / 100, cents % 100)
}

impl Hooks for Crm {
    fn compute_column(&mut self, _table: &str, column: &str, record: &Values) -> Result<Value> {
        match column {
            "full_name" => {
                let names: Vec<&str> =
                    ["first", "last"].iter().filter_map(|name| record.text(name)).collect();
                Ok((!names.is_empty()).then(|| names.join(" ")).into())
            }
            "total_cents" => {
                let wrong = || Error::field("total", "it is not an amount in whole cents");
                Ok(record
                    .text("total")
                    .map(|total| cents(total).ok_or_else(wrong))
                    .transpose()?
                    .into())
            }
            _ => Err(Error::Unsupported),
        }
    }

    fn compute_field(&mut self, _table: &str, field: &str, row: &Values) -> Result<Value> {
        match (field, row.text("city")) {
            ("total", _) => Ok(row.integer("total_cents")?.map(amount).into()),
            ("label", Some(city)) => Ok(format!("{} ({city})", row.required_text("name")?).into()),
            ("label", None) => Ok(row.required_text("name")?.into()),
            _ => Err(Error::Unsupported),
        }
    }

    /// A phone number leaves only with consent.
    fn is_exported(&mut self, _table: &str, _field: &str, row: &Values) -> Result<bool> {
        Ok(row.boolean("may_call")? == Some(true))
    }

    fn initialise(&mut self, _table: &str, record: &Values) -> Result<Values> {
        let name = record.required_text("name")?.to_lowercase();
        let words: Vec<&str> =
            name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        Ok(Values::new().with("slug", words.join("-")))
    }

    /// Of the rows that share an address, the active one.
    fn choose_row(
        &mut self,
        _table: &str,
        _record: &Values,
        rows: &[Values],
    ) -> Result<Option<usize>> {
        Ok(rows.iter().position(|row| row.boolean("active") == Ok(Some(true))))
    }

    fn means_deletion(&mut self, _table: &str, record: &Values) -> Result<bool> {
        Ok(record.text("status") == Some("removed"))
    }

    /// The application gets to know each order's ID in the system.
    fn after_write(&mut self, _table: &str, write: &Write) -> Result<Values> {
        Ok(Values::new().with("crm_id", write.id.clone()))
    }
}
