//! How a field's value is spelled in its line.

use esa_sdk::Value;

use crate::vcard::{Line, cut, escape, unescape};

const OMITTED_YEAR: &str = "X-APPLE-OMIT-YEAR";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Text,
    /// The part at this index, of a value that has at least so many.
    Part(usize, usize),
    /// Text, or a `tel:` URI.
    Phone,
    /// `1990-04-15`, or `--04-15` without a year. Other spellings are read as they are.
    Date,
    /// A JSON array of texts.
    List,
}

/// Whether the text has a digit for each `9` of the pattern, and its other signs.
fn looks_like(text: &str, pattern: &str) -> bool {
    let fits =
        |(sign, wanted): (u8, u8)| sign == wanted || (wanted == b'9' && sign.is_ascii_digit());
    text.len() == pattern.len() && text.bytes().zip(pattern.bytes()).all(fits)
}

fn ensure_plain(line: &Line) -> Result<(), String> {
    match ["ENCODING", "TYPE"].iter().any(|name| line.has(name, "QUOTED-PRINTABLE")) {
        true => {
            Err("it is in the quoted-printable of vCard 2.1; save the card as 3.0 or 4.0".into())
        }
        false => Ok(()),
    }
}

impl Form {
    pub fn read(self, line: &Line) -> Result<Value, String> {
        ensure_plain(line)?;
        let value = line.value();
        let text = match self {
            Form::Part(index, _) => unescape(cut(value, ';').nth(index).unwrap_or_default()),
            Form::Phone => unescape(value.strip_prefix("tel:").unwrap_or(value)),
            Form::Date => {
                let omitted =
                    line.parameter(OMITTED_YEAR).find_map(|year| value.strip_prefix(year));
                let mut date = omitted.map_or_else(
                    || unescape(value),
                    |rest| format!("--{}", rest.trim_start_matches('-')),
                );
                if looks_like(&date, "99999999") {
                    date.insert(6, '-');
                    date.insert(4, '-');
                } else if looks_like(&date, "--9999") {
                    date.insert(4, '-');
                }
                date
            }
            Form::List if !value.is_empty() => {
                return Ok(Value::Json(
                    serde_json::Value::from_iter(cut(value, ',').map(unescape)).to_string(),
                ));
            }
            Form::Text | Form::List => unescape(value),
        };
        Ok((!text.is_empty()).then_some(text).into())
    }

    /// The line keeps its group, its other parts, and the parameters that still hold.
    pub fn write(self, line: &mut Line, value: &Value, is_version_4: bool) -> Result<(), String> {
        ensure_plain(line)?;
        let text = value.as_text().unwrap_or_default();
        let spelled = match self {
            Form::Part(index, count) => {
                let (mut parts, part): (Vec<_>, _) =
                    (cut(line.value(), ';').collect(), escape(text)?);
                parts.resize(parts.len().max(count), "");
                parts[index] = &part;
                parts.join(";")
            }
            _ if text.is_empty() => String::new(),
            Form::Text => escape(text)?,
            Form::Phone => {
                let fits_uri = |it: u8| it.is_ascii_alphanumeric() || b"+-.();=".contains(&it);
                if line.has("VALUE", "uri") && text.bytes().all(fits_uri) {
                    format!("tel:{text}")
                } else {
                    line.remove_parameter("VALUE");
                    escape(text)?
                }
            }
            Form::Date if looks_like(text, "9999-99-99") || looks_like(text, "--99-99") => {
                ["VALUE", OMITTED_YEAR].into_iter().for_each(|name| line.remove_parameter(name));
                let (year, rest) = text.split_at(text.len() - 5);
                let year = year.strip_suffix('-').filter(|year| *year != "-").unwrap_or(year);
                if is_version_4 { format!("{year}{}", rest.replace('-', "")) } else { text.into() }
            }
            Form::Date => return Err("it takes a date as 1990-04-15, or as --04-15".to_owned()),
            Form::List => {
                let all: Vec<String> = serde_json::from_str(text)
                    .map_err(|_| "it takes a JSON array of texts, as in [\"a\", \"b\"]")?;
                all.iter().map(|it| escape(it)).collect::<Result<Vec<_>, _>>()?.join(",")
            }
        };
        line.set_value(spelled);
        Ok(())
    }
}
