//! What a mapping adds to its fields: defaults on create, and the columns and fields of its hooks.

use anyhow::Result;
use esa_model::convert::{self, Spelling};
use esa_model::mapping::Direction;
use esa_model::metadata::Field;
use esa_model::names::fold;
use esa_model::notes::Unmapped;
use esa_model::rule::Constant;
use esa_model::table::{Column, Form};
use esa_model::value::Kind;

use super::Binding;
use super::columns::Draft;
use super::source::plain_field;
use crate::rules::{Pair, Wire};

fn has_column(draft: &Draft, column: &str) -> bool {
    fold(&draft.pair.column.name) == fold(column)
}

impl Binding<'_> {
    /// The draft of a column, which is added without a field if it has none.
    fn column_draft<'d>(
        &self,
        drafts: &'d mut Vec<Draft>,
        column: &str,
        keys: &[&str],
        kind: Kind,
    ) -> Result<&'d mut Draft> {
        if let Some(at) = drafts.iter().position(|draft| has_column(draft, column)) {
            return Ok(&mut drafts[at]);
        }
        let info = self.known_column(column, keys)?;
        let typed = self.mapping.types.iter().find(|(typed, _)| fold(typed) == fold(column));
        let kind = typed.map(|(_, kind)| *kind).or(info.and_then(|info| info.kind)).unwrap_or(kind);
        let pair = Pair {
            not_null: info.is_some_and(|info| info.not_null),
            has_default: info.is_some_and(|info| info.has_default),
            ..Pair::new(
                Column::new(info.map_or(column, |info| &info.name), kind),
                plain_field("", kind),
            )
        };
        Ok(drafts.push_mut(Draft { pair, spelling: Spelling::default(), direction: None }))
    }

    pub(super) fn add_column_defaults(&self, drafts: &mut Vec<Draft>) -> Result<()> {
        for (column, initial) in &self.mapping.on_create.columns {
            let keys = ["on_create", "columns", column];
            let pair = &mut self.column_draft(drafts, column, &keys, initial.kind())?.pair;
            pair.default =
                Some(initial.typed(pair.column.kind).map_err(|why| self.wrong(&keys, why))?);
        }
        Ok(())
    }

    pub(super) fn field_defaults(&self, pairs: &[Pair]) -> Result<Vec<Unmapped>> {
        let one = |(name, Constant(value)): (&String, &Constant)| {
            let keys = ["on_create", "fields", name];
            let source = self.source(name, &keys)?;
            let Field { name, kind, settable_on_create, .. } = source.field.clone();
            let is_part = |pair: &Pair| pair.field.name == name && pair.pointer.is_some();
            if !settable_on_create
                || !matches!(source.wire, Wire::Field(_))
                || pairs.iter().any(is_part)
            {
                return Err(self.wrong(
                    &keys,
                    format!("`{name}` is not a plain field that a new record can be given"),
                ));
            }
            let value = convert::read(value.clone(), kind, &Spelling::default());
            Ok(Unmapped { name, kind, value: value.map_err(|why| self.wrong(&keys, why))? })
        };
        self.mapping.on_create.fields.iter().map(one).collect()
    }

    pub(super) fn add_hooks(&self, drafts: &mut Vec<Draft>) -> Result<()> {
        let uses = &self.mapping.hooks;
        let wrong = |key: &str, message: String| self.wrong(&["hooks", key], message);
        if !uses.is_empty() && self.system.hooks.is_none() {
            return Err(wrong(
                "",
                "the system needs `hooks = { component = \"FILE.wasm\" }`".into(),
            ));
        }
        for column in &uses.compute_columns {
            let draft =
                self.column_draft(drafts, column, &["hooks", "compute_columns"], Kind::Text)?;
            draft.direction.get_or_insert(Direction::Pull);
            draft.pair.hooked = true;
        }
        let mut computed = Vec::new();
        for name in &uses.compute_fields {
            let source = self.source(name, &["hooks", "compute_fields"])?;
            let field = &source.field;
            computed.push(&field.name);
            match drafts.iter_mut().find(|draft| draft.pair.field.name == field.name) {
                Some(draft) => draft.pair.hooked = true,
                None if matches!(source.wire, Wire::Field(_)) => {
                    let column = Column::new(&format!("({})", field.name), field.kind);
                    let column = Column {
                        form: Form::Computed,
                        empty_is_null: field.empty_is_null,
                        ..column
                    };
                    let (pair, spelling) = (Pair::new(column, field.clone()), Spelling::default());
                    drafts.push(Draft { pair, spelling, direction: Some(Direction::Push) });
                }
                None => {
                    return Err(wrong("compute_fields", format!("`{name}` is not a plain field")));
                }
            }
        }
        for Draft { pair, direction, .. } in drafts.iter().filter(|draft| draft.pair.hooked) {
            let (column, field) = (&pair.column.name, &pair.field.name);
            let is_pulled = uses.compute_columns.iter().any(|one| fold(one) == fold(column));
            if !(Pair { hooked: false, ..pair.clone() }).is_direct() || pair.values.is_some() {
                return Err(wrong(
                    "",
                    format!("`{column}` is computed, so it takes no pointer, values or reference"),
                ));
            }
            if direction.is_some_and(|way| {
                (way.pulls() && !is_pulled) || (way.pushes() && !computed.contains(&field))
            }) {
                return Err(wrong(
                    "",
                    format!(
                        "`{column}` and `{field}` are computed one way only; list both, in `compute_columns` and \
                     `compute_fields`, or give the field a `direction`"
                    ),
                ));
            }
        }
        for name in &uses.is_exported {
            let field = self.source(name, &["hooks", "is_exported"])?.name();
            let mut mapped =
                drafts.iter_mut().filter(|draft| draft.pair.field.name == field).peekable();
            mapped
                .peek()
                .ok_or_else(|| wrong("is_exported", format!("`{name}` is not a mapped field")))?;
            mapped.for_each(|draft| draft.pair.vetted = true);
        }
        let after_write = uses.after_write.as_deref().unwrap_or_default();
        for (key, columns) in [
            ("initialise", &*uses.initialise),
            ("read_columns", &*uses.read_columns),
            ("after_write", after_write),
        ] {
            for column in columns {
                let draft = self.column_draft(drafts, column, &["hooks", key], Kind::Text)?;
                if key == "after_write" && draft.direction.is_some() {
                    return Err(wrong(
                        key,
                        format!("`{column}` is mapped, so each write would cause another"),
                    ));
                }
            }
        }
        Ok(())
    }

    /// The fields that hooks see and no column has.
    pub(super) fn hook_fields(&self) -> Result<Vec<Field>> {
        let names = self.mapping.hooks.read_fields.iter();
        names.map(|name| Ok(self.source(name, &["hooks", "read_fields"])?.field.clone())).collect()
    }
}
