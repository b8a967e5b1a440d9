//! What a parent's write does to the rows of a child table. It is the same in every database.

use anyhow::Result;
use esa_model::change::{Change, RowWrite};
use esa_model::children::{ChildRow, Children, KEPT_CHILDREN};
use esa_model::json;
use esa_model::link::{Key, Side};
use esa_model::notes::{Earlier, Reversal};
use esa_model::table::{Column, Layout, TableInfo};
use esa_model::value::{Kind, Owned, Value};

/// A row with all its columns by name.
pub type Whole = Vec<(String, Owned)>;

/// The child table as its store reads and writes it: the mapped columns, the parent's key, and those
/// that only a new child is given.
pub fn layout(children: &Children) -> Layout {
    let columns = children
        .columns
        .iter()
        .chain([&children.parent])
        .chain(children.initial.iter().map(|(column, _)| column));
    Layout::bare(&children.table, columns.cloned().collect())
}

/// Whether a write to a parent sets the value at `index`, or takes the children with it.
pub fn is_touched(change: &Change, index: usize) -> bool {
    match &change.row {
        RowWrite::Update { set, .. } => set.iter().any(|(at, _)| *at == index),
        write => *write != RowWrite::None,
    }
}

/// The writes that follow a parent's insert or update, each with the place in `stored` of the child that
/// it changes. Deletions come first, so that what one child gives up, another can take.
pub fn writes(
    children: &Children,
    table: &TableInfo,
    (change, index): (&Change, usize),
    parent: &Key,
    stored: &[ChildRow],
) -> Result<Vec<(Option<usize>, RowWrite)>> {
    let values = match &change.row {
        RowWrite::Insert(values) | RowWrite::Update { set: values, .. } => values,
        RowWrite::Reinsert(columns) => return put_back(children, columns),
        RowWrite::Delete | RowWrite::None => return Ok(Vec::new()),
    };
    let Some((_, value)) = values.iter().find(|(at, _)| *at == index) else {
        return Ok(Vec::new());
    };
    let wanted = children.decode(value);
    // A child that has come since the plan was made is the application's, and stays.
    let planned = change.expect.row.as_ref().map(|row| children.decode(&row.0[index]));
    let known = children.pair_up(&planned.unwrap_or_default(), stored);
    let known: Vec<usize> = (0..stored.len()).filter(|at| known[*at].is_some()).collect();
    let old: Vec<ChildRow> = known.iter().map(|at| stored[*at].clone()).collect();
    let pairs = children.pair_up(&old, &wanted);

    let info = |column: &Column| table.columns.iter().find(|info| info.name == column.name);
    // None leaves it to the column's default.
    let storable = |column: &Column, value: &Owned, is_new: bool| match info(column)
        .filter(|info| info.not_null && value.is_null())
    {
        Some(info) if info.has_default && is_new => None,
        Some(_) if column.empty_is_null && column.kind == Kind::Text => Some("".into()),
        _ => Some(value.clone()),
    };
    let mut is_kept = vec![false; old.len()];
    let (mut updates, mut inserts) = (Vec::new(), Vec::new());
    let items = value.as_text().and_then(json::items).unwrap_or_default();
    for ((row, was), item) in wanted.iter().zip(pairs).zip(items) {
        let differs = |at: &usize| {
            let column = &children.columns[*at];
            was.is_none_or(|was| column.print(&old[was][*at]) != column.print(&row[*at]))
        };
        let cell =
            |at: usize| Some((at, storable(&children.columns[at], &row[at], was.is_none())?));
        let mut set: Vec<_> = (0..row.len()).filter(differs).filter_map(cell).collect();
        match was {
            Some(was) => {
                is_kept[was] = true;
                updates.extend(
                    (!set.is_empty())
                        .then(|| (Some(known[was]), RowWrite::Update { set, quiet: Vec::new() })),
                );
            }
            None if let Some(whole) = kept_whole(item) => {
                inserts.push((None, RowWrite::Reinsert(whole)))
            }
            None => {
                set.extend(
                    (row.len() + 1..)
                        .zip(children.initial.iter().map(|(_, initial)| initial.value())),
                );
                set.extend(parent.0.first().map(|key| (row.len(), key.clone())));
                inserts.push((None, RowWrite::Insert(set)));
            }
        }
    }
    let gone = known.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept);
    Ok(gone.map(|(at, _)| (Some(*at), RowWrite::Delete)).chain(updates).chain(inserts).collect())
}

/// Adds all the columns of the children that an update removes to the earlier value that undo keeps.
pub fn keep_removed(
    children: &Children,
    slot: usize,
    reversals: &mut [Reversal],
    removed: &[(&ChildRow, Whole)],
) -> Result<()> {
    let fields = reversals.iter_mut().flat_map(|reversal| match reversal {
        Reversal::Restore(fields) if !removed.is_empty() => fields.as_mut_slice(),
        _ => &mut [],
    });
    for Earlier { before, .. } in
        fields.filter(|field| (field.slot, field.side) == (slot, Side::Local))
    {
        let rows: Vec<ChildRow> = removed.iter().map(|(row, _)| (*row).clone()).collect();
        let items = before.as_text().and_then(json::items).unwrap_or_default();
        let mut kept = Vec::new();
        for (item, was) in items.into_iter().zip(children.pair_up(&rows, &children.decode(before)))
        {
            let mut members = json::members(item).unwrap_or_default();
            if let Some((_, whole)) = was.map(|at| &removed[at]).filter(|(row, _)| {
                children.encode([row.as_slice()]).to_string() == format!("[{item}]")
            }) {
                let packed = Value::Bytes(postcard::to_stdvec(whole)?.into());
                members.insert(KEPT_CHILDREN.to_owned(), json::write(&packed, Kind::Bytes));
            }
            kept.push(json::object(members));
        }
        *before = json::array(kept);
    }
    Ok(())
}

fn kept_whole(item: &str) -> Option<Whole> {
    let members = json::members(item)?;
    let Value::Bytes(packed) = json::read(members.get(KEPT_CHILDREN)?, Kind::Bytes) else {
        return None;
    };
    postcard::from_bytes(&packed).ok()
}

fn kept_name(children: &Children) -> String {
    format!("{KEPT_CHILDREN}{}", children.table)
}

/// A deleted parent's children as one more of its columns, for undo.
pub fn keep(children: &Children, rows: &[Whole]) -> Result<(String, Owned)> {
    Ok((kept_name(children), Value::Bytes(postcard::to_stdvec(rows)?.into())))
}

fn put_back(children: &Children, parent: &Whole) -> Result<Vec<(Option<usize>, RowWrite)>> {
    let Some((_, Value::Bytes(kept))) =
        parent.iter().find(|(name, _)| *name == kept_name(children))
    else {
        return Ok(Vec::new());
    };
    let rows: Vec<Whole> = postcard::from_bytes(kept)?;
    Ok(rows.into_iter().map(|row| (None, RowWrite::Reinsert(row))).collect())
}
