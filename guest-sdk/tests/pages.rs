//! Records come out of pages as they went in, and those that cannot cross are rejected alone.

use esa_sdk::testing::{Listed, drain};
use esa_sdk::{
    Error, Kind, Listing, ListingEnd, PageBuilder, Record, Result, Scope, Value, Values,
};
use fastrand::Rng;

fn random_value(column: usize, rng: &mut Rng) -> Value {
    let text: String = (0..rng.usize(..4)).map(|_| rng.char(..)).collect();
    match column {
        _ if rng.u8(..5) == 0 => Value::Null,
        0 => rng.bool().into(),
        1 => rng.i64(..).into(),
        2 => rng.f64().into(),
        3 => text.into_bytes().into(),
        4 => Value::Relation(vec![text]),
        5 => vec![Values::new().with("child", text)].into(),
        6 => Value::Decimal(text),
        7 => Value::Json(text),
        _ => text.into(),
    }
}

fn random_record(id: usize, rng: &mut Rng) -> Record {
    let mut record = Record::new(id.to_string());
    record.revision.version = rng.bool().then(|| rng.u32(..).to_string());
    record.revision.modified = rng.bool().then(|| rng.i64(..));
    for column in 0..9 {
        if rng.bool() {
            record.values.set(format!("c{column}"), random_value(column, rng));
        }
    }
    record
}

fn in_name_order(mut record: Record) -> Record {
    let mut values: Vec<_> = record.values.into_iter().collect();
    values.sort_by(|a, b| a.0.cmp(&b.0));
    record.values = values.into_iter().collect();
    record
}

#[test]
fn random_records_survive_pages_of_any_size_beside_faulty_ones() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut records: Vec<_> = (0..rng.usize(..30)).map(|id| random_record(id, rng)).collect();
        let (mut sound, mut faulty) = (Vec::new(), Vec::new());
        for record in &mut records {
            if rng.u8(..8) == 0 {
                record.values.set("c2", f64::NAN);
                faulty.push(Some(record.id.clone()));
            } else {
                sound.push(record.clone());
            }
        }
        let listed = drain(Listing::complete(records).page_size(rng.usize(1..12))).unwrap();
        let records: Vec<_> = listed.records.into_iter().map(in_name_order).collect();
        let rejected: Vec<_> = listed.rejects.into_iter().map(|reject| reject.id).collect();
        assert_eq!((records, rejected), (sound, faulty), "seed {seed}");
    }
}

fn one_page(fill: impl Fn(&mut PageBuilder) + 'static) -> Result<Listed> {
    drain(Listing::paged(move |page: &mut PageBuilder| {
        fill(page);
        Ok(Some(ListingEnd::new(Scope::Complete)))
    }))
}

#[test]
fn halves_of_a_character_in_neighbouring_cells_reject_both_records() {
    let listed = one_page(|page| {
        page.declare("name", Kind::Text);
        for (id, cell) in [("1", &b"\xC3"[..]), ("2", b"\xA9"), ("3", "é".as_bytes()), ("", b"x")]
        {
            page.push_id(id);
            page.columns()[0].push(cell);
        }
    });
    let listed = listed.unwrap();
    assert_eq!(listed.records, [Record::new("3").with("name", "é")]);
    let rejected: Vec<_> = listed.rejects.iter().map(|reject| reject.id.as_deref()).collect();
    assert_eq!(rejected, [Some("1"), Some("2"), None]);
}

#[test]
fn a_value_of_another_kind_rejects_its_record() {
    let records = [Record::new("1").with("n", 1), Record::new("2").with("n", "two")];
    let listed = drain(Listing::complete(records.clone())).unwrap();
    assert_eq!(listed.records, records[..1]);
    assert_eq!(listed.rejects[0].problem.field.as_deref(), Some("n"));
}

#[test]
fn a_missing_cell_fails_the_listing_instead_of_shifting_values() {
    let listed = one_page(|page| {
        page.declare("name", Kind::Text);
        page.push_id("1");
    });
    assert_eq!(listed, Err(Error::fatal("column `name` has 0 cells for 1 IDs")));
}

#[test]
fn pages_are_cut_by_size() {
    let cell = "x".repeat(PageBuilder::TARGET_BYTES / 4);
    let records = (0..10).map(move |id| Record::new(id.to_string()).with("text", cell.as_str()));
    assert_eq!(drain(Listing::complete(records)).unwrap().pages, 3);
}
