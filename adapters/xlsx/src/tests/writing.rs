//! Values that are written, keys that are given, and saves that come between.

use super::*;

#[test]
fn any_value_is_read_back_as_the_write_said_under_any_format() {
    let pieces = [
        "0",
        "1",
        "20",
        "-",
        ".",
        ".5",
        "00",
        "_x0041_",
        "_x",
        "\u{1}",
        "\r",
        " ",
        "<&",
        "true",
        "=",
        "é",
        "2023-03-15",
        "1900-01-05",
        "T09:30:00",
        "09:30:00",
        "Z",
        "1234567890",
        "e5",
    ];
    let mut rng = fastrand::Rng::with_seed(7);
    for style in 0..=FORMATS.len() {
        let mut folder = Folder::of(&["id|a|b", &format!("1|<c s='{style}'><v>100</v></c>")]);
        let text = |_| (0..rng.usize(1..4)).map(|_| *rng.choice(&pieces).unwrap()).collect();
        let sent: Vec<String> = (0..150).map(text).chain(pieces.map(String::from)).collect();
        let tokens: Vec<_> =
            sent.iter().map(|text| folder.create(&[("a", text), ("b", text)])).collect();
        for (text, written) in sent.iter().zip(folder.settle_all(&tokens)) {
            let read = patiently(|| folder.xlsx.read(T, &written.id)).unwrap();
            assert_eq!(read.values.text("a"), written.values.text("a").or(Some(text)), "{style}");
            assert_eq!(read.values.text("b"), Some(&**text));
            assert_eq!(read.revision, written.revision);
            if let Some(other) = written.values.text("a") {
                let is_same_number = other.parse::<f64>().is_ok_and(|one| Ok(one) == text.parse());
                assert!(
                    is_same_number || other == format!("{text}T00:00:00"),
                    "{text:?} {other:?}"
                );
            }
        }
    }
}

#[test]
fn a_value_takes_the_type_that_its_column_has() {
    let mut folder = Folder::of(&["id|text|code|new", "1|x|<c s='5'><v>420</v></c>"]);
    let tokens = [
        folder.create(&[("text", "7"), ("code", "00007"), ("new", "2024-02-29")]),
        folder.create(&[("new", "1234567890123456")]),
    ];
    folder.settle_all(&tokens);
    let xml = folder.part("xl/sheet.xml").unwrap().replace('"', "'");
    for cell in
        ["'B3' t='inlineStr'", "'C3' s='5'><v>7<", "'D3' s='9'><v>45351<", "'D4' t='inlineStr'"]
    {
        assert_says(&xml, cell);
    }
    let long = Values::new().with("text", "x".repeat(32_768));
    assert_says(folder.xlsx.update(T, "1", &Revision::UNKNOWN, long), "at most 32767");
}

#[test]
fn keys_are_given_in_the_middle_of_a_long_listing_as_a_dry_run_shows_them() {
    let mut folder = Folder::with(&long_sheet(3_000, &["|new", "9000|old", "|newer"]), &[]);
    for is_dry in [true, false, false] {
        folder.next_cycle(is_dry);
        let mut table = folder.table();
        table[3_000..].sort();
        assert_eq!(table[2_999..], ["3000|note 3000", "9000|old", "9001|new", "9002|newer"]);
        assert_eq!(folder.part("xl/sheet.xml").unwrap().contains("9002"), !is_dry);
    }
}

#[test]
fn a_save_at_any_step_of_a_rewrite_survives() {
    let mut steps = 0;
    loop {
        let mut folder = Folder::with(&long_sheet(2_000, &[]), &[]);
        let token = folder.update("3", &[("note", "ours")]);
        if (0..steps).any(|_| folder.xlsx.check_delayed(T, &token).is_ok()) {
            break;
        }
        folder.save("book.xlsx", workbook(&long_sheet(2_000, &["2001|theirs"]), &[]));
        folder.settle(&token).unwrap();
        let table = folder.table();
        assert_eq!([&table[2], &table[2_000]], ["3|ours", "2001|theirs"], "after {steps} steps");
        assert_eq!(folder.path.path().read_dir().unwrap().count(), 1);
        steps += 1;
    }
    assert!(steps > 3, "the rewrite took only {steps} calls");
}

#[test]
fn a_stale_write_is_refused() {
    let mut folder = Folder::of(&["id|a", "1|x"]);
    let seen = patiently(|| folder.xlsx.read(T, "1")).unwrap().revision;
    folder.save("book.xlsx", workbook(&sheet(&["id|a", "1|theirs"], ""), &[]));
    let token = token(folder.xlsx.delete(T, "1", &seen));
    assert_eq!(folder.settle(&token), Err(Error::OptimisticLockFailure));
}

#[test]
fn a_full_sheet_takes_no_more_rows() {
    let sheet = sheet(&["id", "1"], "").replace("<row><c><v>", "<row r='1048576'><c><v>");
    let mut folder = Folder::with(&sheet, &[]);
    let token = folder.create(&[]);
    assert_says(folder.settle(&token), "more than 1048576 rows");
    assert_eq!(folder.table(), ["1"]);
}

#[test]
fn a_note_beside_a_record_outlasts_it() {
    let mut folder = Folder::of(&["id|a", "1|x||the rate", "2|y"]);
    let token = folder.delete("1");
    folder.settle(&token).unwrap();
    assert_eq!(folder.table(), ["2|y"]);
    assert_says(folder.part("xl/sheet.xml"), "the rate");
}
