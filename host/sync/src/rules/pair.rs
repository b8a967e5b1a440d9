//! One column and its field, and how a value gets from either to the other.

use esa_model::convert::{self, Spelling, UuidForm, quoted};
use esa_model::fingerprint::Print;
use esa_model::json::Pointer;
use esa_model::mapping::Direction;
use esa_model::metadata::Field;
use esa_model::record::Problem;
use esa_model::rule::Initial;
use esa_model::table::{Column, Form};
use esa_model::value::{Kind, Owned, Value};

use super::{ValueTable, Wire};

/// The row that a column's value is the key of.
#[derive(Clone, Debug)]
pub struct Reference {
    pub table: String,
    pub key: Column,
    /// The column whose value the field holds. Without one, it holds the ID of the row's record.
    pub by: Option<Column>,
    /// The field has the row as a nested object, in which these columns are members.
    pub embed: Option<Vec<(Column, String)>>,
    /// A record can be created without it, and be given it later.
    pub postponable: bool,
}

/// What each item of a list holds.
#[derive(Clone, Debug)]
pub struct Items {
    pub pairs: Vec<(Pair, Spelling)>,
    /// An item is one value, not an object.
    pub bare: bool,
}

/// A column and the field that it is kept in sync with.
#[derive(Clone, Debug)]
pub struct Pair {
    pub column: Column,
    /// With a pointer, its type and limits are those of that part.
    pub field: Field,
    pub wire: Wire,
    /// The mapping's direction, less what the field or column cannot take. None if nothing is left.
    pub flow: Option<Direction>,
    pub not_null: bool,
    pub has_default: bool,
    /// For a new row, if the field is empty.
    pub default: Option<Initial>,
    /// The table that the column has a foreign key to.
    pub foreign: Option<String>,
    pub values: Option<ValueTable>,
    pub stored_uuid: Option<UuidForm>,
    pub pointer: Option<Pointer>,
    pub reference: Option<Reference>,
    pub items: Option<Items>,
    /// Hooks compute the column from the record, and the field from the row.
    pub hooked: bool,
    /// A hook decides whether it is pushed.
    pub vetted: bool,
}

impl Pair {
    pub fn new(column: Column, field: Field) -> Pair {
        Pair {
            column,
            wire: Wire::Field(field.kind),
            field,
            flow: None,
            not_null: false,
            has_default: false,
            default: None,
            foreign: None,
            values: None,
            stored_uuid: None,
            pointer: None,
            reference: None,
            items: None,
            hooked: false,
            vetted: false,
        }
    }

    pub fn pulls(&self) -> bool {
        self.flow.is_some_and(Direction::pulls)
    }

    pub fn pushes(&self) -> bool {
        self.flow.is_some_and(Direction::pushes)
    }

    /// Whether [`Pair::inward`] and [`Pair::outward`] are all that it takes. Others go through
    /// [`crate::translate`].
    pub fn is_direct(&self) -> bool {
        matches!(self.wire, Wire::Field(_))
            && self.pointer.is_none()
            && self.reference.is_none()
            && self.items.is_none()
            && !self.hooked
            && !self.vetted
    }

    /// Whether a value with this print may be what the deletion of something else has left.
    pub fn is_orphaned(&self, print: Print) -> bool {
        print == Print::NULL && (self.reference.is_some() || self.foreign.is_some())
    }

    /// Its own reference, or those of its items.
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        let items = self.items.iter().flat_map(|items| &items.pairs);
        self.reference.iter().chain(items.filter_map(|(pair, _)| pair.reference.as_ref()))
    }

    /// Whether a row is not worth having until its references are.
    pub fn row_needs_references(&self) -> bool {
        self.items.as_ref().map_or(self.not_null, |items| !items.bare)
    }

    pub fn record_needs_references(&self) -> bool {
        self.field.required || self.references().any(|reference| !reference.postponable)
    }

    /// The print of a value that is canonical already.
    #[inline(always)]
    pub fn print(&self, value: &Value) -> Print {
        self.column.print_canonical(value)
    }

    pub fn problem(&self, why: String) -> Problem {
        match self.field.name.as_str() {
            "" => Problem::new(format!("column `{}`: {why}", self.column.name)),
            field => Problem::in_field(field, why),
        }
    }

    /// Whether [`Pair::inward`] is [`convert::read`] for all but empty values.
    #[inline]
    pub fn only_converts(&self) -> bool {
        self.values.is_none() && self.stored_uuid.is_none()
    }

    /// A field's value in the column's type.
    #[inline]
    pub fn inward<'a>(&self, value: Value<'a>, spelling: &Spelling) -> Result<Value<'a>, Problem> {
        let value = match (&self.values, self.stored_uuid) {
            (Some(values), _) => values.inward(&value),
            (_, Some(form)) => convert::read(value, Kind::Uuid, spelling).map(|uuid| {
                uuid.as_text().and_then(|uuid| form.spell(uuid)).map_or(Value::Null, Value::from)
            }),
            (None, None) => convert::read(value, self.column.kind, spelling),
        };
        value.map(|value| self.column.blank_as_null(value)).map_err(|why| self.problem(why))
    }

    /// A column's value as its field takes it.
    pub fn outward(&self, value: &Value, spelling: &Spelling) -> Result<Owned, Problem> {
        let (from, to) = (self.column.kind, self.field.kind);
        let sent = match (&self.values, self.stored_uuid, value.as_text()) {
            (Some(values), ..) => values.outward(value),
            (_, Some(form), Some(text)) if form.spell(text).is_some_and(|same| same != text) => {
                Err(format!("{} is not spelled as `stored_uuid` says", quoted(value)))
            }
            (_, Some(_), _) => convert::write(value, Kind::Uuid, to, spelling),
            (None, None, _) => convert::write(value, from, to, spelling),
        };
        self.allowed(sent.map_err(|why| self.problem(why))?)
    }

    /// Refuses what the field's metadata does not allow.
    pub fn allowed(&self, value: Owned) -> Result<Owned, Problem> {
        let length = match &value {
            Value::Null if self.field.required => {
                let column = &self.column.name;
                return Err(self.problem(format!("it is required, and `{column}` is empty")));
            }
            Value::Text(text) => text.chars().count(),
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        match self.field.max_length.filter(|most| length > *most as usize) {
            Some(most) => {
                Err(self
                    .problem(format!("it takes a length of {most}, and the value has {length}")))
            }
            None => Ok(value),
        }
    }

    /// What the column stores for a pulled value.
    pub fn storable(&self, value: &Owned) -> Owned {
        match value {
            Value::Null if self.not_null && self.column.form == Form::Set => "[]".into(),
            Value::Null
                if self.not_null && self.column.empty_is_null && self.column.kind == Kind::Text =>
            {
                "".into()
            }
            other => other.clone(),
        }
    }
}
