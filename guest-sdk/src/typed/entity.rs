//! A struct that stands for a structure's records.

use crate::{Entry, Field, PageBuilder, Record, Result, Value, Values};

/// A struct whose fields are those of a structure. Derive it.
///
/// ```
/// use esa_sdk::{Entity, Values, kinds::Date};
///
/// #[derive(Entity)]
/// #[esa(name = "people", writable)]
/// struct Person {
///     id: i64,
///     #[esa(name = "E-Mail", identifying, max_length = 254)]
///     email: String,
///     born: Option<Date>,
/// }
///
/// let new = Person::from_values(Values::new().with("E-Mail", "a@example.com"))?;
/// let record = Person { id: 7, ..new }.into_record();
/// assert_eq!((&*record.id, record.values.text("E-Mail")), ("7", Some("a@example.com")));
/// # Ok::<(), esa_sdk::Error>(())
/// ```
///
/// A field's kind follows from its [type](crate::FieldType), and it is required unless that is an
/// `Option`. The *key* is the field `id`, or the one marked so. It gives the record's ID, and is
/// identifying unless another field is. It is read-only; if a create chooses it, say `create_only`.
///
/// | `#[esa(…)]` | On | Means |
/// | --- | --- | --- |
/// | `name = "…"` | both | What the host calls it. By default a struct's name is put in snake case |
/// | `writable` | the struct | It accepts creates, updates and deletes |
/// | `absent_is_null` | the struct | For an API that leaves out nulls. By default a member that a JSON object lacks leaves its column as it is |
/// | `key` | a field | It is the key |
/// | `identifying`, `read_only`, `create_only`, `empty_is_null`, `max_length = 80` | a field | As [`Field`]'s methods of these names |
#[diagnostic::on_unimplemented(note = "put `#[derive(Entity)]` on `{Self}`")]
pub trait Entity: Sized + 'static {
    /// The structure's name.
    const NAME: &'static str;
    /// The name of the field that gives the ID.
    const KEY: &'static str;
    const WRITABLE: bool;
    const ABSENT_IS_NULL: bool;

    fn fields() -> Vec<Field>;

    fn id(&self) -> String;

    /// Hands over each value, with its field's name.
    fn each_value(self, put: impl FnMut(&'static str, Value));

    /// Fails if the field of this name has a type that cannot hold the value.
    fn check(name: &str, value: &Value) -> Result<()>;

    /// An absent `Option` is none, and an absent read-only field has its type's default, as in a
    /// record that is yet to be created. Whatever else does not fit fails the record by its field.
    fn from_values(values: Values) -> Result<Self>;

    fn into_record(self) -> Record {
        let (record, mut values) = (Record::new(self.id()), Vec::new());
        self.each_value(|name, value| values.push((name.to_owned(), value)));
        Record { values: Values::distinct(values), ..record }
    }

    /// With an update's changes laid over it.
    fn changed(self, changes: Values) -> Result<Self> {
        let mut values = self.into_record().values;
        values.merge(changes);
        Self::from_values(values)
    }
}

impl<E: Entity> Entry for E {
    fn add_to(self, page: &mut PageBuilder) -> Result<()> {
        page.push_id(self.id());
        self.each_value(|name, value| page.set(name, value));
        Ok(())
    }
}
