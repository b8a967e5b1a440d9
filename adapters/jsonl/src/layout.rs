//! A file's fields and key, and what they make of each line.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;

use esa_adapter_files::lines::Lines;
use esa_adapter_files::names::fold;
use esa_adapter_files::{Columns, File, Format, Outcome, RowKind, Source, key};
use esa_sdk::json::{self, Json, Object, Part};
use esa_sdk::{Error, Field, Kind, PageBuilder, Problem, Result, Value};

use crate::block::Block;
use crate::census;
use crate::settings::Settings;
use crate::syntax::{self, Habit};

pub struct Layout {
    pub habit: Habit,
    columns: Columns,
    /// By column.
    kinds: Vec<Kind>,
    /// The fields that are not declared, and that no line has a value for.
    untyped: HashSet<String>,
    /// Reads the fields of the one listing that this layout serves.
    reader: RefCell<Option<json::Layout>>,
}

impl Layout {
    fn new(file: &File, habit: Habit, fields: Vec<(String, Kind)>) -> Outcome<Layout> {
        let (names, mut kinds): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let columns = Columns::new(file, names, "")?;
        for &column in &columns.key {
            if matches!(kinds[column], Kind::Boolean | Kind::Float | Kind::Json) {
                kinds[column] = Kind::Text;
            }
        }
        Ok(Layout { habit, columns, kinds, untyped: HashSet::new(), reader: RefCell::default() })
    }

    fn member<'a>(&self, block: &'a Block, index: usize, column: usize) -> Option<Json<'a>> {
        block.object(index)?.get(&self.columns.names[column])
    }

    fn reader(&self, columns: &[usize]) -> json::Layout {
        let part = |&column: &usize| Part::field(&self.columns.names[column], self.kinds[column]);
        json::Layout::new(columns.iter().map(part))
    }

    /// Whether an object without a key has one under a name that differs in case alone.
    fn has_misspelled_key(&self, object: Object) -> bool {
        let keys: Vec<_> =
            self.columns.key.iter().map(|&at| fold(&self.columns.names[at])).collect();
        object.members().any(|(name, value)| {
            name.text().is_some_and(|name| keys.contains(&fold(&name)))
                && value.id().is_some_and(|id| !id.trim().is_empty())
        })
    }

    /// A part of the key that is there, and is neither a text nor a number.
    fn unfit_key<'a>(&self, block: &'a Block, index: usize) -> Option<Json<'a>> {
        let mut parts = self.columns.key.iter().filter_map(|&at| self.member(block, index, at));
        parts.find(|part| !part.is_null() && !part.is_number() && part.text().is_none())
    }
}

impl Format for Layout {
    type Options = Settings;
    type Storage = Lines;
    type Block<'a> = Block<'a>;

    const EXTENSIONS: &[&str] = &["jsonl", "ndjson"];
    const PUSH_FINDS_FAULTS: bool = true;

    fn start_cycle() {
        census::forget();
    }

    fn open(source: &Source, settings: &Settings) -> Outcome<Layout> {
        let file = &source.file;
        let key = || file.key.iter().map(|name| (name.clone(), Kind::Text));
        let bare = Layout::new(file, Habit::learn(source)?, key().collect())?;
        let census = census::take(source, &bare)?;
        let mut fields: Vec<_> =
            census.fields.fields().map(|(name, kind)| (name.to_owned(), kind)).collect();
        if let Some(flaw) = census.flaw.filter(|_| fields.is_empty()) {
            return Err(file.invalid(format!("{flaw}. Each line must hold one whole object")));
        }
        let names = fields.iter().map(|(name, _)| name);
        let mut untyped: HashSet<_> =
            names.filter(|name| census.fields.is_untyped(name)).cloned().collect();
        let is_empty = fields.is_empty();
        for (name, &kind) in &settings.fields {
            untyped.remove(name);
            match fields.iter_mut().find(|(known, _)| known == name) {
                Some(field) => field.1 = kind,
                None => fields.push((name.clone(), kind)),
            }
        }
        if is_empty {
            let is_new =
                |(key, _): &(String, Kind)| fields.iter().all(|(name, _)| fold(name) != *key);
            let keys: Vec<_> = key().filter(is_new).collect();
            fields.splice(..0, keys);
        }
        Ok(Layout { untyped, ..Layout::new(file, bare.habit, fields)? })
    }

    fn columns(&self) -> &Columns {
        &self.columns
    }

    fn field(&self, column: usize) -> Field {
        let name = &self.columns.names[column];
        let untyped = self.untyped.contains(name) && !self.columns.key.contains(&column);
        Field { untyped, ..Field::new(name, self.kinds[column]) }
    }

    fn count(block: &Block) -> usize {
        block.count()
    }

    fn line(block: &Block, index: usize) -> u64 {
        block.place(index).line
    }

    #[inline]
    fn kind<'a>(&self, block: &'a Block, index: usize) -> RowKind<'a> {
        let Some(object) = block.object(index) else {
            return if block.is_blank(index) { RowKind::Blank } else { RowKind::Damaged };
        };
        match key::of(self, block, index) {
            Some(id) if id.len() > key::MAX_ID => RowKind::Damaged,
            Some(id) if self.columns.key.len() == 1 => RowKind::Record(id),
            _ if self.unfit_key(block, index).is_some() => RowKind::Damaged,
            Some(id) => RowKind::Record(id),
            None if object.members().next().is_none() => RowKind::Blank,
            None if self.has_misspelled_key(object) => RowKind::Damaged,
            None => RowKind::Keyless,
        }
    }

    #[inline]
    fn key_part<'a>(&self, block: &'a Block, index: usize, column: usize) -> Cow<'a, str> {
        match self.member(block, index, column) {
            Some(part) if part.is_number() => key::number(part.raw()).into(),
            part => part.and_then(Json::text).unwrap_or_default(),
        }
    }

    fn damage(&self, block: &Block, index: usize) -> String {
        match (block.flaw(index), self.unfit_key(block, index)) {
            (Some(flaw), _) => format!("{flaw}. Mend it"),
            (None, Some(part)) => format!("has {part} for its key. Give it a text or a number"),
            _ if key::of(self, block, index).is_some() => format!("has {}", key::too_long()),
            _ => "spells the key's name otherwise than the lines before it. Mend it".into(),
        }
    }

    fn fault(&self, block: &Block, index: usize, columns: &[usize]) -> Option<Problem> {
        self.reader(columns).values(block.object(index)?).err()
    }

    fn value(&self, block: &Block, index: usize, column: usize) -> Option<Value> {
        self.member(block, index, column)?.to_value(self.kinds[column]).ok()
    }

    fn push(
        &self,
        block: &Block,
        rows: &[(usize, Cow<str>)],
        columns: &[usize],
        page: &mut PageBuilder,
    ) {
        let mut reader = self.reader.borrow_mut();
        let reader = reader.get_or_insert_with(|| self.reader(columns));
        for (object, id) in rows.iter().filter_map(|(index, id)| Some((block.object(*index)?, id)))
        {
            reader.push(page, id, object);
        }
    }

    fn version(&self, block: &Block, index: usize) -> u64 {
        syntax::version(block.bytes(index..index + 1))
    }

    fn length(&self, block: &Block, index: usize) -> usize {
        block.bytes(index..index + 1).len()
    }

    fn cell<'a>(&self, column: usize, value: &'a Value) -> Result<Cow<'a, str>> {
        let blame = |problem: Problem| Error::field(&self.columns.names[column], problem.message);
        match json::spell(value).map_err(blame)? {
            cell if cell == "null" && !value.is_null() => {
                Err(blame(Problem::new("the JSON document `null` would come back as no value")))
            }
            cell => Ok(cell.into()),
        }
    }

    // The member may be new, and its name may need escapes.
    fn growth(&self, _: &File, column: usize, cell: &str) -> Result<usize> {
        Ok(cell.len() + 2 * self.columns.names[column].len() + 6)
    }

    fn spelled(&self, column: usize, text: &str) -> Value {
        let number = Json::parse(text).ok().filter(|json| json.is_number());
        match number.map(|number| number.to_value(self.kinds[column])) {
            Some(Ok(value)) => value,
            _ => Some(text).filter(|text| !text.is_empty()).into(),
        }
    }
}
