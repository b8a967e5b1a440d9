//! Serves the batched WIT functions from [`Hooks`].

use std::cell::RefCell;
use std::marker::PhantomData;

use super::calls::{self, Choice, Guest};
use super::{Hooks, Write};
use crate::bindings::types::{self as wire, ChildField, Scalar};
use crate::items::{Answers, each};
use crate::{Error, Result, Value, Values};

/// Hooks as the host sees them, which is what [`export_hooks!`](crate::export_hooks) exports.
pub struct Component<H>(PhantomData<H>);

thread_local! {
    static INSTANCE: RefCell<Option<Box<dyn Hooks>>> = const { RefCell::new(None) };
}

fn ask<I, T>(items: Vec<I>, hook: impl Fn(&mut dyn Hooks, I) -> Result<T>) -> Answers<T> {
    INSTANCE.with_borrow_mut(|instance| {
        let hooks = instance.as_mut().ok_or_else(|| Error::fatal("`start` was not called"))?;
        each(items, |item| hook(hooks.as_mut(), item))
    })
}

fn values(fields: calls::Values) -> Values {
    Values::distinct(fields.into_iter().map(|field| (field.name, field.value.into())))
}

fn scalar(name: &str, value: Value) -> Result<Scalar> {
    match value.into_wire(name)? {
        wire::Value::Scalar(scalar) => Ok(scalar),
        _ => Err(Error::field(name, "a hook cannot give a relation or a collection")),
    }
}

fn columns(values: Values) -> Result<calls::Values> {
    let column = |(name, value): (String, _)| Ok(ChildField { value: scalar(&name, value)?, name });
    values.into_iter().map(column).collect()
}

impl<H: Hooks + Default + 'static> Guest for Component<H> {
    fn start(system: String, params: String) -> Result<()> {
        let mut hooks = H::default();
        hooks.start(&system, serde_json::from_str(&params)?)?;
        INSTANCE.set(Some(Box::new(hooks)));
        Ok(())
    }

    fn compute_column(table: String, column: String, all: Vec<calls::Values>) -> Answers<Scalar> {
        ask(all, |hooks, it| scalar(&column, hooks.compute_column(&table, &column, &values(it))?))
    }

    fn compute_field(table: String, field: String, all: Vec<calls::Values>) -> Answers<Scalar> {
        ask(all, |hooks, it| scalar(&field, hooks.compute_field(&table, &field, &values(it))?))
    }

    fn is_exported(table: String, field: String, all: Vec<calls::Values>) -> Answers<bool> {
        ask(all, |hooks, it| hooks.is_exported(&table, &field, &values(it)))
    }

    fn initialise(table: String, all: Vec<calls::Values>) -> Answers<calls::Values> {
        ask(all, |hooks, it| columns(hooks.initialise(&table, &values(it))?))
    }

    fn choose_row(table: String, all: Vec<Choice>) -> Answers<Option<u32>> {
        ask(all, |hooks, Choice { incoming, rows }| {
            let rows: Vec<Values> = rows.into_iter().map(values).collect();
            let chosen = hooks.choose_row(&table, &values(incoming), &rows)?;
            Ok(chosen.map(|index| u32::try_from(index).unwrap_or(u32::MAX)))
        })
    }

    fn means_deletion(table: String, all: Vec<calls::Values>) -> Answers<bool> {
        ask(all, |hooks, it| hooks.means_deletion(&table, &values(it)))
    }

    fn after_write(table: String, all: Vec<calls::Write>) -> Answers<calls::Values> {
        ask(all, |hooks, calls::Write { side, operation, key, id, row }| {
            let write = Write { side, operation, key, id, row: values(row) };
            columns(hooks.after_write(&table, &write)?)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Scaled(i64);

    impl Hooks for Scaled {
        fn start(&mut self, _: &str, params: serde_json::Value) -> Result<()> {
            self.0 = params["factor"].as_i64().ok_or(Error::configuration("no factor"))?;
            Ok(())
        }

        fn compute_column(&mut self, _: &str, _: &str, record: &Values) -> Result<Value> {
            Ok(record.integer("n")?.map(|n| n * self.0).into())
        }
    }

    #[test]
    fn an_item_fails_alone_and_a_default_is_not_offered() {
        type Exported = Component<Scaled>;
        let record = |value| vec![ChildField { name: "n".into(), value }];
        let text = |text: &str| Scalar::Text(text.into());
        let records = [Scalar::Integer(2), text("two"), text("3"), Scalar::Null].map(record);
        assert_eq!(
            Exported::start("s".into(), "{}".into()),
            Err(Error::configuration("no factor"))
        );
        Exported::start("s".into(), r#"{"factor": 10}"#.into()).unwrap();
        assert_eq!(
            Exported::compute_column("t".into(), "c".into(), records.to_vec()).unwrap(),
            [
                Ok(Scalar::Integer(20)),
                Err("`n`: it is not a whole number".into()),
                Ok(Scalar::Integer(30)),
                Ok(Scalar::Null)
            ]
        );
        assert_eq!(Exported::means_deletion("t".into(), records.into()), Err(Error::Unsupported));
    }
}
