//! Finds the sheets of the folder's workbooks, and names the structures.

use std::cell::RefCell;
use std::collections::BTreeSet;

use esa_adapter_files::{File, Format, Outcome, Source, folder, names};
use esa_sdk::Error;
use esa_sdk::helper::{self, Level};

use crate::fault::{Fault, Parsed, malformed};
use crate::layout::Layout;
use crate::package::{Link, Package};
use crate::serial::Epoch;
use crate::xml;

/// What XlsxWriter, which stores 0 for every formula, gives as its `calcId`.
const UNCALCULATED: u32 = 124_519;

pub struct Sheet {
    pub name: String,
    pub part: String,
}

pub struct Workbook {
    pub part: String,
    pub links: Vec<Link>,
    /// Those with cells, hidden ones included.
    pub sheets: Vec<Sheet>,
    pub epoch: Epoch,
    /// A formula's stored result of 0 only holds its place.
    pub has_placeholders: bool,
}

impl Workbook {
    pub fn read(package: &Package) -> Parsed<Workbook> {
        let main = package.links("")?.into_iter().find(|link| link.kind == "officeDocument");
        let part = main.ok_or_else(|| malformed("it is another kind of zip archive"))?.part;
        if part.ends_with(".bin") {
            return Err(Fault::Refused("is a binary workbook. Save it as .xlsx".into()));
        }
        let links = package.links(&part)?;
        let (mut sheets, mut epoch, mut has_placeholders) = (Vec::new(), Epoch::Of1900, false);
        xml::walk(&package.text(&part)?, |element| match (element.parent, element.name) {
            ("workbook", "workbookPr") if element.is_set("date1904") => epoch = Epoch::Of1904,
            ("workbook", "calcPr") => {
                has_placeholders = element.is_set("fullCalcOnLoad")
                    && element.number("calcId") == Some(UNCALCULATED);
            }
            ("sheets", "sheet") => {
                let link = links.iter().find(|link| element.get("id").as_ref() == Some(&link.id));
                let part = link.filter(|link| link.kind == "worksheet").map(|link| &link.part);
                sheets.extend(element.get("name").zip(part).map(|(name, part)| Sheet {
                    name: xml::unescape_codes(name.into()).into_owned(),
                    part: part.clone(),
                }));
            }
            _ => {}
        })?;
        if sheets.is_empty() {
            return Err(malformed("it has no sheet of cells"));
        }
        Ok(Workbook { part, links, sheets, epoch, has_placeholders })
    }

    pub fn linked(&self, kind: &str) -> Option<&str> {
        self.links.iter().find(|link| link.kind == kind).map(|link| &*link.part)
    }
}

/// Each sheet under its own name, or as `BOOK/SHEET` where several have that name. A workbook that
/// cannot be read keeps no other from being synced.
pub fn structures() -> Outcome<Vec<File>> {
    let (mut files, mut first_trouble) = (Vec::new(), None);
    for (stem, name) in folder::list(Layout::EXTENSIONS)? {
        let file = File::new(name, stem, Layout::UNIT);
        match sheets_of(&file) {
            Ok(sheets) => {
                files.extend(
                    sheets.into_iter().map(|one| File { sheet: Some(one.name), ..file.clone() }),
                );
            }
            Err(trouble) => {
                first_trouble.get_or_insert(trouble.clone());
                match Error::from(trouble) {
                    Error::ConfigurationInvalid(why) => warn_once(why),
                    other => return Err(other.into()),
                }
            }
        }
    }
    if let Some(trouble) = first_trouble.filter(|_| files.is_empty()) {
        return Err(trouble);
    }
    let sheets: Vec<String> =
        files.iter().map(|file| names::field_name(file.sheet.as_deref().unwrap_or(""))).collect();
    let folded: Vec<String> = sheets.iter().map(|sheet| names::fold(sheet)).collect();
    for ((file, sheet), name) in files.iter_mut().zip(sheets).zip(&folded) {
        let is_alone =
            folded.iter().filter(|other| *other == name).count() == 1 && !name.is_empty();
        file.structure = if is_alone { sheet } else { format!("{}/{sheet}", file.structure) };
    }
    files.sort_by(|one, other| one.structure.cmp(&other.structure));
    Ok(files)
}

fn sheets_of(file: &File) -> Outcome<Vec<Sheet>> {
    let source = Source::open(file)?;
    let workbook = Package::open(&source).and_then(|package| Workbook::read(&package));
    Ok(workbook.map_err(|fault| source.explain(fault.word(file)))?.sheets)
}

fn warn_once(message: String) {
    thread_local! {
        static SAID: RefCell<BTreeSet<String>> = RefCell::default();
    }
    if SAID.with_borrow_mut(|said| said.insert(message.clone())) {
        helper::log(Level::Warn, message);
    }
}
