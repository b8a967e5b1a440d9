//! The smallest workbook that holds some rows.

use std::io::{self, Write};

const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const SPREADSHEET: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
const PACKAGE: &str = "http://schemas.openxmlformats.org/package/2006/relationships";

/// One sheet of texts, which must need no escaping.
pub fn of_rows(sheet: &str, rows: impl Iterator<Item = Vec<String>>) -> io::Result<Vec<u8>> {
    let cell = |text: String| format!("<c t=\"inlineStr\"><is><t>{text}</t></is></c>");
    let row = |texts: Vec<String>| {
        format!("<row>{}</row>", String::from_iter(texts.into_iter().map(cell)))
    };
    let rows: String = rows.map(row).collect();
    let link = |kind, target| {
        format!(
            "<Relationships xmlns=\"{PACKAGE}\"><Relationship Id=\"only\" \
             Type=\"{RELATIONSHIPS}/{kind}\" Target=\"{target}\"/></Relationships>"
        )
    };
    let workbook = format!(
        "<workbook xmlns=\"{SPREADSHEET}\" xmlns:r=\"{RELATIONSHIPS}\"><sheets>\
         <sheet name=\"{sheet}\" sheetId=\"1\" r:id=\"only\"/></sheets></workbook>"
    );
    let cells =
        format!("<worksheet xmlns=\"{SPREADSHEET}\"><sheetData>{rows}</sheetData></worksheet>");
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, text) in [
        ("_rels/.rels", link("officeDocument", "workbook.xml")),
        ("_rels/workbook.xml.rels", link("worksheet", "sheet.xml")),
        ("workbook.xml", workbook),
        ("sheet.xml", cells),
    ] {
        let (mut entry, config) = archive.new_file(name).start().map_err(io::Error::other)?;
        let mut writer = config.wrap(&mut entry);
        writer.write_all(text.as_bytes())?;
        let (_, descriptor) = writer.finish().map_err(io::Error::other)?;
        entry.finish(descriptor).map_err(io::Error::other)?;
    }
    archive.finish().map_err(io::Error::other)
}
