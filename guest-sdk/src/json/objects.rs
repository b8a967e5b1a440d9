//! Finds the members of many objects in one pass over their text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Json, Pointer};

/// Where a member's name and its value lie. A component has 32-bit addresses.
type Spans = [Range<u32>; 2];

#[derive(Clone, Debug, Default)]
struct Index {
    members: Vec<Spans>,
    /// Each item's part of `members`; none if it is no object.
    items: Vec<Option<Range<u32>>>,
}

/// A text, and the objects in it.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    text: String,
    index: Index,
}

/// One object of [`Objects`].
#[derive(Clone, Copy, Debug)]
pub struct Object<'a> {
    text: &'a str,
    members: &'a [Spans],
}

impl Objects {
    /// The items of the array at a pointer. It fails if there is neither that nor a null.
    pub fn array(text: String, at: &Pointer) -> serde_json::Result<Self> {
        let mut index = Index::default();
        let mut reader = serde_json::Deserializer::from_str(&text);
        ArrayAt { steps: at.steps(), item: Item { text: &text, index: &mut index } }
            .deserialize(&mut reader)?;
        reader.end()?;
        index.members.shrink_to_fit();
        Ok(Objects { text, index })
    }

    /// An item for each line, which is none unless the line is one object.
    pub fn lines(text: String) -> Self {
        let mut index = Index::default();
        for line in text.split_inclusive('\n') {
            let count = index.items.len();
            let mut reader = serde_json::Deserializer::from_str(line);
            let read = Item { text: &text, index: &mut index }.deserialize(&mut reader);
            if read.and_then(|()| reader.end()).is_err() {
                index.items.truncate(count);
                index.items.push(None);
            }
        }
        Objects { text, index }
    }

    /// Replaces the contents by one object, such as a line of a file, and keeps their room.
    pub fn load(&mut self, text: &str) -> serde_json::Result<Object<'_>> {
        text.clone_into(&mut self.text);
        self.index.members.clear();
        self.index.items.clear();
        let mut reader = serde_json::Deserializer::from_str(&self.text);
        Item { text: &self.text, index: &mut self.index }.deserialize(&mut reader)?;
        reader.end()?;
        self.get(0).ok_or_else(|| de::Error::custom("the value is not an object"))
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The whole document, with what lies around the array.
    pub fn root(&self) -> Json<'_> {
        Json(self.text.trim_ascii())
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.text.capacity() + self.index.members.capacity() * size_of::<Spans>()
    }

    /// How many items there are, objects or not.
    pub fn len(&self) -> usize {
        self.index.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// An item, if it is an object.
    #[inline]
    pub fn get(&self, item: usize) -> Option<Object<'_>> {
        let members = self.index.items.get(item)?.as_ref()?;
        Some(Object { text: &self.text, members: &self.index.members[widen(members)] })
    }

    /// Each item, or none where it is no object.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Option<Object<'_>>> + ExactSizeIterator {
        (0..self.len()).map(|item| self.get(item))
    }
}

#[inline]
fn widen(span: &Range<u32>) -> Range<usize> {
    span.start as usize..span.end as usize
}

impl<'a> Object<'a> {
    /// Each name, as a JSON string, with its value.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Json<'a>, Json<'a>)> {
        let json = move |span| Json(&self.text[widen(span)]);
        self.members.iter().map(move |[name, value]| (json(name), json(value)))
    }

    /// A member by its name.
    #[inline]
    pub fn get(self, name: &str) -> Option<Json<'a>> {
        let named = |(given, _): &(Json, Json)| {
            given.0.len() >= name.len() + 2 && given.text().is_some_and(|given| given == name)
        };
        self.members().find(named).map(|(_, value)| value)
    }

    /// As [`Json::at`].
    #[inline]
    pub fn at(self, pointer: &Pointer) -> Option<Json<'a>> {
        let (first, rest) = pointer.steps().split_first()?;
        self.get(first)?.descend(rest)
    }

    /// The ID at a pointer; see [`Json::id`].
    #[inline]
    pub fn id(self, key: &Pointer) -> Option<Cow<'a, str>> {
        self.at(key)?.id()
    }
}

/// A member of a value, if that is an object.
pub(super) fn member<'a>(json: Json<'a>, name: &str) -> Option<Json<'a>> {
    struct Find<'n>(&'n str);
    impl<'a> Visitor<'a> for Find<'_> {
        type Value = Option<Json<'a>>;
        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("an object")
        }
        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            let mut found = None;
            while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                if found.is_none() && Json(name.get()).text().is_some_and(|name| name == self.0) {
                    found = Some(Json(value.get()));
                }
            }
            Ok(found)
        }
    }
    de::Deserializer::deserialize_map(&mut serde_json::Deserializer::from_str(json.0), Find(name))
        .ok()?
}

/// Adds one item to an index.
struct Item<'a> {
    text: &'a str,
    index: &'a mut Index,
}

impl<'de> DeserializeSeed<'de> for Item<'_> {
    type Value = ();
    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! no_object {
    ($($method:ident($($type:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<(), E> {
            self.index.items.push(None);
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Item<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let Index { members, items } = self.index;
        let start = members.len() as u32;
        let span = |raw: &RawValue| {
            let span = Json(raw.get()).span_in(self.text);
            span.start as u32..span.end as u32
        };
        while let Some((name, value)) = map.next_entry()? {
            members.push([span(name), span(value)]);
        }
        items.push(Some(start..members.len() as u32));
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<(), S::Error> {
        IgnoredAny.visit_seq(items)?;
        self.visit_unit()
    }

    no_object! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str)
    }
}

/// Follows the steps, and adds the items of the array that they lead to.
struct ArrayAt<'a> {
    steps: &'a [String],
    item: Item<'a>,
}

impl ArrayAt<'_> {
    fn item(&mut self) -> Item<'_> {
        Item { text: self.item.text, index: self.item.index }
    }

    fn below(&mut self) -> ArrayAt<'_> {
        ArrayAt { steps: &self.steps[1..], item: self.item() }
    }
}

impl<'de> DeserializeSeed<'de> for ArrayAt<'_> {
    type Value = ();
    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ArrayAt<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.steps.first() {
            Some(step) => write!(out, "an object with `{step}`"),
            None => out.write_str("an array"),
        }
    }

    // Go, for one, spells an empty list so.
    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        match self.steps {
            [] => Ok(()),
            _ => Err(E::invalid_type(de::Unexpected::Unit, &self)),
        }
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<(), M::Error> {
        let Some(step) = self.steps.first() else {
            return Err(de::Error::custom("found an object, expected an array"));
        };
        let mut found = false;
        while let Some(name) = map.next_key::<String>()? {
            if name == *step {
                map.next_value_seed(self.below())?;
                found = true;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        found.then_some(()).ok_or_else(|| de::Error::custom(format_args!("`{step}` is missing")))
    }

    fn visit_seq<S: SeqAccess<'de>>(mut self, mut items: S) -> Result<(), S::Error> {
        let Some(step) = self.steps.first() else {
            while items.next_element_seed(self.item())?.is_some() {}
            return Ok(());
        };
        let missing = || de::Error::custom(format_args!("found an array without `{step}`"));
        for _ in 0..step.parse().map_err(|_| missing())? {
            items.next_element::<IgnoredAny>()?.ok_or_else(missing)?;
        }
        items.next_element_seed(self.below())?.ok_or_else(missing)?;
        IgnoredAny.visit_seq(items).map(drop)
    }
}
