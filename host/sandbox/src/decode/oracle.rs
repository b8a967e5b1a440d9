//! What must hold of decoding any page at all. The property test and the fuzz target share it.

use esa_model::page::Page;
use esa_model::value::Value;

use crate::wit::pages::{self, ColumnData};

/// A column's cells, read the plain way; none if its layout is broken.
type Cells = Option<Vec<Option<Value<'static>>>>;

/// Decodes the page, and says whether it was accepted. If so, its layout must be sound, and every
/// accessor must give what the guest meant.
pub(crate) fn check(given: pages::Page) -> bool {
    let Ok(page) = super::page::records(given.clone()) else { return false };
    let ids = texts(&given.ids).expect("the IDs are laid out soundly");
    assert_eq!(page.ids().iter().collect::<Vec<_>>(), ids);
    assert!(!ids.contains(&""));
    check_revisions(&page, &given);

    assert_eq!(page.columns().len(), given.columns.len());
    for (place, (column, given)) in page.columns().iter().zip(&given.columns).enumerate() {
        assert!(page.columns()[..place].iter().all(|earlier| earlier.name() != given.name));
        let cells = cells(&given.data).expect("the column is laid out soundly");
        assert_eq!(cells.len(), ids.len());
        assert!([0, ids.len()].contains(&given.marks.len()));
        for (row, cell) in cells.into_iter().enumerate() {
            let meant = match given.marks.get(row) {
                None | Some(0) => cell,
                Some(1) => Some(Value::Null),
                Some(2) => None,
                Some(other) => panic!("the mark {other} was accepted"),
            };
            // NaN is not equal to itself, so this finds it too.
            assert_eq!(column.get(row), meant);
        }
    }
    for reject in &page.rejects {
        assert!(!reject.problem.to_string().contains(['\x1b', '\r']));
    }
    true
}

fn check_revisions(page: &Page, given: &pages::Page) {
    let versions = texts(&given.versions).expect("the versions are laid out soundly");
    assert!([0, page.len()].contains(&versions.len()));
    assert!([0, page.len()].contains(&given.modified.len()));
    for row in 0..page.len() {
        let revision = page.revision(row);
        assert_eq!(revision.version.as_deref().unwrap_or(""), *versions.get(row).unwrap_or(&""));
        assert_eq!(revision.modified, given.modified.get(row).copied().flatten());
    }
    assert!(page.newest().is_none_or(|time| time.checked_mul(4).is_some()));
}

fn slices<'a>(data: &'a [u8], ends: &[u32]) -> Option<Vec<&'a [u8]>> {
    let starts = [0].into_iter().chain(ends.iter().copied());
    let slice = |(start, end): (u32, &u32)| data.get(start as usize..*end as usize);
    let all: Vec<_> = starts.zip(ends).map(slice).collect::<Option<_>>()?;
    (all.concat() == data).then_some(all)
}

fn texts(texts: &pages::Texts) -> Option<Vec<&str>> {
    slices(texts.data.as_bytes(), &texts.ends)?
        .into_iter()
        .map(|it| str::from_utf8(it).ok())
        .collect()
}

fn cells(data: &ColumnData) -> Cells {
    use ColumnData::*;
    let values: Vec<Value> = match data {
        Boolean(all) if all.iter().any(|byte| *byte > 1) => return None,
        Boolean(all) => all.iter().map(|byte| Value::Bool(*byte == 1)).collect(),
        Integer(all) => all.iter().copied().map(Value::Int).collect(),
        Float(all) => all.iter().copied().map(Value::Float).collect(),
        Bytes(all) => {
            slices(&all.data, &all.ends)?.into_iter().map(|it| Value::Bytes(it.into())).collect()
        }
        Decimal(all) | Text(all) | Date(all) | Time(all) | Timestamp(all) | Uuid(all)
        | Json(all) => texts(all)?.into_iter().map(Value::from).collect(),
        Relation(all) => return Some(vec![None; all.len()]),
        Collection(all) => return Some(vec![None; all.len()]),
    };
    Some(values.into_iter().map(|value| Some(value.into_owned())).collect())
}
