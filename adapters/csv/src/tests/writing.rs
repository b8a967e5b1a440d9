//! What a rewrite changes, and what it keeps.

use esa_adapter_files::MAX_ROW;

use super::*;

/// Sets `b` of record 1, deletes record 2, and creates record 9.
fn edit(folder: &mut Folder) -> Vec<u8> {
    let created = [("id", "9"), ("b", "né")];
    let tokens = [folder.update("1", &[("b", "x")]), folder.delete("2"), folder.create(&created)];
    folder.settle_all(&tokens);
    assert_eq!(folder.names(), ["t.csv"]);
    folder.bytes()
}

#[test]
fn a_rewrite_keeps_the_files_manner_and_all_that_it_does_not_touch() {
    let cases = [
        ("id,a,b\n1,\"p\",q\n2,r,s\n3,t,u\n", "id,a,b\n1,\"p\",x\n3,t,u\n9,,né\n"),
        ("id;a;b\r\n1;p;q\n2;r;s\r\n3;t;u", "id;a;b\r\n1;p;x\n3;t;u\r\n9;;né"),
        ("id,a,b\r1,p,q\r2,r,s", "id,a,b\r1,p,x\r9,,né\r"),
        (
            "\u{feff}sep=;\nTitle;;\n\n id ;a;b;\n1;'=p;q;kept\n;;;\n2;r;s;\n3;t;u;v;w\n;;;\n\n",
            "\u{feff}sep=;\nTitle;;\n\n id ;a;b;\n1;'=p;x;kept\n;;;\n3;t;u;v;w\n9;;né;\n;;;\n\n",
        ),
        (
            "\"id\",\"a\",\"b\"\n\"1\",\"p\",\"q\"\n\"2\",\"r\",\"s\"\n",
            "\"id\",\"a\",\"b\"\n\"1\",\"p\",\"x\"\n\"9\",\"\",\"né\"\n",
        ),
        (
            "\"id\",\"a\",\"b\"\n1,5,\"q\"\n2,6,\"s\"\n",
            "\"id\",\"a\",\"b\"\n1,5,\"x\"\n9,,\"né\"\n",
        ),
        ("id,a,b\n1,p,\"q,q\"\n2,r,\"s,s\"\n", "id,a,b\n1,p,x\n9,,né\n"),
        ("id, a, b\n1, p,   q\n2, r, s\n", "id, a, b\n1, p,   x\n9, , né\n"),
    ];
    for (before, after) in cases {
        assert_eq!(String::from_utf8(edit(&mut Folder::with(before))).unwrap(), after);
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let wide =
                |text: &str| utf_16(&format!("\u{feff}{}", text.replace('\u{feff}', "")), bytes);
            assert_eq!(edit(&mut Folder::with(wide(before))), wide(after));
        }
    }
}

#[test]
fn a_header_alone_takes_rows() {
    for (before, after) in [("id,a", "id,a\n1,x"), ("id,a\r\n\r\n", "id,a\r\n1,x\r\n\r\n")] {
        let mut folder = Folder::with(before);
        let token = folder.create(&[("a", "x")]);
        folder.settle(&token).unwrap();
        assert_eq!(folder.text(), after);
    }
}

#[test]
fn a_legacy_encoding_is_kept_and_refuses_what_it_cannot_hold() {
    let mut folder = Folder::with(b"id,a,b\n1,\x80\x81,q\n2,r,s\n").set("encoding", "windows-1252");
    let refused = folder.csv.update(T, "1", &Revision::UNKNOWN, values(&[("a", "Kraków Łódź")]));
    assert_says(&failure(refused), &["windows-1252", "\"Ł\"", "params.encoding"]);
    assert_eq!(edit(&mut folder), b"id,a,b\n1,\x80\x81,x\n9,,n\xe9\n");
}

#[test]
fn a_character_with_two_spellings_keeps_its_own() {
    let mut folder = Folder::with(b"id,a,b\n1,\xed\x40,p\n2,\x93\xfa,q\n").set("encoding", "sjis");
    let look_alike = folder.csv.update(T, "2", &Revision::UNKNOWN, values(&[("b", "¥")]));
    assert_says(&failure(look_alike), &["has no \"¥\""]);
    let [one, two] = ["1", "2"].map(|id| folder.update(id, &[("b", "x")]));
    assert_says(&failure(folder.settle(&one)), &["line 2", "UTF-8"]);
    folder.settle(&two).unwrap();
    assert_eq!(folder.bytes(), b"id,a,b\n1,\xed\x40,p\n2,\x93\xfa,x\n");
}

#[test]
fn a_formula_is_written_as_text_and_read_back_unchanged() {
    let cases = [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("+41 79", "'+41 79"),
        ("-2+3", "'-2+3"),
        ("\t=1", "'\t=1"),
        ("\r=1", "\"'\r=1\""),
        ("'=1", "''=1"),
        ("'a", "'a"),
        ("-5", "-5"),
        ("-12,50", "-12,50"),
        ("+1.5E-7", "+1.5E-7"),
    ];
    for (value, cell) in cases {
        let mut folder = Folder::with("id;a\n1;\n");
        let token = folder.update("1", &[("a", value)]);
        folder.settle(&token).unwrap();
        assert_eq!(folder.text(), format!("id;a\n1;{cell}\n"));
        assert_eq!(table(&folder.list()), [["1", value]]);
    }
}

#[test]
fn a_write_needs_the_version_that_the_row_has() {
    let mut folder = Folder::with("id,a\n1,x\n2,y\n");
    let [one, two] = ["1", "2"].map(|id| folder.csv.read(T, id).unwrap().revision);
    folder.save("id,a\n2,y\n1,edited\n");
    let stale = token(folder.csv.update(T, "1", &one, values(&[("a", "z")])));
    let stale_delete = token(folder.csv.delete(T, "1", &one));
    let fresh = token(folder.csv.update(T, "2", &two, values(&[("a", "z")])));
    let repeated = token(folder.csv.update(T, "2", &two, values(&[("a", "w")])));
    for token in [stale, stale_delete, repeated] {
        assert_eq!(folder.settle(&token), Err(Error::OptimisticLockFailure));
    }
    assert_eq!(folder.settle(&fresh).unwrap().revision, folder.csv.read(T, "2").unwrap().revision);
    assert_eq!(folder.text(), "id,a\n2,z\n1,edited\n");
}

#[test]
fn a_refused_write_stops_no_other() {
    let mut folder = Folder::with("id,a\n7,red\n7,blue\n8,x\n");
    let twin = folder.update("7", &[("a", "green")]);
    let missing = folder.delete("5");
    let huge = folder.update("8", &[("a", &"x".repeat(MAX_ROW))]);
    let sound = folder.update("8", &[("a", "y")]);
    assert_says(&failure(folder.settle(&twin)), &["line 2 and on line 3"]);
    assert_eq!(folder.settle(&missing), Err(Error::NotFound));
    assert_says(&failure(folder.settle(&huge)), &["8 MiB"]);
    folder.settle(&sound).unwrap();
    assert_eq!(folder.text(), "id,a\n7,red\n7,blue\n8,y\n");
}

#[test]
fn a_file_with_an_open_quote_is_not_written() {
    let mut folder = Folder::with("id,a\n1,\"x\n2,y\n");
    let token = folder.update("2", &[("a", ",")]);
    assert_says(&failure(folder.settle(&token)), &["line 2 opens a quote"]);
    assert_eq!(folder.text(), "id,a\n1,\"x\n2,y\n");
}

#[test]
fn more_writes_than_a_batch_holds_are_all_written_and_answered() {
    let mut folder = Folder::with(long_file(20_000));
    let mut tokens: Vec<_> = (1..=10_000).map(|id| folder.delete(&id.to_string())).collect();
    for id in 20_001..=30_000 {
        tokens.push(folder.create(&[("note", &format!("note {id}, which\nruns over two lines"))]));
    }
    assert!(!folder.text().contains("\n1,"), "nothing was written early");
    assert_eq!(folder.settle_all(&tokens)[19_999].id, "30000");
    let rest = &long_file(30_000)[long_file(10_000).len()..];
    assert!(folder.text() == format!("id,note\n{rest}"));
}
