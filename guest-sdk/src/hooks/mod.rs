//! Write a system's hooks: implement [`Hooks`], name the type in
//! [`export_hooks!`](crate::export_hooks), and build a `cdylib` for `wasm32-wasip2`.
//!
//! ```
//! use esa_sdk::hooks::Hooks;
//! use esa_sdk::{Result, Value, Values};
//!
//! #[derive(Default)]
//! struct Names;
//!
//! impl Hooks for Names {
//!     fn compute_column(&mut self, _table: &str, _column: &str, record: &Values) -> Result<Value> {
//!         let (first, last) = (record.required_text("first")?, record.required_text("last")?);
//!         Ok(format!("{first} {last}").into())
//!     }
//! }
//!
//! esa_sdk::export_hooks!(Names);
//!
//! let record = Values::new().with("first", "Ada").with("last", "Example");
//! assert_eq!(Names.compute_column("people", "name", &record)?, "Ada Example".into());
//! # Ok::<(), esa_sdk::Error>(())
//! ```

mod component;
mod getters;

pub use component::Component;
pub use generated::exports::esa::adapter::hook_calls as calls;

pub use self::calls::{Operation, Side};
use crate::{Error, Result, Value, Values};

#[doc(hidden)]
#[allow(unsafe_code, clippy::too_many_arguments)]
pub mod generated {
    wit_bindgen::generate!({
        path: "../wit",
        world: "hooks",
        with: {
            "esa:adapter/types@0.1.0": crate::bindings::types,
            "esa:adapter/metadata@0.1.0": crate::bindings::metadata,
            "esa:adapter/helper-api@0.1.0": crate::bindings::helper_api,
        },
        pub_export_macro: true,
    });
}

/// A write that has happened.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub side: Side,
    pub operation: Operation,
    /// The row's key, as text.
    pub key: Option<String>,
    /// The record's ID.
    pub id: Option<String>,
    /// The row as it is now. Empty if it has been deleted.
    pub row: Values,
}

/// Each method is asked about one item, and only where a mapping names that hook.
///
/// [`Error::record`] and [`Error::field`] fail that item alone. [`Error::Unsupported`], which every
/// default answers, says that the hook is not offered. It fails the run, as any other error does.
/// An item may be asked about again, so an answer should depend on the item and the parameters alone.
#[expect(unused_variables, reason = "the names are documentation")]
pub trait Hooks {
    /// The first call, with the system's `hooks.params`.
    fn start(&mut self, system: &str, params: serde_json::Value) -> Result<()> {
        Ok(())
    }

    /// A column's value for an incoming record.
    fn compute_column(&mut self, table: &str, column: &str, record: &Values) -> Result<Value> {
        Err(Error::Unsupported)
    }

    /// A field's value for an outgoing row.
    fn compute_field(&mut self, table: &str, field: &str, row: &Values) -> Result<Value> {
        Err(Error::Unsupported)
    }

    /// Whether a field is sent for this row.
    fn is_exported(&mut self, table: &str, field: &str, row: &Values) -> Result<bool> {
        Err(Error::Unsupported)
    }

    /// Columns for the row that a record is about to become.
    fn initialise(&mut self, table: &str, record: &Values) -> Result<Values> {
        Err(Error::Unsupported)
    }

    /// Which of the rows that have a record's identifying values is its own; none if it is new.
    fn choose_row(
        &mut self,
        table: &str,
        record: &Values,
        rows: &[Values],
    ) -> Result<Option<usize>> {
        Err(Error::Unsupported)
    }

    /// Whether an incoming record stands for a deletion.
    fn means_deletion(&mut self, table: &str, record: &Values) -> Result<bool> {
        Err(Error::Unsupported)
    }

    /// Columns to set in the row, after a write on either side.
    fn after_write(&mut self, table: &str, write: &Write) -> Result<Values> {
        Err(Error::Unsupported)
    }
}

/// Makes a type that implements [`Hooks`](crate::hooks::Hooks) and [`Default`] the component's hooks.
/// Off WebAssembly it only checks the type.
#[macro_export]
macro_rules! export_hooks {
    (raw $guest:ty) => {
        #[allow(unsafe_code)]
        const _: () = {
            type Exported = $guest;
            #[cfg(target_arch = "wasm32")]
            $crate::hooks::generated::export!(Exported with_types_in $crate::hooks::generated);
            #[cfg(not(target_arch = "wasm32"))]
            let _ = <Exported as $crate::hooks::calls::Guest>::start;
        };
    };
    ($hooks:ty) => {
        $crate::export_hooks!(raw $crate::hooks::Component<$hooks>);
    };
}
