//! Cells and rows as the programs that write workbooks spell them.

use super::*;

#[test]
fn each_cell_is_read_exactly() {
    let strings = "<sst><si><r><t>ri</t></r><r><rPr><b/></rPr><t xml:space='preserve'>ch </t></r>\
                   <rPh><t>guide</t></rPh></si><si/><si><t>a_x000D_\r\nb_x005F_x0041_ &lt;&#233;_xD83D__xDE42_</t></si></sst>";
    let number = |style: u32, stored: &str| format!("<c s='{style}'><v>{stored}</v></c>");
    let cases = [
        (number(0, "1.1000000000000001"), "1.1"),
        (number(0, "5.0"), "5"),
        (number(0, "100"), "100"),
        (number(0, "0.30000000000000004"), "0.30000000000000004"),
        (number(0, "7.0000000000000007E-2"), "0.07"),
        (number(0, "1.2345678E7"), "12345678"),
        (number(0, "9007199254740993"), "9007199254740993"),
        (number(0, "12345678901234567.0000000001"), "12345678901234567.0000000001"),
        (number(0, "1230000000000000"), "1.23E+15"),
        (number(1, "45000"), "2023-03-15"),
        (number(1, "45000.5"), "2023-03-15T12:00:00"),
        (number(1, "59"), "1900-02-28"),
        (number(1, "60"), "60"),
        (number(1, "61"), "1900-03-01"),
        (number(1, "-1"), "-1"),
        (number(2, "45000.395833333336"), "2023-03-15T09:30:00"),
        (number(3, "0.39583333333333331"), "09:30:00"),
        (number(4, "1.5625"), "37:30:00"),
        (number(5, "420"), "00420"),
        (number(5, "1234567"), "1234567"),
        (number(5, "4.5"), "4.5"),
        (number(6, "-12.5"), "-12.50"),
        (number(6, "0.125"), "0.125"),
        (number(8, "0.15"), "0.15"),
        ("<c t='d' s='1'><v>2023-03-15T00:00:00.000Z</v></c>".into(), "2023-03-15"),
        ("<c t='b'><v>0</v></c>".into(), "false"),
        ("<c t='s'><v>0</v></c>".into(), "rich "),
        ("<c t='s'><v>1</v></c>".into(), ""),
        ("<c t='s'><v>2</v></c>".into(), "a\r\nb_x0041_ <é🙂"),
        ("<c t='str'><f>A1</f><v>a &amp; b</v></c>".into(), "a & b"),
        ("<c t='inlineStr'><is><t><![CDATA[<b>]]></t></is></c>".into(), "<b>"),
    ];
    for (cell, expected) in cases {
        let sheet = sheet(&["id|value", &format!("1|{cell}")], "");
        let table = Folder::with(&sheet, &[("xl/strings.xml", strings)]).table();
        assert_eq!(table, [format!("1|{expected}")], "{cell}");
    }
}

#[test]
fn number_formats_are_told_apart() {
    use crate::look::Look::{self, *};
    for (code, look) in [
        ("General", Plain),
        ("0.00E+00", Plain),
        ("#,##0.00\\ \"days\";[Red]\\-0", Plain),
        ("_(\"$\"* #,##0.00_)", Plain),
        ("[$CHF-807] 0", Plain),
        ("[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", Date),
        ("MMM", Date),
        ("mm:ss.0", Time),
        ("[mm]:ss", Duration),
        ("\"INV-\"00\\-0", Mask("INV-\0\0-\0".into())),
    ] {
        assert_eq!(Look::of(code), look, "{code}");
    }
}

#[test]
fn prefixes_marks_and_missing_cells_change_nothing() {
    let sheet = "\u{feff}<?xml version='1.0'?>\n<x:worksheet xmlns:x='m'>\n<x:sheetData>\n\
        <x:row r='3'><x:c r='B3' t='str'><x:v> ID </x:v></x:c><x:c r='D3' t='str'><x:v>a</x:v></x:c></x:row>\n\
        <x:row r='4'/><x:row r='9' hidden='1'>\n <x:c r='B9'>\n <x:v>1.0</x:v></x:c></x:row>\
        </x:sheetData><x:rowBreaks/></x:worksheet>";
    let mut folder = Folder::with(sheet, &[]);
    assert_eq!(folder.table(), ["1|"]);
    let tokens = [folder.update("1", &[("a", "x")]), folder.create(&[("a", "y")])];
    folder.settle_all(&tokens);
    assert_eq!(folder.table(), ["1|x", "2|y"]);
    assert_says(folder.part("xl/sheet.xml"), "<x:row r=\\\"10\\\"><x:c r=\\\"B10\\\">");
}

#[test]
fn titles_totals_headings_and_spare_formulas_are_no_records() {
    let rows =
        ["Report", "", "id|team|n", "North", "1|red|5", "2||6", "||=C6*2", "Total||=SUM(C4:C7)"];
    let merges = "<mergeCells><mergeCell ref='A4:C4'/><mergeCell ref='B5:B6'/></mergeCells>";
    let mut folder = Folder::with(&sheet(&rows, merges), &[]);
    assert_eq!(folder.table(), ["1|red|5", "2|red|6"]);
    let tokens = [folder.update("2", &[("team", "blue")]), folder.delete("1")];
    assert_says(folder.settle(&tokens[0]), "row 6 has a merged cell");
    assert_says(folder.settle(&tokens[1]), "row 5 shares a merged cell");
}

#[test]
fn a_result_that_is_not_stored_is_absent_and_no_key() {
    let book = "<workbook><sheets><sheet name='t' r:id='worksheet'/></sheets>\
                <calcPr calcId='124519' fullCalcOnLoad='1'/></workbook>";
    let rows = ["id|a", "1|<c><f>1+1</f><v>0</v></c>", "2|<c><f>1+1</f><v/></c>", "3|0"];
    let mut folder = Folder::with(&sheet(&rows, ""), &[("xl/workbook.xml", book)]);
    assert_eq!(folder.table(), ["1", "2", "3|0"]);
    let listed = Folder::of(&["id|a", "<c><f>ROW()</f></c>|x"]).list().unwrap();
    assert_eq!((listed.records.len(), &listed.rejects[0].id), (0, &None));
    assert_says(&listed.rejects, "row 2 has a formula for its key");
}

#[test]
fn an_error_fails_its_record_only_where_it_is_mapped() {
    let mut folder = Folder::of(&["id|a", "1|<c t='e'><v>#REF!</v></c>"]);
    assert_says(folder.list().unwrap().rejects, "cell B2 holds the error");
    assert_says(folder.xlsx.read(T, "1"), "cell B2 holds the error");
    let listed = testing::list(&mut folder.xlsx, &Query::all(T).wanting(&["id"])).unwrap();
    assert_eq!((listed.records.len(), folder.xlsx.read(T, "1").unwrap().values.len()), (1, 1));
}

#[test]
fn sheets_of_one_name_are_told_apart_and_a_bad_workbook_stops_no_other() {
    let mut folder = Folder::of(&["id"]);
    folder.save("old.xls", b"\xd0\xcf\x11\xe0");
    let mut names = || folder.xlsx.structures("en").unwrap().into_iter().map(|one| one.name);
    assert!(names().eq(["t"]));
    assert_says(testing::with_host(|host| host.log.clone()), "old.xls is encrypted, or");
    folder.save("copy.XLSM", workbook("", &[]));
    assert!(
        folder.xlsx.structures("en").unwrap().iter().map(|one| &one.name).eq(["book/t", "copy/t"])
    );
}

#[test]
fn damage_is_an_error_and_never_a_shorter_sheet() {
    let whole = long_sheet(2_000, &[]);
    for (sheet, words) in [
        (whole[..whole.len() / 2].to_owned(), "cut short"),
        (whole.replace("<row><c><v>1999", "<row r='5'><c><v>1999"), "out of order"),
        (whole.replace("<c><v>1999", "<c t='s'><v>1999"), "text 1999, which is missing"),
        (whole.replace("note 1999", "&bomb;"), "entity"),
        ("<worksheet><sheetData/></worksheet>".into(), "is empty"),
    ] {
        assert_says(Folder::with(&sheet, &[]).list(), words);
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let rows = ["id|a|b", "1|x|=A2&amp;'t'!B2", "2|<c s='1'><v>4</v></c>|=SUM(A:A)"];
    let mut folder = Folder::of(&rows);
    let (table, sound) = (folder.table(), workbook(&sheet(&rows, ""), &[]));
    for _ in 0..100 {
        let mut bytes = sound.clone();
        bytes[rng.usize(..sound.len())] ^= 1 << rng.u8(..8);
        folder.save("book.xlsx", bytes);
        if folder.list().is_ok() {
            assert_eq!(folder.table(), table);
        }
    }
}

#[test]
fn a_record_with_a_sum_is_no_total() {
    let rows = ["id|n", "1|1", "2|2", "3|=AVERAGE(B2:B3)", "4|4", "All|=SUM(B2:B5)"];
    assert_eq!(Folder::of(&rows).table(), ["1|1", "2|2", "3|99", "4|4"]);
    let rows = ["id|n", "Spring|1", "Summer|=SUM(B2:B2)", "Grand total:|=SUM(B2:B3)"];
    assert_eq!(Folder::of(&rows).table(), ["Spring|1", "Summer|99"]);
}

#[test]
fn an_id_that_a_skipped_row_spells_is_not_missing() {
    let rows = ["id|n", "1|1", "2", "X3|=SUM(B2:B3)", "=COUNT(A2:A4)"];
    let merges = "<mergeCells><mergeCell ref='A3:B3'/></mergeCells>";
    let mut folder = Folder::with(&sheet(&rows, merges), &[]);
    assert_eq!(folder.table(), ["1|1"]);
    for id in ["2", "X3"] {
        assert_says(patiently(|| folder.xlsx.read(T, id)), "looks like a total or a heading");
        let token = folder.update(id, &[("n", "5")]);
        assert_says(folder.settle(&token), "looks like a total or a heading");
    }
    assert_eq!(patiently(|| folder.xlsx.read(T, "99")), Err(Error::NotFound));
}

#[test]
fn a_keyless_row_that_builds_on_its_column_is_a_record_only_if_the_others_do() {
    let totals = ["|Total|=ROUND(SUM(C2:C3),2)", "|VAT|=C4*0.2"];
    for records in [["1|5|99", "2|6|99"], ["1|5|=B2*2", "2|6|=B3*2"]] {
        let mut folder = Folder::of(&[&["id|a|b"][..], &records, &totals].concat());
        let before = folder.part("xl/sheet.xml");
        assert_eq!(folder.table(), ["1|5|99", "2|6|99"]);
        assert_eq!(folder.part("xl/sheet.xml"), before);
    }
    let mut folder = Folder::of(&["id|a|balance", "1|5|5", "2|6|=C2+B3", "|7|=C3+B4"]);
    assert_eq!(folder.table(), ["1|5|5", "2|6|99", "3|7|99"]);
}

#[test]
fn decimals_that_a_format_adds_are_no_part_of_a_key() {
    let mut folder = Folder::of(&["id|a", "<c s='6'><v>1</v></c>|<c s='6'><v>1</v></c>"]);
    let tokens = [folder.create(&[]), folder.create(&[("id", "2.50")])];
    folder.settle_all(&tokens);
    assert_eq!(folder.table(), ["1|1.00", "2|", "2.50|"]);
}
