//! Seeded random files and writes, checked against the `csv` crate and a plain list.

use csv::{QuoteStyle, Terminator, WriterBuilder};
use fastrand::Rng;

use super::*;

/// What breaks parsers. The last two have the bytes of line breaks in UTF-16.
const PIECES: [&str; 14] =
    ["a", "word", "é", "😀", ",", ";", "\t", "\"", "\n", "\r", "\r\n", " ", "\u{a0d}", "\u{d0a}"];

fn text(rng: &mut Rng, pieces: &[&str]) -> String {
    let most = if rng.u8(..20) == 0 { 90 } else { 5 };
    (0..rng.usize(..most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

/// A file that another program wrote, and its rows.
fn foreign_file(rng: &mut Rng, count: usize) -> (Vec<u8>, Vec<Vec<String>>) {
    let row = |id: usize| vec![id.to_string(), text(rng, &PIECES), text(rng, &PIECES)];
    let rows: Vec<_> = (1..=count).map(row).collect();
    let line_end = rng.choice([Terminator::CRLF, Terminator::Any(b'\n'), Terminator::Any(b'\r')]);
    let mut writer = WriterBuilder::new()
        .delimiter(*rng.choice(b",;\t|").unwrap())
        .quote_style(rng.choice([QuoteStyle::Always, QuoteStyle::Necessary]).unwrap())
        .terminator(line_end.unwrap())
        .from_writer(Vec::new());
    writer.write_record(["id", "a", "b"]).unwrap();
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
    let bytes = match rng.u8(..3) {
        0 => utf_16(&format!("\u{feff}{text}"), u16::to_le_bytes),
        1 => utf_16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        _ => text.into_bytes(),
    };
    (bytes, rows)
}

#[track_caller]
fn assert_holds(folder: &mut Folder, rows: &[Vec<String>], seed: u64) {
    let listed = folder.list();
    assert_eq!((&listed.rejects, listed.records.len()), (&vec![], rows.len()), "seed {seed}");
    for (cells, row) in table(&listed).into_iter().zip(rows) {
        let row: Vec<_> = row.iter().map(|cell| if cell.is_empty() { "∅" } else { cell }).collect();
        assert_eq!(cells, row, "seed {seed}");
    }
}

#[test]
fn a_file_holds_what_was_written_to_it() {
    let pieces = [&PIECES[..], &["'", "=", "-", "5"]].concat();
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let count = if seed < 6 { 15_000 } else { rng.usize(..80) };
        let (bytes, mut rows) = foreign_file(rng, count);
        let mut folder = Folder::with(bytes);
        assert_holds(&mut folder, &rows, seed);

        let mut expected = Vec::new();
        for _ in 0..60 {
            let [id, other] = [(); 2].map(|()| rng.usize(1..count + 20).to_string());
            let [at, other_at] = [&id, &other].map(|id| rows.iter().position(|row| row[0] == *id));
            let value = text(rng, &pieces);
            expected.push(match rng.u8(..4) {
                0 => {
                    rows.extend(at.is_none().then(|| vec![id.clone(), value.clone(), "".into()]));
                    (folder.create(&[("id", &id), ("a", &value)]), at.is_none())
                }
                1 => (folder.delete(&id), at.map(|at| rows.remove(at)).is_some()),
                2 => {
                    let token = folder.update(&id, &[("b", &value)]);
                    (token, at.map(|at| rows[at][2] = value).is_some())
                }
                _ => {
                    let token = folder.update(&id, &[("id", &other)]);
                    let moved = at.filter(|_| other_at.is_none() || other_at == at);
                    (token, moved.map(|at| rows[at][0] = other).is_some())
                }
            });
        }
        for (token, succeeds) in expected {
            assert_eq!(folder.settle(&token).is_ok(), succeeds, "seed {seed}, write {token}");
        }
        assert_holds(&mut folder, &rows, seed);
    }
}

#[test]
fn whatever_a_file_holds_a_write_changes_only_its_own_bytes() {
    let mut written = 0;
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let rubbish = (0..8).map(|_| text(rng, &PIECES)).collect::<String>();
        let before = format!("id,a,b\nfirst,x,y\n{rubbish}");
        let mut folder = Folder::with(&before);
        folder.next_cycle(true);
        assert_eq!(table(&folder.list())[0], ["first", "x", "y"], "seed {seed}");
        let token = folder.update("first", &[("a", "z")]);
        let is_written = folder.settle(&token).is_ok();
        let after = if is_written { before.replace("first,x", "first,z") } else { before };
        assert_eq!(folder.text(), after, "seed {seed}");
        written += usize::from(is_written);
    }
    assert!(written > 200);
}
