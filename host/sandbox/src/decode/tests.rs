//! A seeded property test of page decoding: sound pages pass, and damaged ones do no harm.

use fastrand::Rng;

use super::oracle;
use crate::wit::pages::{Blobs, Column, ColumnData, Page, Texts};

const SEEDS: u64 = 20_000;

fn texts(rng: &mut Rng, count: usize, shortest: usize) -> Texts {
    let mut texts = Texts { data: String::new(), ends: Vec::new() };
    for _ in 0..count {
        let length = rng.usize(shortest..4);
        texts.data.extend((0..length).filter_map(|_| rng.choice(['a', '\0', 'é', '語', '🦀'])));
        texts.ends.push(texts.data.len() as u32);
    }
    texts
}

fn column(rng: &mut Rng, name: String, rows: usize) -> Column {
    let text = texts(rng, rows, 0);
    let data = match rng.u8(..7) {
        0 => ColumnData::Boolean((0..rows).map(|_| rng.u8(..2)).collect()),
        1 => ColumnData::Integer((0..rows).map(|_| rng.i64(..)).collect()),
        2 => ColumnData::Float((0..rows).map(|_| 1.0 / f64::from(rng.i8(-2..3))).collect()),
        3 => ColumnData::Bytes(Blobs { data: text.data.into(), ends: text.ends }),
        4 => ColumnData::Relation((0..rows).map(|_| vec!["id".into(); rng.usize(..3)]).collect()),
        5 => ColumnData::Decimal(text),
        _ => ColumnData::Text(text),
    };
    let marked = if rng.bool() { rows } else { 0 };
    Column { name, marks: (0..marked).map(|_| rng.u8(..3)).collect(), data }
}

fn sound_page(rng: &mut Rng) -> Page {
    let rows = rng.usize(..6);
    let [versions, times] = [rng.bool(), rng.bool()].map(|given| if given { rows } else { 0 });
    Page {
        ids: texts(rng, rows, 1),
        versions: texts(rng, versions, 0),
        modified: (0..times).map(|_| rng.bool().then(|| rng.i64(0..1 << 55))).collect(),
        columns: (0..rng.usize(1..4)).map(|n| column(rng, format!("c{n}"), rows)).collect(),
        rejects: Vec::new(),
        end: None,
    }
}

/// Adds an item, removes one or replaces one.
fn spoil<T: Clone>(rng: &mut Rng, list: &mut Vec<T>, odd: &[T]) {
    let (place, item) = (rng.usize(..=list.len()), odd[rng.usize(..odd.len())].clone());
    match rng.u8(..3) {
        0 if place < list.len() => drop(list.remove(place)),
        1 if place < list.len() => list[place] = item,
        _ => list.insert(place, item),
    }
}

fn damage(rng: &mut Rng, page: &mut Page) {
    let ends = [0, rng.u32(..12), rng.u32(..12), u32::MAX];
    let place = rng.usize(..page.columns.len());
    let column = &mut page.columns[place];
    match (rng.u8(..9), &mut column.data) {
        (0, _) => spoil(rng, &mut page.ids.ends, &ends),
        (1, _) => spoil(rng, &mut page.versions.ends, &ends),
        (2, _) => spoil(rng, &mut page.modified, &[None, Some(i64::MAX)]),
        (3, _) => spoil(rng, &mut column.marks, &[0, 2, 3]),
        (4, _) => column.name = "c0".into(),
        (_, ColumnData::Boolean(all)) => spoil(rng, all, &[1, 2]),
        (_, ColumnData::Integer(all)) => spoil(rng, all, &[0]),
        (_, ColumnData::Float(all)) => spoil(rng, all, &[0.0, f64::NAN]),
        (_, ColumnData::Bytes(all)) => spoil(rng, &mut all.ends, &ends),
        (_, ColumnData::Relation(all)) => spoil(rng, all, &[Vec::new()]),
        (_, ColumnData::Text(all)) => spoil(rng, &mut all.ends, &ends),
        _ => page.ids.data.push('x'),
    }
}

#[test]
fn a_page_is_refused_or_reads_back_as_it_was_given() {
    let mut refused = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut page = sound_page(rng);
        assert!(oracle::check(page.clone()), "seed {seed}: a sound page was refused: {page:?}");
        (0..rng.u8(1..3)).for_each(|_| damage(rng, &mut page));
        let checked = std::panic::catch_unwind(|| oracle::check(page.clone()));
        refused += u64::from(!checked.unwrap_or_else(|_| panic!("seed {seed}: {page:?}")));
    }
    assert!((SEEDS / 2..SEEDS).contains(&refused), "{refused} damaged pages were refused");
}
