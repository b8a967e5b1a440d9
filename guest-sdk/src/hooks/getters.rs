//! Reads a value by name as the type that a hook needs. Many systems give only text, so text that
//! spells the type plainly counts too. A value of another type fails its item, naming the field.

use crate::{Error, Result, Value, Values};

impl Values {
    /// Whether there is nothing under a name: it is absent or null.
    pub fn lacks(&self, name: &str) -> bool {
        self.get(name).is_none_or(Value::is_null)
    }

    /// Like [`text`](Self::text), for a value that has to be there.
    pub fn required_text(&self, name: &str) -> Result<&str> {
        self.typed(name, "text", Value::as_text)?.ok_or_else(|| Error::field(name, "it is empty"))
    }

    /// None if it is absent or null, as with all of the following.
    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
        self.typed(name, "a whole number", |it| it.as_integer().or_else(|| parsed(it)))
    }

    /// This may round; [`text`](Self::text) gives a decimal's exact digits.
    pub fn float(&self, name: &str) -> Result<Option<f64>> {
        self.typed(name, "a number", |value| match value {
            Value::Float(number) => Some(*number),
            Value::Integer(number) => Some(*number as f64),
            other => parsed(other).filter(|number: &f64| number.is_finite()),
        })
    }

    /// 1 and 0 count, as SQLite has nothing else.
    pub fn boolean(&self, name: &str) -> Result<Option<bool>> {
        self.typed(name, "true or false", |value| match value {
            Value::Boolean(flag) => Some(*flag),
            other => {
                parsed(other).or_else(|| match other.as_integer().or_else(|| parsed(other))? {
                    number @ (0 | 1) => Some(number == 1),
                    _ => None,
                })
            }
        })
    }

    fn typed<'a, T>(
        &'a self,
        name: &str,
        wanted: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = || Error::field(name, format_args!("it is not {wanted}"));
        self.get(name).filter(|it| !it.is_null()).map(|it| read(it).ok_or_else(wrong)).transpose()
    }
}

fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    value.as_text()?.trim().parse().ok()
}
