//! Checks pages. Their buffers move into the model's types without a copy.
//!
//! The fuzz target compiles this file and `record.rs` against bindings of its own, so neither
//! may name wasmtime.

use esa_model::page::{
    Blobs, Checkpoint, Column, ColumnData, Cursor, DataPage, ListingEnd, Page, Reject, Scope, Texts,
};
use esa_model::value::Kind;

use super::record::{self, Checked, each, token};
use crate::wit::pages;

pub(crate) fn cursor(cursor: pages::Cursor) -> Checked<Cursor> {
    Ok(Cursor { id: token("a cursor", cursor.id)?, estimate: cursor.estimate })
}

pub(crate) fn data_page(page: pages::DataPage) -> Checked<DataPage> {
    Ok(match page {
        pages::DataPage::Records(page) => DataPage::Records(records(page)?),
        pages::DataPage::Deleted(page) => {
            DataPage::Deleted { ids: ids(page.ids)?, last: page.last }
        }
    })
}

pub(crate) fn records(given: pages::Page) -> Checked<Page> {
    let versions = texts(given.versions)?;
    versions.iter().try_for_each(|version| token("a version", version).map(drop))?;
    let modified = each(given.modified, record::control_time)?;
    let mut page = Page::new(ids(given.ids)?, versions, modified, each(given.columns, column)?)?;
    page.rejects = each(given.rejects, |reject| {
        let id = reject.id.map(record::id).transpose()?;
        Ok(Reject { id, problem: record::problem(reject.problem) })
    })?;
    page.end = given.end.map(listing_end).transpose()?;
    Ok(page)
}

fn texts(texts: pages::Texts) -> Checked<Texts> {
    Texts::new(texts.data, texts.ends)
}

fn ids(ids: pages::Texts) -> Checked<Texts> {
    let ids = texts(ids)?;
    ids.iter().try_for_each(|id| record::id(id).map(drop))?;
    Ok(ids)
}

fn column(column: pages::Column) -> Checked<Column> {
    use pages::ColumnData as Wit;
    let spelt = |kind, all| texts(all).map(|all| ColumnData::Text(kind, all));
    let data = match column.data {
        Wit::Boolean(all) => ColumnData::Bool(all),
        Wit::Integer(all) => ColumnData::Int(all),
        Wit::Float(all) => ColumnData::Float(each(all, record::float)?),
        Wit::Bytes(all) => ColumnData::Bytes(Blobs::new(all.data, all.ends)?),
        Wit::Decimal(all) => spelt(Kind::Decimal, all)?,
        Wit::Text(all) => spelt(Kind::Text, all)?,
        Wit::Date(all) => spelt(Kind::Date, all)?,
        Wit::Time(all) => spelt(Kind::Time, all)?,
        Wit::Timestamp(all) => spelt(Kind::Timestamp, all)?,
        Wit::Uuid(all) => spelt(Kind::Uuid, all)?,
        Wit::Json(all) => spelt(Kind::Json, all)?,
        Wit::Relation(all) => ColumnData::Relation(each(all, record::ids)?),
        Wit::Collection(all) => ColumnData::Collection(each(all, record::children)?),
    };
    Column::new(record::name(column.name)?, column.marks, data)
}

fn listing_end(end: pages::ListingEnd) -> Checked<ListingEnd> {
    let scope = match end.scope {
        pages::Scope::Changes => Scope::Changes,
        pages::Scope::Complete => Scope::Complete,
        pages::Scope::Unchanged => Scope::Unchanged,
        pages::Scope::Partial => Scope::Partial,
    };
    let checkpoint = end.checkpoint.map(|checkpoint| match checkpoint {
        pages::Checkpoint::Content(text) => Checkpoint::Content(text),
        pages::Checkpoint::Position(text) => Checkpoint::Position(text),
    });
    token("a checkpoint", checkpoint.as_ref().map_or("", Checkpoint::text))?;
    Ok(ListingEnd { scope, checkpoint })
}
