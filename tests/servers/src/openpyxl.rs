//! Workbooks as another program writes and reads them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

/// What every script starts with.
const PRELUDE: &str = "import datetime, openpyxl, sys, xlsxwriter, zipfile\n";

/// A Python that has openpyxl and XlsxWriter.
pub struct Openpyxl(PathBuf);

impl Openpyxl {
    pub(crate) fn find() -> Result<Openpyxl> {
        let shared =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/python/bin/python");
        let works = |python: &Openpyxl| python.run(Path::new("."), "").is_ok();
        [shared, "python3".into()].into_iter().map(Openpyxl).find(works).ok_or_else(|| {
            anyhow::anyhow!(
                "openpyxl is not installed; `python3 -m venv target/tools/python && \
                 target/tools/python/bin/pip install openpyxl XlsxWriter`"
            )
        })
    }

    /// Runs a script in a folder, and gives what it printed. `datetime`, `openpyxl`, `sys`,
    /// `xlsxwriter` and `zipfile` are imported.
    pub fn run(&self, folder: &Path, script: &str) -> Result<String> {
        let mut python = Command::new(&self.0);
        python
            .current_dir(folder)
            .env("PYTHONUTF8", "1")
            .arg("-c")
            .arg(format!("{PRELUDE}{script}"));
        let output = python.output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Makes a workbook of one sheet. `rows` is Python, such as `[["id", "name"], [1, "One"]]`.
    pub fn create(&self, file: &Path, sheet: &str, rows: &str) -> Result<()> {
        let script = format!(
            "book = openpyxl.Workbook()\nbook.active.title = {sheet:?}\n\
             for row in {rows}: book.active.append(row)\nbook.save({file:?})"
        );
        self.run(Path::new("."), &script).map(drop)
    }

    /// Runs a script on `book` and `sheet`, and saves the workbook.
    pub fn edit(&self, file: &Path, sheet: &str, script: &str) -> Result<()> {
        self.inspect(file, sheet, &format!("{script}\nbook.save({file:?})")).map(drop)
    }

    /// Runs a script on `book` and `sheet`, and gives what it printed.
    pub fn inspect(&self, file: &Path, sheet: &str, script: &str) -> Result<String> {
        let open = format!("book = openpyxl.load_workbook({file:?})\nsheet = book[{sheet:?}]\n");
        self.run(Path::new("."), &(open + script))
    }

    /// Each row's values joined by `|`, with nothing for an empty cell.
    pub fn rows(&self, file: &Path, sheet: &str) -> Result<Vec<String>> {
        let script =
            "for row in sheet.values: print('|'.join('' if v is None else str(v) for v in row))";
        Ok(self.inspect(file, sheet, script)?.lines().map(str::to_owned).collect())
    }
}
