//! Reads an object's fields, relations and collections, into a page or as one record's values.

use super::names::Names;
use super::{Json, Object, Objects, Pointer};
use crate::{Kind, PageBuilder, Problem, Value, Values};

/// What a part of a record holds.
#[derive(Clone, Debug)]
pub enum Shape {
    Field(Kind),
    /// One reference or an array of them. The pointer leads from a reference to its ID.
    Relation(Pointer),
    /// An array of objects with these fields.
    Collection(Vec<Part>),
}

/// A field, relation or collection, and where an object has it.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub at: Pointer,
    pub shape: Shape,
    /// Where the object lacks it, it is null rather than absent.
    pub absent_is_null: bool,
}

impl Part {
    /// The member of this name.
    pub fn new(name: &str, shape: Shape) -> Self {
        Part { name: name.to_owned(), at: Pointer::member(name), shape, absent_is_null: false }
    }

    pub fn field(name: &str, kind: Kind) -> Self {
        Part::new(name, Shape::Field(kind))
    }

    /// Finds it elsewhere than under its name.
    pub fn at(self, at: impl Into<Pointer>) -> Self {
        Part { at: at.into(), ..self }
    }

    /// Its value, given the JSON that stands in its place.
    #[inline]
    pub fn read(&self, json: Json) -> Result<Value, Problem> {
        let value = match &self.shape {
            Shape::Field(kind) => json.to_value(*kind),
            Shape::Relation(id) => relation(json, id),
            Shape::Collection(fields) => collection(json, fields),
        };
        value.map_err(|problem| self.blame(problem))
    }

    fn blame(&self, Problem { field, message }: Problem) -> Problem {
        let inner = field.map(|field| format!("`{field}` of a child: ")).unwrap_or_default();
        Problem::in_field(&self.name, inner + &message)
    }

    fn text_kind(&self) -> Option<Kind> {
        match self.shape {
            Shape::Field(Kind::Boolean | Kind::Integer | Kind::Float | Kind::Bytes) => None,
            Shape::Field(kind) => Some(kind),
            _ => None,
        }
    }
}

fn relation(json: Json, id: &Pointer) -> Result<Value, Problem> {
    let references = if json.first() == b'[' { json.items() } else { None }.unwrap_or(vec![json]);
    let ids = references.into_iter().filter_map(|reference| match reference.at(id) {
        Some(id) if id.is_null() => None,
        id => Some(match id.and_then(Json::id) {
            Some(id) => Ok(id.into_owned()),
            None => Err(Problem::new(format_args!("{reference} gives no ID"))),
        }),
    });
    ids.collect::<Result<_, _>>().map(Value::Relation)
}

fn collection(json: Json, fields: &[Part]) -> Result<Value, Problem> {
    let unfit = || Problem::new(format_args!("{json} is not an array of objects"));
    let text = if json.is_null() { "[]" } else { json.0 };
    let children = Objects::array(text.to_owned(), &Pointer::default()).map_err(|_| unfit())?;
    let child = |object: Option<Object>| values(fields, object.ok_or_else(unfit)?);
    children.iter().map(child).collect::<Result<_, _>>().map(Value::Collection)
}

fn values(parts: &[Part], object: Object) -> Result<Values, Problem> {
    let values = parts.iter().filter_map(|part| {
        let json = object.at(&part.at).or(part.absent_is_null.then_some(Json::NULL))?;
        Some(part.read(json).map(|value| (part.name.clone(), value)))
    });
    Ok(Values::distinct(values.collect::<Result<Vec<_>, _>>()?))
}

/// The parts of a structure's records. One that fills pages serves one listing.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    parts: Vec<Part>,
    /// The members that parts are in, and for each name the parts.
    names: Names,
    readers: Vec<Vec<usize>>,
    /// By part: its text column, once declared.
    columns: Vec<Option<usize>>,
    /// By part: whether the object at hand has given it.
    filled: Vec<bool>,
}

impl Layout {
    /// The parts need distinct names.
    pub fn new(parts: impl IntoIterator<Item = Part>) -> Self {
        let mut layout = Layout { parts: parts.into_iter().collect(), ..Layout::default() };
        for (index, part) in layout.parts.iter().enumerate() {
            let Some(member) = part.at.steps().first() else { continue };
            let number = layout.names.add(member);
            layout.readers.resize(layout.names.len(), Vec::new());
            layout.readers[number].push(index);
        }
        layout.filled = vec![false; layout.parts.len()];
        layout
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// One record's values.
    pub fn values(&self, object: Object) -> Result<Values, Problem> {
        let mut seen = vec![false; self.readers.len()];
        for number in object.members().filter_map(|(name, _)| self.names.get(&name.text()?)) {
            if std::mem::replace(&mut seen[number], true) {
                return Err(twice(&self.parts[self.readers[number][0]]));
            }
        }
        values(&self.parts, object)
    }

    /// Adds a record to a page that has no other text columns. If a value does not fit, the record
    /// becomes a reject.
    pub fn push(&mut self, page: &mut PageBuilder, id: &str, object: Object) {
        let Layout { parts, names, readers, columns, filled } = self;
        if columns.is_empty() {
            let declare = |part: &Part| Some(page.declare(&part.name, part.text_kind()?));
            columns.extend(parts.iter().map(declare));
        }
        page.push_id(id);
        for (position, (name, member)) in object.members().enumerate() {
            let Some(number) = names.find(position, name) else { continue };
            for &index in &readers[number] {
                let part = &parts[index];
                if std::mem::replace(&mut filled[index], true) {
                    page.fail(twice(part));
                } else if let [_] = part.at.steps() {
                    put(page, part, columns[index], Some(member));
                } else {
                    put(page, part, columns[index], member.descend(&part.at.steps()[1..]));
                }
            }
        }
        for (index, filled) in filled.iter_mut().enumerate() {
            if !std::mem::take(filled) {
                put(page, &parts[index], columns[index], None);
            }
        }
    }
}

fn twice(part: &Part) -> Problem {
    Problem::in_field(&part.name, "the object has this member twice")
}

#[inline]
fn put(page: &mut PageBuilder, part: &Part, column: Option<usize>, json: Option<Json>) {
    let json = json.or(part.absent_is_null.then_some(Json::NULL));
    match (column, json, &part.shape) {
        (Some(column), Some(json), _) if json.is_null() => page.columns()[column].push_null(),
        (Some(column), Some(json), Shape::Field(kind)) => match json.spelled(*kind) {
            Some(text) => page.columns()[column].push(&*text),
            None => {
                page.columns()[column].push_null();
                page.fail(part.blame(json.unfit(*kind)));
            }
        },
        (Some(column), ..) => page.columns()[column].push_absent(),
        (None, Some(json), _) => match part.read(json) {
            Ok(value) => page.set(&part.name, value),
            Err(problem) => page.fail(problem),
        },
        (None, None, _) => {}
    }
}
