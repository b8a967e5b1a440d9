//! The fields of a contact, and where in a card each one is.

use std::collections::BTreeMap;

use esa_sdk::{Error, Field, Kind, Result, Value, Values};

use crate::form::Form;
use crate::vcard::{Card, Line};

pub const UID: &str = "uid";

/// A name, the line that holds it as a new one would begin, and its form there.
const USUAL: [(&str, &str, Form); 24] = [
    ("full_name", "FN", Form::Text),
    ("given_name", "N", Form::Part(1, 5)),
    ("family_name", "N", Form::Part(0, 5)),
    ("middle_name", "N", Form::Part(2, 5)),
    ("name_prefix", "N", Form::Part(3, 5)),
    ("name_suffix", "N", Form::Part(4, 5)),
    ("nickname", "NICKNAME", Form::Text),
    ("organization", "ORG", Form::Part(0, 1)),
    ("department", "ORG", Form::Part(1, 2)),
    ("title", "TITLE", Form::Text),
    ("role", "ROLE", Form::Text),
    ("email", "EMAIL", Form::Text),
    ("phone", "TEL", Form::Phone),
    ("mobile", "TEL;TYPE=cell", Form::Phone),
    ("fax", "TEL;TYPE=fax", Form::Phone),
    ("street", "ADR", Form::Part(2, 7)),
    ("city", "ADR", Form::Part(3, 7)),
    ("region", "ADR", Form::Part(4, 7)),
    ("postal_code", "ADR", Form::Part(5, 7)),
    ("country", "ADR", Form::Part(6, 7)),
    ("url", "URL", Form::Text),
    ("birthday", "BDAY", Form::Date),
    ("note", "NOTE", Form::Text),
    ("categories", "CATEGORIES", Form::List),
];

struct Place {
    field: String,
    property: String,
    /// A line must have them all.
    types: Vec<String>,
    form: Form,
}

pub struct Layout(Vec<Place>);

impl Place {
    fn new(field: &str, head: &str, form: Form) -> Self {
        let line = Line::parse(&[head]);
        let types = line.parameter("TYPE").map(str::to_ascii_lowercase).collect();
        Place { field: field.to_owned(), property: line.property().to_uppercase(), types, form }
    }

    fn declared(field: &str, head: &str) -> Result<Self, String> {
        let place = Place::new(field, head, Form::Text);
        let is_word =
            |it: &str| it.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_word = |it: &String| !it.is_empty() && is_word(it);
        if !place.types.iter().chain([&place.property]).all(is_word)
            || !place.line().head().eq_ignore_ascii_case(head)
        {
            return Err("it takes a property and perhaps types, as in \"EMAIL;TYPE=work\"".into());
        }
        if ["BEGIN", "END", "VERSION", "UID", "FN", "N", "ADR", "ORG"].contains(&&*place.property) {
            return Err(format!("{} cannot be given a field of its own", place.property));
        }
        let usual = USUAL.iter().find(|(_, head, _)| *head == place.property);
        Ok(Place { form: usual.map_or(Form::Text, |usual| usual.2), ..place })
    }

    fn line(&self) -> Line {
        let types = (!self.types.is_empty()).then(|| format!("TYPE={}", self.types.join(",")));
        Line::new(&self.property, types.into_iter().collect(), "")
    }

    fn fits(&self, line: &Line) -> bool {
        line.is(&self.property) && self.types.iter().all(|it| line.has("TYPE", it))
    }
}

impl Layout {
    /// The usual fields, and those of `params.fields`.
    pub fn new(declared: BTreeMap<String, String>) -> Result<Self> {
        let usual = USUAL.iter().chain([&(UID, "UID", Form::Text)]);
        let usual = usual.filter(|(field, ..)| *field == UID || !declared.contains_key(*field));
        let mut places: Vec<_> =
            usual.map(|(it, head, form)| Place::new(it, head, *form)).collect();
        for (field, head) in &declared {
            let wrong = |why| Error::configuration(format!("`params.fields.{field}`: {why}"));
            let place = Place::declared(field, head).map_err(wrong)?;
            let is_twin = |other: &&Place| {
                other.field == *field
                    || (other.property == place.property && other.types == place.types)
            };
            if let Some(Place { field, .. }) = places.iter().find(is_twin) {
                return Err(wrong(format!("that is the field `{field}` already")));
            }
            places.push(place);
        }
        Ok(Layout(places))
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |Place { field, form, .. }: &Place| match (&**field, form) {
            (UID, _) => Field::new(field, Kind::Text).empty_is_null().identifying().create_only(),
            (_, Form::List) => Field::new(field, Kind::Json),
            _ => Field::new(field, Kind::Text).empty_is_null(),
        };
        self.0.iter().map(field).collect()
    }

    /// The index of the line that a field shows: the preferred one, else the first. A line belongs to
    /// the field that names most of its types, so that no two fields show the same value.
    fn find(&self, place: &Place, card: &Card) -> Option<usize> {
        let is_its = |line: &Line| {
            let rivals = self.0.iter().filter(|rival| rival.fits(line));
            rivals
                .rev()
                .max_by_key(|rival| rival.types.len())
                .is_some_and(|it| it.types == place.types)
        };
        let rank = |line: &Line| match line.parameter("PREF").find_map(|it| it.parse().ok()) {
            None if line.has("TYPE", "pref") => 1,
            rank => rank.unwrap_or(u8::MAX),
        };
        let lines =
            card.lines.iter().enumerate().filter(|(_, line)| place.fits(line) && is_its(line));
        lines.min_by_key(|(_, line)| rank(line)).map(|(index, _)| index)
    }

    pub fn read(&self, card: &Card, is_wanted: impl Fn(&str) -> bool) -> Result<Values> {
        let value = |place: &Place| {
            let line = self.find(place, card).map(|index| &card.lines[index]);
            let value = line.map_or(Ok(Value::Null), |line| place.form.read(line));
            Ok((place.field.clone(), value.map_err(|why| Error::field(&place.field, why))?))
        };
        let values = self.0.iter().filter(|place| is_wanted(&place.field)).map(value);
        Ok(Values::distinct(values.collect::<Result<Vec<_>>>()?))
    }

    /// Changes the lines of these fields, and no others.
    pub fn write(&self, card: &mut Card, values: &Values) -> Result<()> {
        let is_version_4 = card.is_version_4();
        for (field, value) in values.iter() {
            let place = self.0.iter().find(|place| place.field == field);
            let place = place.ok_or_else(|| Error::field(field, "a contact has no such field"))?;
            let index = self.find(place, card).unwrap_or_else(|| card.add(place.line()));
            let written = place.form.write(&mut card.lines[index], value, is_version_4);
            written.map_err(|why| Error::field(field, why))?;
        }
        // Only now, or a later part of an address would land in the next one.
        card.lines.retain(|line| !line.is_emptied());
        if !is_version_4 && card.value("N").is_none() {
            card.add(Line::new("N", Vec::new(), ";;;;"));
        }
        if card.value("FN").is_none() {
            let name = self.stand_in_name(card)?;
            let index = card.add(Line::new("FN", Vec::new(), ""));
            Form::Text.write(&mut card.lines[index], &name.into(), false).map_err(Error::record)?;
        }
        Ok(())
    }

    /// Every card must have a full name.
    fn stand_in_name(&self, card: &Card) -> Result<String> {
        let values = self.read(card, |_| true)?;
        let choices = ["given_name middle_name family_name", "organization", "nickname", "email"];
        let names = choices.map(|fields| {
            fields.split(' ').filter_map(|it| values.text(it)).collect::<Vec<_>>().join(" ")
        });
        Ok(names.into_iter().find(|name| !name.is_empty()).unwrap_or_default())
    }
}
