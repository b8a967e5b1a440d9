//! Tests of the adapter as the host calls it, on workbooks that are spelled out. Those that other
//! programs write are in the end-to-end tests.

mod formulas;
mod reading;
mod writing;

use std::fs;
use std::io::{Cursor, Read, Write};

use esa_sdk::testing::{self, Listed};
use esa_sdk::{Adapter, Error, NewRecord, Query, Record, Result, Revision, Session, Values};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::Xlsx;

/// The sheet that most tests use.
const T: &str = "t";

/// The number formats of the styles from 1 on.
const FORMATS: [&str; 8] =
    ["yyyy-mm-dd", "d/m/yy h:mm", "h:mm AM/PM", "[h]:mm", "00000", "0.00", "@", "0%"];

fn links(targets: &[(&str, &str)]) -> String {
    let link = |(kind, target): &(&str, &str)| {
        format!("<Relationship Id='{kind}' Type='relationships/{kind}' Target='{target}'/>")
    };
    format!("<Relationships>{}</Relationships>", targets.iter().map(link).collect::<String>())
}

/// A workbook of the sheet `t`. `parts` are added, or replace the usual ones.
fn workbook(sheet: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let format = |(at, code)| format!("<numFmt numFmtId='{}' formatCode='{code}'/>", 164 + at);
    let formats: String = FORMATS.iter().enumerate().map(format).collect();
    let styles: String =
        (0..FORMATS.len()).map(|at| format!("<xf numFmtId='{}'/>", 164 + at)).collect();
    let styles = format!(
        "<styleSheet><numFmts>{formats}</numFmts><cellXfs><xf numFmtId='0'/>{styles}</cellXfs></styleSheet>"
    );
    let root = links(&[("officeDocument", "xl/workbook.xml")]);
    let below = links(&[
        ("worksheet", "/xl/Sheet.xml"),
        ("styles", "styles.xml"),
        ("sharedStrings", "strings.xml"),
        ("calcChain", "calcChain.xml"),
    ]);
    let usual = [
        ("_rels/.rels", &*root),
        (
            "xl/workbook.xml",
            "<workbook><sheets><sheet name='t' r:id='worksheet'/></sheets></workbook>",
        ),
        ("xl/_rels/workbook.xml.rels", &below),
        ("xl/styles.xml", &styles),
        ("xl/sheet.xml", sheet),
    ];
    let mut out = ZipWriter::new(Cursor::new(Vec::new()));
    let kept = usual.iter().filter(|usual| parts.iter().all(|part| part.0 != usual.0));
    for (name, text) in kept.chain(parts) {
        out.start_file(name, SimpleFileOptions::default()).unwrap();
        out.write_all(text.as_bytes()).unwrap();
    }
    out.finish().unwrap().into_inner()
}

/// A sheet's XML. Cells are split at `|`, and are XML if they start with `<`.
fn sheet(rows: &[&str], tail: &str) -> String {
    let cell = |text: &str| match text.strip_prefix('=') {
        _ if text.starts_with('<') => text.to_owned(),
        _ if text.is_empty() => "<c/>".to_owned(),
        _ if text.parse::<f64>().is_ok() => format!("<c><v>{text}</v></c>"),
        Some(formula) => format!("<c><f>{formula}</f><v>99</v></c>"),
        None => format!("<c t='inlineStr'><is><t>{text}</t></is></c>"),
    };
    let row = |row: &&str| format!("<row>{}</row>", row.split('|').map(cell).collect::<String>());
    let rows: String = rows.iter().map(row).collect();
    format!("<worksheet><sheetData>{rows}</sheetData>{tail}</worksheet>")
}

/// A sheet of many pieces, with the IDs 1 to `count`, and then these rows.
fn long_sheet(count: usize, more: &[&str]) -> String {
    let rows: Vec<String> = (1..=count).map(|id| format!("{id}|note {id}")).collect();
    let rows = ["id|note"].into_iter().chain(rows.iter().map(String::as_str));
    sheet(&rows.chain(more.iter().copied()).collect::<Vec<_>>(), "")
}

struct Folder {
    path: TempDir,
    xlsx: Xlsx,
}

impl Folder {
    fn with(sheet: &str, parts: &[(&str, &str)]) -> Folder {
        let path = TempDir::new().unwrap();
        testing::with_host(|host| *host = Default::default());
        testing::set_folder(path.path());
        let folder = Folder { path, xlsx: testing::start().unwrap() };
        folder.save("book.xlsx", workbook(sheet, parts));
        folder
    }

    fn of(rows: &[&str]) -> Folder {
        Folder::with(&sheet(rows, ""), &[])
    }

    fn save(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path.path().join(name), bytes).unwrap();
    }

    fn part(&self, name: &str) -> Option<String> {
        let file = fs::File::open(self.path.path().join("book.xlsx")).unwrap();
        let mut text = String::new();
        ZipArchive::new(file).unwrap().by_name(name).ok()?.read_to_string(&mut text).unwrap();
        Some(text)
    }

    /// Each formula behind its cell's name, and with `!` if it has no result.
    fn formulas(&self) -> Vec<String> {
        let text = self.part("xl/sheet.xml").unwrap();
        let mut parser = crate::grid::Parser::default();
        let rows = text.split_once("<sheetData>").unwrap().1.split_once("</sheetData>").unwrap().0;
        let grid = parser.parse(rows).unwrap();
        let cells =
            grid.rows().flat_map(|(row, cells)| cells.iter().map(|cell| (row.number, cell)));
        let spell = |(row, cell): (u32, &crate::grid::Cell)| {
            let (name, mark) =
                (crate::area::cell_name(cell.column, row), cell.value.as_ref().map_or("!", |_| ""));
            Some(format!("{name}={}{mark}", cell.formula.as_ref()?.text))
        };
        cells.filter_map(spell).collect()
    }

    fn next_cycle(&mut self, dry_run: bool) {
        self.xlsx.end_sync().unwrap();
        self.xlsx.start_sync(&Session { system: "test".into(), dry_run }).unwrap();
    }

    fn list(&mut self) -> Result<Listed> {
        let fields = self.xlsx.fields(T, "en")?.into_iter().map(|field| field.name).collect();
        testing::list(&mut self.xlsx, &Query { fields, ..Query::all(T) })
    }

    /// Each record's values joined by `|`. Absent ones are left out.
    #[track_caller]
    fn table(&mut self) -> Vec<String> {
        let listed = self.list().unwrap();
        assert_eq!(listed.rejects, []);
        let line = |record: &Record| {
            let values = record.values.iter().map(|(_, value)| value.as_text().unwrap_or(""));
            values.collect::<Vec<_>>().join("|")
        };
        listed.records.iter().map(line).collect()
    }

    fn create(&mut self, cells: &[(&str, &str)]) -> String {
        let values: Values = cells.iter().copied().collect();
        let id = patiently(|| self.xlsx.choose_id(T, &values)).unwrap();
        token(self.xlsx.create(T, NewRecord { id, values, ..NewRecord::default() }))
    }

    fn update(&mut self, id: &str, cells: &[(&str, &str)]) -> String {
        token(self.xlsx.update(T, id, &Revision::UNKNOWN, cells.iter().copied().collect()))
    }

    fn delete(&mut self, id: &str) -> String {
        token(self.xlsx.delete(T, id, &Revision::UNKNOWN))
    }

    fn settle(&mut self, token: &str) -> Result<Record> {
        patiently(|| self.xlsx.check_delayed(T, token))
    }

    #[track_caller]
    fn settle_all(&mut self, tokens: &[String]) -> Vec<Record> {
        tokens.iter().map(|token| self.settle(token).unwrap()).collect()
    }
}

/// Repeats a call as the host does, but without a bound.
fn patiently<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(Error::TryAgain(_) | Error::Delayed(_)) => {}
            answer => return answer,
        }
    }
}

fn token<T: std::fmt::Debug>(answer: Result<T>) -> String {
    match answer {
        Err(Error::Delayed(delay)) => delay.token,
        other => panic!("not delayed: {other:?}"),
    }
}

#[track_caller]
fn assert_says(answer: impl std::fmt::Debug, words: &str) {
    let said = format!("{answer:?}");
    assert!(said.contains(words), "{words:?} is not in {said}");
}
