//! What a number format makes of a number: the text that it is read as, and the way back.

use std::borrow::Cow;

use jiff::civil::{DateTime, Time};

use crate::serial::{self, Epoch};

/// The digits that a spreadsheet keeps of what is typed.
const PRECISION: usize = 15;

/// Stands for a digit in a mask.
const DIGIT: char = '\0';

#[derive(Clone, Debug, PartialEq)]
pub enum Look {
    /// Currencies, percentages and the like change nothing of the value.
    Plain,
    /// What is typed into the cell stays text.
    Text,
    /// `0.00`: at least so many decimals.
    Decimals(usize),
    /// `00000` or `000-00-0000`: a code.
    Mask(String),
    Date,
    Timestamp,
    Time,
    /// `[h]:mm`.
    Duration,
}

impl Look {
    /// The formats that a workbook need not define, those of East Asian and Thai editions included.
    pub fn builtin(id: u32) -> Look {
        match id {
            2 => Look::Decimals(2),
            14..=17 | 27..=31 | 34..=36 | 50..=58 | 71..=74 | 81 => Look::Date,
            18..=21 | 32 | 33 | 45 | 47 | 75 | 76 | 78 | 80 => Look::Time,
            22 | 77 => Look::Timestamp,
            46 | 79 => Look::Duration,
            49 => Look::Text,
            _ => Look::Plain,
        }
    }

    pub fn of(code: &str) -> Look {
        // The signs with a meaning, and what is shown, both of the section for positive numbers.
        let (mut signs, mut shown, mut chars) = (String::new(), String::new(), code.chars());
        while let Some(c) = chars.next() {
            match c {
                ';' => break,
                '"' => shown.extend(chars.by_ref().take_while(|&c| c != '"')),
                '\\' => shown.extend(chars.next()),
                '_' | '*' => drop(chars.next()),
                '[' => {
                    let word: String = chars.by_ref().take_while(|&c| c != ']').collect();
                    if !word.is_empty() && word.chars().all(|c| "hmsHMS".contains(c)) {
                        return Look::Duration;
                    }
                }
                '-' | ' ' | '(' | ')' | '+' => shown.push(c),
                _ => {
                    signs.push(c.to_ascii_lowercase());
                    shown.push(if c == '0' { DIGIT } else { c });
                }
            }
        }
        let is_zeros = |text: &str| text.bytes().all(|sign| sign == b'0');
        let has_clock = signs.contains(['h', 's']);
        match signs.strip_prefix("0.") {
            _ if signs == "standard" => Look::Plain,
            _ if signs.contains(['y', 'd']) && has_clock => Look::Timestamp,
            _ if has_clock => Look::Time,
            _ if signs.contains(['y', 'd', 'm']) => Look::Date,
            _ if signs == "@" => Look::Text,
            _ if signs.len() > 1 && is_zeros(&signs) => Look::Mask(shown),
            Some(zeros) if is_zeros(zeros) && shown.len() == signs.len() => {
                Look::Decimals(zeros.len())
            }
            _ => Look::Plain,
        }
    }

    /// The format in which a text that spells a number, a date or a time would be typed.
    pub fn code_for(text: &str) -> Option<String> {
        Some(match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, _] => "yyyy\\-mm\\-dd".into(),
            [_, _, _, _, b'-', _, _, b'-', _, _, b'T', ..] => "yyyy\\-mm\\-dd\\ hh:mm:ss".into(),
            [_, _, b':', _, _, b':', ..] => "hh:mm:ss".into(),
            _ => match plain(text)? {
                (_, fraction) if fraction.ends_with('0') && fraction.len() <= PRECISION => {
                    format!("0.{}", "0".repeat(fraction.len()))
                }
                // The general format would show these in scientific notation.
                (whole, "") if whole.len() >= 12 => "0".into(),
                _ => "General".into(),
            },
        })
    }

    /// The text for a stored number. It never rounds: what the format would hide is shown.
    pub fn read<'a>(&self, stored: &'a str, epoch: Epoch) -> Option<Cow<'a, str>> {
        let value = || stored.parse::<f64>().ok();
        let moment = || epoch.moment(value()?);
        let shown = match self {
            Look::Plain | Look::Text => None,
            Look::Decimals(count) => plain(&number(stored)?).map(|(whole, fraction)| {
                let sign = if stored.starts_with('-') { "-" } else { "" };
                format!("{sign}{whole}.{fraction:0<count$}")
            }),
            Look::Mask(mask) => masked(mask, &number(stored)?),
            Look::Date => moment().map(|moment| match moment.time() == Time::midnight() {
                true => moment.date().to_string(),
                false => moment.to_string(),
            }),
            Look::Time if value()? < 1.0 => serial::clock(value()?),
            Look::Timestamp | Look::Time => moment().map(|moment| moment.to_string()),
            Look::Duration => serial::clock(value()?),
        };
        shown.map(Cow::Owned).or_else(|| number(stored))
    }

    /// The number that a text means under this format, if a spreadsheet would keep all of it.
    pub fn parse(&self, text: &str, epoch: Epoch) -> Option<String> {
        let serial = match self {
            Look::Text => return None,
            Look::Plain | Look::Decimals(_) => return kept(text),
            Look::Mask(mask) => {
                let padding = std::iter::repeat(DIGIT);
                let pairs = text.chars().rev().zip(mask.chars().rev().chain(padding));
                let digits: String = pairs.filter(|pair| pair.1 == DIGIT).map(|p| p.0).collect();
                let digits: String = digits.chars().rev().collect();
                return kept(&digits.parse::<u64>().ok()?.to_string());
            }
            Look::Date | Look::Timestamp => {
                let moment: DateTime = text.parse().ok()?;
                let is_exact =
                    [moment.to_string(), moment.date().to_string()].contains(&text.into());
                epoch
                    .serial(moment)
                    .filter(|_| is_exact && moment.subsec_nanosecond() % 1_000_000 == 0)?
            }
            Look::Time | Look::Duration => serial::parse_clock(text)?,
        };
        Some(serial.to_string())
    }

    /// The number to store so that it is read as this very text.
    pub fn store(&self, text: &str, epoch: Epoch) -> Option<String> {
        self.parse(text, epoch).filter(|stored| self.read(stored, epoch).as_deref() == Some(text))
    }
}

/// The digits before and behind the point, if that is all there is besides a sign.
fn plain(text: &str) -> Option<(&str, &str)> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_plain = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
        && (whole.len() == 1 || whole.starts_with(|c| c != '0'))
        && !digits.ends_with('.');
    is_plain.then_some((whole, fraction))
}

fn significant_digits(text: &str) -> usize {
    text.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}

/// A stored number in its shortest spelling. Spreadsheets write 1.1 as `1.1000000000000001` and 5
/// as `5.0`. Digits beyond a float's come from programs that mean them.
fn number(stored: &str) -> Option<Cow<'_, str>> {
    match plain(stored) {
        Some((_, "")) if stored.len() <= PRECISION => return Some(stored.into()),
        Some((_, "")) if significant_digits(stored) > 6 => return Some(stored.into()),
        Some((whole, _))
            if whole.len() <= PRECISION && !(16..=17).contains(&significant_digits(stored))
                || significant_digits(stored) > 17 =>
        {
            let short = stored.trim_end_matches('0').strip_suffix('.');
            let has_point = stored.contains('.');
            let trimmed = if has_point { stored.trim_end_matches('0') } else { stored };
            return Some(short.unwrap_or(trimmed).into());
        }
        _ => {}
    }
    let value = stored.parse::<f64>().ok().filter(|value| value.is_finite())?;
    let digits = value.to_string();
    // What is left of a long code that went through a CSV file is shown for what it is.
    let is_rounded = value.abs() >= 1e15 && significant_digits(&digits) <= 6;
    Some(if is_rounded { format!("{value:E}").replace('E', "E+") } else { digits }.into())
}

/// A number's text as it is stored, unless saving the workbook would change its value.
fn kept(text: &str) -> Option<String> {
    let (whole, _) = plain(text)?;
    let short = number(text)?;
    let is_exact = |value: f64| value.to_string() == short;
    let is_same =
        text.starts_with(&*short) && text[short.len()..].trim_matches(['0', '.']).is_empty();
    (whole.len() <= PRECISION && is_same && short != "-0" && text.parse().is_ok_and(is_exact))
        .then(|| short.into_owned())
}

/// Digits beyond the mask's go before its first.
fn masked(mask: &str, digits: &str) -> Option<String> {
    let places = mask.matches(DIGIT).count();
    let padded = Some(format!("{digits:0>places$}")).filter(|_| digits.parse::<u64>().is_ok())?;
    let (mut extra, rest) = padded.split_at(padded.len() - places);
    let (mut rest, mut out) = (rest.chars(), String::new());
    for c in mask.chars() {
        if c == DIGIT {
            out.push_str(std::mem::take(&mut extra));
        }
        out.extend(if c == DIGIT { rest.next() } else { Some(c) });
    }
    Some(out)
}
