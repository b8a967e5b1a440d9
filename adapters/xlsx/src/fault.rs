//! What goes wrong inside a workbook, before it is worded with the file's name.

use esa_adapter_files::{File, Trouble};

pub type Parsed<T> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    /// The file is not what the standard describes.
    Malformed(String),
    /// The rest of a sentence that starts with the file's name.
    Refused(String),
    Worded(Trouble),
}

impl Fault {
    pub fn word(self, file: &File) -> Trouble {
        match self {
            Fault::Malformed(cause) => file.invalid(format!(
                "is damaged, or is no workbook: {cause}. Open it in a spreadsheet, and save it as \
                 .xlsx"
            )),
            Fault::Refused(complaint) => file.invalid(complaint),
            Fault::Worded(trouble) => trouble,
        }
    }
}

pub fn malformed(cause: impl ToString) -> Fault {
    Fault::Malformed(cause.to_string())
}

impl From<Trouble> for Fault {
    fn from(trouble: Trouble) -> Fault {
        Fault::Worded(trouble)
    }
}

macro_rules! malformed_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Fault {
            fn from(error: $source) -> Fault {
                malformed(error)
            }
        }
    )*};
}

malformed_from!(
    quick_xml::Error,
    quick_xml::events::attributes::AttrError,
    std::io::Error,
    zip::result::ZipError
);
