//! Turns an entry of `collections` into one pair, whose column stands for the rows of a child table.

use std::sync::Arc;

use anyhow::Result;
use esa_model::children::Children;
use esa_model::convert::Spelling;
use esa_model::json::Pointer;
use esa_model::names::{find, find_heading, fold, suggest};
use esa_model::rule::{CollectionRule, FieldRule};
use esa_model::table::{Column, ColumnInfo, Form, TableInfo};
use esa_model::value::Kind;

use super::Binding;
use super::shape::Place;
use super::source::{Source, plain_field};
use crate::rules::{Items, Pair, Wire};

impl Binding<'_> {
    pub(super) fn collection(
        &self,
        table: &str,
        rule: &CollectionRule,
        warnings: &mut Vec<String>,
    ) -> Result<Pair> {
        let wrong = |key: &str, message: String| self.wrong(&["collections", table, key], message);
        let (Some(info), Some(parent)) = (self.store.table(table)?, self.existing) else {
            return Err(wrong(
                "",
                format!("a collection needs both `{}` and `{table}` to exist", self.table),
            ));
        };
        if info.key.is_empty() {
            return Err(wrong("", format!("the table `{table}` needs a primary key")));
        }
        if self.system.tables.keys().any(|mapped| fold(mapped) == fold(table)) {
            return Err(wrong(
                "",
                format!("this system also maps `{table}` by itself; keep one of the two"),
            ));
        }
        let ties = self.store.ties(table)?;
        let place = Place { table: Some(&info), ties: &ties, keys: &["collections", table] };
        let source =
            self.source(rule.field.as_deref().unwrap_or(table), &["collections", table, "field"])?;
        let owner = self.parent_column(place, &info, parent, rule)?;
        if ties.unindexed.contains(&owner.name) {
            warnings.push(format!(
                "`{table}` has no index on `{}`, so each batch of `{}` reads all of it",
                owner.name, self.table
            ));
        }

        let pairs = match (&rule.column, rule.fields.is_empty(), &source.wire) {
            (Some(column), true, Wire::Relation | Wire::Field(Kind::Json | Kind::Text)) => {
                vec![self.bare_item(place, column, source, rule)?]
            }
            (None, false, Wire::Collection(_) | Wire::Field(Kind::Json | Kind::Text)) => {
                let one =
                    |(column, rule): (&String, _)| self.child_field(place, column, source, rule);
                rule.fields.iter().map(one).collect::<Result<_>>()?
            }
            _ => {
                return Err(wrong(
                    "",
                    "give `fields` for a collection or a JSON array of objects, \
                    or `column` for a relation or a JSON array of values"
                        .into(),
                ));
            }
        };
        let columns: Vec<Column> = pairs.iter().map(|(pair, _)| pair.column.clone()).collect();
        let is_mapped = |name: &String| {
            *name == owner.name || columns.iter().any(|column| column.name == *name)
        };
        let initial = |(name, initial): (&String, &esa_model::rule::Initial)| {
            let wrong = |why| self.wrong(&["collections", table, "on_create", name], why);
            self.existing_column(place, name)?;
            let info = place.column(name).filter(|info| !is_mapped(&info.name));
            let info = info.ok_or_else(|| wrong(format!("`{name}` is mapped")))?;
            let kind = info.kind.unwrap_or(initial.kind());
            Ok((Column::new(&info.name, kind), initial.typed(kind).map_err(wrong)?))
        };
        let initial: Vec<(Column, _)> =
            rule.on_create.iter().map(initial).collect::<Result<_>>()?;
        let is_unusable = |column: &&ColumnInfo| {
            let is_listed = columns.iter().any(|mapped| mapped.name == column.name);
            is_listed && (column.generated || column.name == owner.name)
        };
        if let Some(ColumnInfo { name, .. }) = info.columns.iter().find(is_unusable) {
            return Err(wrong(
                "fields",
                format!(
                    "`{name}` is filled by the database or from the parent, and cannot be mapped"
                ),
            ));
        }
        let is_unfilled = |column: &&ColumnInfo| {
            column.not_null
                && !column.has_default
                && !is_mapped(&column.name)
                && initial.iter().all(|(own, _)| own.name != column.name)
        };
        let pulls = rule.direction.unwrap_or(self.mapping.direction).pulls() && !ties.has_triggers;
        if let Some(ColumnInfo { name, .. }) =
            info.columns.iter().find(is_unfilled).filter(|_| pulls)
        {
            return Err(wrong(
                "fields",
                format!(
                    "a new row of `{table}` needs the column `{name}`; map it, or give it a value in `on_create`"
                ),
            ));
        }

        let position = |name: &String| {
            columns.iter().position(|column| fold(&column.name) == fold(name)).ok_or_else(|| {
                let known = suggest(name, columns.iter().map(|column| &*column.name));
                wrong("identify", format!("`{name}` is not a mapped column; {known}"))
            })
        };
        let identify = match &rule.identify {
            Some(names) => names.iter().map(position).collect::<Result<_>>()?,
            None if rule.column.is_some() => vec![0],
            None if info.key.iter().all(is_mapped) => info
                .key
                .iter()
                .filter(|part| **part != owner.name)
                .map(position)
                .collect::<Result<_>>()?,
            None => {
                return Err(wrong("", "say which columns tell a changed child from a new one, as in \
                    `identify = [\"line_no\"]`. With `identify = []` a changed child is replaced, and \
                    loses its unmapped columns and fields".into()));
            }
        };
        let children =
            Children { table: table.to_owned(), parent: owner, columns, identify, initial };
        let column =
            Column { form: Form::Children(Arc::new(children)), ..Column::new(table, Kind::Json) };
        let items = Some(Items { pairs, bare: rule.column.is_some() });
        Ok(Pair { wire: source.wire.clone(), items, ..Pair::new(column, source.field.clone()) })
    }

    fn parent_column(
        &self,
        place: Place,
        child: &TableInfo,
        parent: &TableInfo,
        rule: &CollectionRule,
    ) -> Result<Column> {
        let wrong = |message: String| self.wrong(&[place.keys, &["parent"]].concat(), message);
        let mut tied = place
            .ties
            .foreign_keys
            .iter()
            .filter(|tie| fold(&tie.table) == fold(self.table))
            .map(|tie| &tie.column);
        let name = match (&rule.parent, tied.next(), tied.next()) {
            (Some(name), ..) | (None, Some(name), None) => name,
            _ => {
                return Err(wrong(format!(
                    "say which column holds the key of `{}`: `parent = \"COLUMN\"`",
                    self.table
                )));
            }
        };
        let column = place.column(name).ok_or_else(|| {
            let known = suggest(name, child.columns.iter().map(|column| &*column.name));
            wrong(format!("the table `{}` has no column `{name}`; {known}", child.name))
        })?;
        let key = match parent.key.as_slice() {
            [only] => find(&parent.columns, |column| &column.name, only).and_then(|key| key.kind),
            _ => None,
        };
        // Its triggers queue this column's value as the parent's key.
        match key.filter(|kind| column.kind == Some(*kind)) {
            Some(kind @ Kind::Int) => Ok(Column::new(&column.name, kind)),
            Some(Kind::Text | Kind::Uuid) => Ok(Column::new(&column.name, Kind::Text)),
            _ => Err(wrong(format!(
                "a collection needs `{}` to have a primary key of one integer, text or UUID column, and `{name}` to have its type",
                self.table
            ))),
        }
    }

    fn existing_column(&self, place: Place, column: &str) -> Result<()> {
        match (place.table, place.column(column)) {
            (Some(table), None) => {
                let known = suggest(column, table.columns.iter().map(|column| &*column.name));
                Err(self.wrong(
                    place.keys,
                    format!("the table `{}` has no column `{column}`; {known}", table.name),
                ))
            }
            _ => Ok(()),
        }
    }

    fn bare_item(
        &self,
        place: Place,
        column: &str,
        list: &Source,
        rule: &CollectionRule,
    ) -> Result<(Pair, Spelling)> {
        self.existing_column(place, column)?;
        let relation = list
            .relation
            .clone()
            .map(|relation| esa_model::metadata::Relation { multiple: false, ..relation });
        let source = Source { relation, ..Source::of(plain_field(list.name(), Kind::Text)) };
        let rule =
            FieldRule { table: rule.table.clone(), by: rule.by.clone(), ..FieldRule::default() };
        let (pair, spelling) = self.shape(place, column, (&source, false), &rule, None)?;
        Ok((Pair { pointer: Some(Pointer::default()), ..pair }, spelling))
    }

    fn child_field(
        &self,
        place: Place,
        column: &str,
        list: &Source,
        rule: &FieldRule,
    ) -> Result<(Pair, Spelling)> {
        let keys = [place.keys, &["fields", column]].concat();
        let place = Place { keys: &keys, ..place };
        self.existing_column(place, column)?;
        if rule.direction.is_some() {
            return Err(
                self.wrong(&keys, "a collection is one value, and has one `direction`".into())
            );
        }
        let name = rule.field.as_deref().unwrap_or(column);
        let (undeclared, declared) =
            (Source::of(plain_field(name, Kind::Text)), matches!(list.wire, Wire::Collection(_)));
        let source = match find_heading(&list.members, Source::name, name) {
            None if declared => {
                let known = suggest(name, list.members.iter().map(Source::name));
                return Err(
                    self.wrong(&keys, format!("`{}` has no field `{name}`; {known}", list.name()))
                );
            }
            found => found.unwrap_or(&undeclared),
        };
        let (pair, spelling) =
            self.shape(place, column, (source, declared), rule, Some(source.name()))?;
        match pair.items {
            Some(_) => {
                Err(self.wrong(&keys, "a child's column holds one reference, not several".into()))
            }
            None => Ok((pair, spelling)),
        }
    }
}
