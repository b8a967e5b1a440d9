//! A JSON Lines file, and a workbook that XlsxWriter writes and openpyxl reads.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use esa_servers::Openpyxl;

use super::trial::{Person, Remote, WHOLE, pick};
use super::{json, table};

const TYPES: &str = r#"types = { id = "int", balance = "decimal", visits = "int", active = "bool", updated_at = "timestamp" }"#;

const WRITE_WORKBOOK: &str = "
import json
with xlsxwriter.Workbook('data/people.xlsx') as book:
    sheet = book.add_worksheet('people')
    sheet.set_column('G:G', None, book.add_format({'num_format': '0.00'}))
    for number, line in enumerate(open('people.jsonl'), 1):
        person = json.loads(line)
        sheet.write_row(number, 0, person.values())
    sheet.write_row(0, 0, person.keys())
";
const READ_WORKBOOK: &str = "
book = openpyxl.load_workbook('data/people.xlsx', read_only=True)
for row in book['people'].iter_rows(min_row=2, values_only=True):
    print(*row[1:6], f'{row[6]:.2f}', row[7], str(row[8]).lower(), *row[9:], sep='|')
";

fn settings(adapter: &str) -> String {
    let grant = r#"allow.dir = { path = "data", write = true }"#;
    format!("adapter = \"{adapter}\"\n{grant}\n{}", table::mapping(TYPES))
}

fn write_lines(file: &Path, people: &[Person]) -> Result<()> {
    Ok(fs::write(
        file,
        people.iter().map(|person| json::render(person) + "\n").collect::<String>(),
    )?)
}

/// With the path of its file.
struct Lines(PathBuf);

pub fn lines(people: &[Person], folder: &Path) -> Result<Box<dyn Remote>> {
    fs::create_dir(folder.join("data"))?;
    let mut lines = Lines(folder.join("data/people.jsonl"));
    lines.edit(people, &[])?;
    Ok(Box::new(lines))
}

impl Remote for Lines {
    fn settings(&self) -> String {
        settings("jsonl")
    }

    fn columns(&self) -> &'static [usize] {
        WHOLE
    }

    fn edit(&mut self, people: &[Person], _: &[usize]) -> Result<()> {
        write_lines(&self.0, people)
    }

    fn read(&self) -> Result<Vec<Vec<String>>> {
        fs::read_to_string(&self.0)?
            .lines()
            .map(|line| Ok(pick(&json::parse(line)?, WHOLE)))
            .collect()
    }
}

struct Workbook {
    python: Openpyxl,
    folder: PathBuf,
}

pub fn workbook(people: &[Person], folder: &Path) -> Result<Box<dyn Remote>> {
    fs::create_dir(folder.join("data"))?;
    let python = esa_servers::openpyxl().context("openpyxl is not installed")?;
    let mut workbook = Workbook { python, folder: folder.to_owned() };
    workbook.edit(people, &[])?;
    Ok(Box::new(workbook))
}

impl Remote for Workbook {
    fn settings(&self) -> String {
        settings("xlsx")
    }

    fn columns(&self) -> &'static [usize] {
        WHOLE
    }

    fn edit(&mut self, people: &[Person], _: &[usize]) -> Result<()> {
        write_lines(&self.folder.join("people.jsonl"), people)?;
        self.python.run(&self.folder, WRITE_WORKBOOK).map(drop)
    }

    fn read(&self) -> Result<Vec<Vec<String>>> {
        let printed = self.python.run(&self.folder, READ_WORKBOOK)?;
        Ok(printed.lines().map(|row| row.split('|').map(str::to_owned).collect()).collect())
    }
}
