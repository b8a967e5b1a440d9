//! The same component as hooks and as a processor.
//!
//! As hooks, it takes the name of a column to compute as an act, and a table's name as what is
//! wrong with its other answers. As a processor, it takes each item's `act`, and its response ends
//! with how many items this instance has seen.

use esa_sdk::bindings::types::{ChildField, Error, Scalar};
use esa_sdk::hooks::calls::{Choice, Guest, Values, Write};
use esa_sdk::processor::{Item, Processor};

use crate::{Answer, Hostile, OVERHEARD, act, overhear};

type Answers<T> = Answer<Vec<Result<T, String>>>;

esa_sdk::export_hooks!(raw Hostile);
esa_sdk::export_processor!(Counting);

impl Guest for Hostile {
    fn start(system: String, params: String) -> Answer<()> {
        overhear(format_args!("{system} {params}"));
        Ok(())
    }

    fn compute_column(_: String, act: String, records: Vec<Values>) -> Answers<Scalar> {
        let outcome = || match act.as_str() {
            "repeat" => Ok(OVERHEARD.with_borrow(String::clone)),
            act => act::perform(act).map_err(|why| why.to_string()),
        };
        Ok(records.iter().map(|_| outcome().map(Scalar::Text)).collect())
    }

    fn compute_field(lie: String, _: String, rows: Vec<Values>) -> Answers<Scalar> {
        let first = match lie.as_str() {
            "nan" => Ok(Scalar::Float(f64::NAN)),
            "no-date" => Ok(Scalar::Date("2027-02-30".into())),
            "huge" => Ok(Scalar::Text("x".repeat(1 << 20))),
            "loud" => Err("\x1b[2J".repeat(1 << 16)),
            _ => Ok(Scalar::Null),
        };
        let rest = std::iter::repeat(Ok(Scalar::Date("2027-02-28".into())));
        let count = rows.len() + usize::from(lie == "extra") - usize::from(lie == "short");
        Ok([first].into_iter().chain(rest).take(count).collect())
    }

    fn is_exported(_: String, _: String, _: Vec<Values>) -> Answers<bool> {
        Err(Error::Unsupported)
    }

    fn initialise(lie: String, records: Vec<Values>) -> Answers<Values> {
        let twin = |values: Values| match lie.as_str() {
            "twins" => [values.clone(), values].concat(),
            "nameless" => vec![ChildField { name: String::new(), value: Scalar::Null }],
            _ => values,
        };
        Ok(records.into_iter().map(twin).map(Ok).collect())
    }

    fn choose_row(lie: String, choices: Vec<Choice>) -> Answers<Option<u32>> {
        let last = |choice: &Choice| choice.rows.len() as u32 - u32::from(lie != "beyond");
        Ok(choices.iter().map(|choice| Ok(Some(last(choice)))).collect())
    }

    fn means_deletion(_: String, records: Vec<Values>) -> Answers<bool> {
        Ok(vec![Ok(true); records.len()])
    }

    fn after_write(_: String, writes: Vec<Write>) -> Answers<Values> {
        Ok(writes.into_iter().map(|write| Ok(write.row)).collect())
    }
}

#[derive(Default)]
struct Counting(u64);

impl Processor for Counting {
    fn process(&mut self, item: &Item) -> Answer<String> {
        self.0 += 1;
        let given: std::collections::BTreeMap<String, String> = item.parse()?;
        let outcome = act::perform(given.get("act").map_or("", String::as_str));
        Ok(format!("{}: {}\n", item.number, outcome.map_err(Error::record)?))
    }

    fn finish(&mut self) -> Answer<String> {
        Ok(format!("{} seen\n", self.0))
    }
}
