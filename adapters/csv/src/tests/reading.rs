//! Files as people save them, and files that cannot be read.

use esa_sdk::Scope;

use esa_adapter_files::MAX_ROW;

use super::*;

#[test]
fn every_saved_form_gives_the_clean_files_records() {
    let clean = "id,name,city\n1,Inés,\"Oslo, NO\"\n2,,Bern\n";
    let texts = [
        clean,
        "id;name;city\n1;Inés;Oslo, NO\n2;;Bern\n",
        "id\tname\tcity\n1\tInés\tOslo, NO\n2\t\tBern\n",
        "id|name|city\n1|Inés|Oslo, NO\n2||Bern\n",
        "sep=:\nid:name:city\n1:Inés:Oslo, NO\n2::Bern\n",
        "sep=;;\nid;name;city\n1;Inés;Oslo, NO\n2;;Bern\n",
        "\u{feff}id,name,city\r\n1,Inés,\"Oslo, NO\"\r\n2,,Bern",
        "id,name,city\r1,Inés,\"Oslo, NO\"\r2,,Bern\r",
        "id,name,city\n1,Inés,\"Oslo, NO\"\r\n2,,Bern\r",
        "\n\nid,name,city\n\n1,Inés,\"Oslo, NO\"\n   \n,,\n2,,Bern\n,,,,\n\"\",\"\"\n\n",
        "Our people,,\n,,\nid,name,city\n1,Inés,\"Oslo, NO\"\n2,,Bern\n",
        "People, by id, in 2027, all\n# Source: \"HR\nid;name;city\n1;Inés;Oslo, NO\n2;;Bern\n",
        "ID,4711\nid,name,city\n1,Inés,\"Oslo, NO\"\n2,,Bern\n",
        "Who,,Where\nid,name,city\n1,Inés,\"Oslo, NO\"\n2,,Bern\n",
        " id ,name , city\n1,Inés,\"Oslo, NO\"\n2,,Bern\n",
        "id, name, city\n1, Inés, \"Oslo, NO\"\n2, ,   Bern\n",
        "\"id\",\"name\",\"city\"\n\"1\",\"Inés\" ,\"Oslo, NO\"\n\"2\",\"\",\"Bern\"\n",
        "id,name,city,,\n1,Inés,\"Oslo, NO\",,\n2,,Bern\n",
    ];
    let marked = format!("\u{feff}{clean}");
    let wide = [utf_16(&marked, u16::to_le_bytes), utf_16(&marked, u16::to_be_bytes)];
    for content in texts.map(Vec::from).into_iter().chain(wide) {
        let shown = String::from_utf8_lossy(&content);
        let mut folder = Folder::with(&content);
        assert_eq!(folder.query().unwrap().fields, ["id", "name", "city"], "{shown}");
        let listed = folder.list();
        assert_eq!(table(&listed), [["1", "Inés", "Oslo, NO"], ["2", "∅", "Bern"]], "{shown}");
        assert_eq!((listed.rejects, listed.end.scope), (vec![], Scope::Complete), "{shown}");
        assert_eq!(folder.bytes(), content);
    }
}

#[test]
fn a_cell_gives_exactly_its_value() {
    let cases = [
        (r#""say ""hi"" now""#, r#"say "hi" now"#),
        (r#""{""at"": [1.0, 2]}""#, r#"{"at": [1.0, 2]}"#),
        ("\"two \r\n\"\"lines\"\"\n\"", "two \r\n\"lines\"\n"),
        ("5\" pipe", "5\" pipe"),
        (" padded ", " padded "),
        ("00420", "00420"),
        ("NULL", "NULL"),
        ("\"\"", "∅"),
        ("=1+1", "=1+1"),
        ("'=1+1", "=1+1"),
        ("''=1+1", "'=1+1"),
        ("'tis", "'tis"),
        ("'-5", "'-5"),
    ];
    for (cell, value) in cases {
        let listed = Folder::with(format!("id,note\n1,{cell}\n2,end")).list();
        assert_eq!(table(&listed), [["1", value], ["2", "end"]]);
    }
}

#[test]
fn only_the_fields_asked_for_are_listed() {
    let mut folder = Folder::with("id,a,b\n1,x,y\n");
    let listed = testing::list(&mut folder.csv, &Query::all(T).wanting(&["b"])).unwrap();
    assert_eq!((ids(&listed), table(&listed)), (vec!["1"], vec![vec!["y"]]));
    let gone = testing::list(&mut folder.csv, &Query::all(T).wanting(&["c"]));
    assert!(matches!(gone, Err(Error::ConfigurationInvalid(text)) if text.contains("\"c\"")));
}

#[test]
fn a_bad_row_is_rejected_by_its_line_and_swallows_no_other() {
    let cases = [
        ("2;red;blue", "line 4 has 3 cells where the header has 2"),
        ("2", "line 4 has 1 cell where the header has 2"),
        ("2;\"red", "line 4 opens a quote that is never closed"),
        ("2;\"red\" wine", "line 4 has text behind a closing quote"),
    ];
    for (row, message) in cases {
        for last in ["4;d", "4;\"d\""] {
            let listed =
                Folder::with(format!("id;label\n1;\"a\r\nb\"\n{row}\n3;c\n{last}\n")).list();
            assert_eq!(table(&listed), [["1", "a\r\nb"], ["3", "c"], ["4", "d"]]);
            let [reject] = &listed.rejects[..] else { panic!("{:?}", listed.rejects) };
            assert_says(&reject.problem.message, &["t.csv", message]);
            assert_eq!((&reject.id, &listed.end.checkpoint), (&None, &None));
        }
    }
}

#[test]
fn what_the_host_would_refuse_costs_no_other_record() {
    let long = "é".repeat(20_000);
    let mut folder = Folder::with(format!("id,\x1bb,{}\n{long},x,y\n2,x,y\n", &long[..2_000]));
    assert_eq!(folder.query().unwrap().fields, ["id", "b", &long[..1_024]]);
    let listed = folder.list();
    assert_eq!(ids(&listed), ["2"]);
    assert_says(&listed.rejects[0].problem.message, &["line 2 has a key of more than 32 KiB"]);
    assert_says(&failure(folder.csv.choose_id(T, &values(&[("id", &long)]))), &["32 KiB"]);
}

#[test]
fn a_flood_of_bad_rows_is_counted() {
    let listed = Folder::with(format!("id,a\n{}", "1,2,3\n".repeat(1_500))).list();
    assert_eq!(listed.rejects.len(), 1_001);
    assert_says(&listed.rejects[1_000].problem.message, &["500 more"]);
}

#[test]
fn a_file_that_cannot_be_read_names_the_cause_and_the_setting() {
    let late = [long_file(20_000).as_bytes(), b"0,caf\xe9\n"].concat();
    let wide = format!("id{}\n", ",".repeat(20_000));
    let endless = format!("id,note\n1,\"{}", "a,b\n".repeat(MAX_ROW / 4 + 9));
    let cases: [(&[u8], &[&str]); 11] = [
        (b"id,name\r\n1,a\r\n2,caf\xe9\r\n", &["t.csv line 3", "UTF-8", "params.encoding"]),
        (&late, &["line 40002", "params.files.t.encoding"]),
        (&utf_16("id,name\n1,a\n", u16::to_le_bytes), &["NUL", "params.encoding"]),
        (b"id,note,note\n", &["line 1", "column 2 \"note\"", "column 3 \"note\""]),
        (b"id,Code,code \n", &["\"Code\"", "\"code\""]),
        (b"List\n\nemail;name\na;b\n", &["no column \"id\"", "\"email\", \"name\"", "params.key"]),
        (b"country,language\nfr,fr\nid,id\nde,de\n", &["\"country\", \"language\""]),
        (b"", &["t.csv is empty"]),
        (b"\xef\xbb\xbf\r\n", &["t.csv is empty"]),
        (wide.as_bytes(), &["20001 columns", "16384"]),
        (endless.as_bytes(), &["line 2", "8 MiB", "quote"]),
    ];
    for (content, parts) in cases {
        assert_says(&Folder::with(content).refusal(), parts);
    }
}

#[test]
fn parameters_settle_what_a_file_does_not_tell() {
    let listed = Folder::with(b"id,name\n1,caf\xe9\n").set("encoding", "latin1").list();
    assert_eq!(table(&listed), [["1", "café"]]);
    let listed = Folder::with("\u{feff}id,name\n1,café\n").set("encoding", "latin1").list();
    assert_eq!(table(&listed), [["1", "café"]]);
    let listed = Folder::with("id name\n1 \"a b\"\n").set("delimiter", " ").list();
    assert_eq!(table(&listed), [["1", "a b"]]);

    let mut folder = Folder::with("Saved,today\nid,name\n1,a\n");
    assert_says(&folder.refusal(), &["line 1", "params.header_line"]);
    let mut folder = folder.files(r#"{"t": {"header_line": 2, "key": "NAME"}}"#);
    assert_eq!(ids(&folder.list()), ["a"]);
    assert_eq!(folder.csv.structures("en").unwrap()[0].origin, r#"key ["name"]"#);
    assert_says(&folder.files(r#"{"t": {"header_line": 9}}"#).refusal(), &["no header on line 9"]);
}

#[test]
fn a_wrong_parameter_is_named() {
    let cases = [
        (r#"{"t": {"keys": "a"}}"#, "unknown field `keys`"),
        (r#"{"t": {"key": 5}}"#, "list of names"),
        (r#"{"t": {"key": []}}"#, "params.files.t.key is empty"),
        (r#"{"t": {"key": ["a", "A"]}}"#, "twice"),
        (r#"{"t": {"delimiter": ";;"}}"#, "params.files.t.delimiter"),
        (r#"{"t": {"encoding": "klingon"}}"#, "params.files.t.encoding"),
        (r#"{"t": {"header_line": 0}}"#, "lines count from 1"),
    ];
    for (files, message) in cases {
        assert_says(&Folder::with("id\n").files(files).refusal(), &[message]);
    }
}

#[test]
fn each_csv_file_is_a_structure_whatever_the_others_hold() {
    let mut folder = Folder::with("id\n1\n");
    for name in
        ["Big.CSV", "tabs.tsv", "twin.csv", "twin.tsv", "a.txt", "._t.csv", "~$t.csv", "\x1b.csv"]
    {
        fs::write(folder.path.path().join(name), b"\xff\0").unwrap();
    }
    fs::create_dir(folder.path.path().join("folder.csv")).unwrap();
    let structures = folder.csv.structures("en").unwrap();
    let names: Vec<_> = structures.iter().map(|structure| &structure.name).collect();
    assert_eq!(names, ["Big", "t", "tabs", "twin"]);
    assert_eq!(ids(&folder.list()), ["1"]);
    assert_says(&format!("{:?}", folder.csv.fields("twin", "en")), &["twin.csv and twin.tsv"]);
}

#[test]
fn records_are_read_by_id_in_the_order_asked() {
    let mut folder = Folder::with(long_file(40_000) + "7,again\n");
    let asked = ["39999", "none", "3", "7", "3"].map(String::from);
    let answers = patiently(|| folder.csv.read_many(T, &asked)).unwrap();
    let first = answers[0].as_ref().unwrap();
    assert_eq!(cells(first), ["39999", "note 39999, which\nruns over two lines"]);
    assert_eq!(answers[1], Err(Error::NotFound));
    assert_eq!((&answers[2].as_ref().unwrap().id, &answers[2]), (&asked[2], &answers[4]));
    assert_says(&failure(answers[3].clone()), &["line 14", "line 80002"]);
}

#[test]
fn a_read_of_large_records_stops_early() {
    let rows = (1..=6).map(|id| format!("{id},{}\n", "x".repeat(7 << 20)));
    let mut folder = Folder::with(format!("id,text\n{}", rows.collect::<String>()));
    let asked = ["6", "5", "4", "3", "2", "1"].map(String::from);
    let answers = patiently(|| folder.csv.read_many(T, &asked));
    let ids: Vec<_> = answers.unwrap().into_iter().map(|answer| answer.unwrap().id).collect();
    assert_eq!(ids, ["6", "5", "4"]);
}

#[test]
fn a_record_that_may_be_a_bad_row_is_not_called_missing() {
    let mut folder = Folder::with("id;label\n1;red;blue\n");
    assert_says(&failure(folder.csv.read(T, "1")), &["line 2 seems to have the key"]);
    assert_says(&failure(folder.csv.read(T, "2")), &["unless it is line 2"]);
}
