//! Numbers as people write them: either decimal mark, grouped digits, exponents.

use std::borrow::Cow;

use super::Why;
use super::spelling::{Mark, Spelling, Verdict};

const NOT_A_NUMBER: Why = Cow::Borrowed("is not a number");
const AMBIGUOUS: Why = Cow::Borrowed(
    "is ambiguous, as its separator could mark thousands or decimals; \
     set `formats.decimal` to \",\" or \".\"",
);
/// Spreadsheets show numbers of this many digits as `1.23E+11`, and save them so.
const SCIENTIFIC_DIGITS: usize = 12;
const MAX_EXPONENT: i32 = 400;

fn all_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn has_leading_zero(digits: &str) -> bool {
    digits.len() > 1 && digits.starts_with('0')
}

/// The digits of a number, without its sign, grouping and mark.
struct Digits<'a> {
    negative: bool,
    whole: Cow<'a, str>,
    fraction: &'a str,
    exponent: Option<i32>,
}

/// Reads `text` with `mark` before the decimals, and anything else between groups of digits.
fn digits(text: &str, mark: Mark) -> Option<Digits<'_>> {
    // Accountants also write `5-` and `(5)`.
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    let unsigned = text.strip_prefix(['-', '−']).or(text.strip_suffix('-')).or_else(bracketed);
    let negative = unsigned.is_some();
    let text = unsigned.or(text.strip_prefix('+')).unwrap_or(text);
    let (text, exponent) = match text.split_once(['e', 'E']) {
        Some((text, exponent)) => (text, Some(exponent.parse().ok()?)),
        None => (text, None),
    };
    let (whole, fraction) = match text.split_once(mark.symbol()) {
        Some(("", fraction)) if all_digits(fraction) => ("0", fraction),
        Some((whole, fraction)) if all_digits(fraction) => (whole, fraction),
        Some(_) => return None,
        None => (text, ""),
    };
    let whole = if all_digits(whole) { whole.into() } else { ungroup(whole, mark)?.into() };
    Some(Digits { negative, whole, fraction, exponent })
}

fn ungroup(whole: &str, mark: Mark) -> Option<String> {
    let separators = [mark.other().symbol(), ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let separator = whole.chars().find(|c| separators.contains(c))?;
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return None };
    // India groups in twos, except for the last three digits.
    let even = |size| first.len() <= size && middle.iter().all(|group| group.len() == size);
    let sound = groups.iter().all(|group| all_digits(group))
        && !first.starts_with('0')
        && last.len() == 3
        && (even(3) || even(2));
    sound.then(|| groups.concat())
}

/// The decimal mark that `text` proves to be in use, if it can be read only one way.
pub(super) fn proves(text: &str) -> Option<Mark> {
    if !text.bytes().any(|byte| byte == b'.' || byte == b',') {
        return None;
    }
    if plain(text).is_some_and(|fraction| fraction != 3) {
        return Some(Mark::Point);
    }
    match (digits(text, Mark::Point), digits(text, Mark::Comma)) {
        (Some(_), None) => Some(Mark::Point),
        (None, Some(_)) => Some(Mark::Comma),
        _ => None,
    }
}

/// The length of the fraction, if `text` is spelled canonically. Most values are.
#[inline]
fn plain(text: &str) -> Option<usize> {
    let bytes = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let whole = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if whole == 0 || (whole > 1 && bytes[0] == b'0') {
        return None;
    }
    match &bytes[whole..] {
        [] => Some(0),
        [b'.', fraction @ ..] if !fraction.is_empty() => {
            fraction.iter().all(u8::is_ascii_digit).then_some(fraction.len())
        }
        _ => None,
    }
}

/// Reads `text` the only way it can be read, or the way that its column is written.
fn read<'a>(text: &'a str, spelling: &Spelling) -> Result<Digits<'a>, Why> {
    let digits = match (digits(text, Mark::Point), digits(text, Mark::Comma)) {
        (None, None) => return Err(NOT_A_NUMBER),
        (Some(only), None) | (None, Some(only)) => only,
        (Some(point), Some(_)) if !text.contains(['.', ',']) => point,
        (Some(point), Some(comma)) => match spelling.mark() {
            Verdict::Is(Mark::Point) => point,
            Verdict::Is(Mark::Comma) => comma,
            Verdict::Unknown if !text.contains(',') && !spelling.provisional => point,
            Verdict::Unknown | Verdict::Mixed => return Err(AMBIGUOUS),
        },
    };
    if has_leading_zero(&digits.whole) {
        return Err("would lose its leading zeros as a number; make the column text".into());
    }
    Ok(digits)
}

pub(super) fn decimal<'a>(text: &'a str, spelling: &Spelling) -> Result<Cow<'a, str>, Why> {
    if plain(text).is_some_and(|fraction| fraction != 3) {
        return Ok(text.into());
    }
    let Digits { negative, whole, fraction, exponent } = read(text, spelling)?;
    let exponent = exponent.unwrap_or(0);
    if !(-MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent) {
        return Err("has too large an exponent".into());
    }
    let all = format!("{whole}{fraction}");
    let point = whole.len() as isize + exponent as isize;
    if point > all.len() as isize && point >= SCIENTIFIC_DIGITS as isize {
        return Err("looks rounded by a spreadsheet; write all its digits".into());
    }
    let padded = format!(
        "{}{all}{}",
        "0".repeat((1 - point).max(0) as usize),
        "0".repeat((point - all.len() as isize).max(0) as usize)
    );
    let (whole, fraction) = padded.split_at(point.max(1) as usize);
    let whole = &whole[whole.find(|c| c != '0').unwrap_or(whole.len() - 1)..];
    let sign = if negative { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    Ok(format!("{sign}{whole}{point}{fraction}").into())
}

pub(super) fn integer(text: &str, spelling: &Spelling) -> Result<i64, Why> {
    const TOO_LARGE: Why = Cow::Borrowed("does not fit a 64-bit integer; use a decimal column");
    if plain(text) == Some(0) {
        return text.parse().map_err(|_| TOO_LARGE);
    }
    let could_be_grouped = text.contains('.') && proves(text).is_none();
    if could_be_grouped && spelling.mark() == Verdict::Unknown && read(text, spelling).is_ok() {
        return Err(AMBIGUOUS);
    }
    let decimal = decimal(text, spelling)?;
    match trim_fraction(&decimal) {
        whole if whole.contains('.') => Err("is not a whole number".into()),
        whole => whole.parse().map_err(|_| TOO_LARGE),
    }
}

pub(super) fn float(text: &str, spelling: &Spelling) -> Result<f64, Why> {
    if let Ok(infinite) = text.parse::<f64>()
        && text.ends_with(['f', 'y', 'F', 'Y'])
    {
        return Ok(infinite);
    }
    let Digits { negative, whole, fraction, exponent } = read(text, spelling)?;
    let exponent = exponent.unwrap_or(0);
    let size: f64 = format!("{whole}.{fraction}e{exponent}").parse().map_err(|_| NOT_A_NUMBER)?;
    // The float is exact enough if, printed to as many digits, it gives the same ones.
    let all = format!("{whole}{fraction}");
    let significant = all.trim_matches('0');
    let exact = significant.is_empty()
        || (size.is_normal() && significant.len() <= f64::DIGITS as usize)
        || [format!("{size:e}"), format!("{size:.*e}", significant.len().min(800) - 1)]
            .iter()
            .any(|printed| printed.replace('.', "").split('e').next() == Some(significant));
    if !exact {
        return Err("has more digits than a float holds; use a decimal column".into());
    }
    Ok(if negative { -size } else { size })
}

/// A canonical decimal without the zeros that do not change its value.
pub fn trim_fraction(decimal: &str) -> &str {
    let trimmed = match decimal.contains('.') {
        true => decimal.trim_end_matches('0').trim_end_matches('.'),
        false => decimal,
    };
    if trimmed == "-0" { "0" } else { trimmed }
}

/// What is left of a code made of digits once a spreadsheet has taken it for a number. A code and
/// its damaged form give the same answer.
pub fn spreadsheet_form(text: &str) -> Option<String> {
    let scientific = text.contains("E+");
    if !scientific && !all_digits(text) {
        return None;
    }
    let number: f64 = text.replace(',', ".").parse().ok()?;
    let digits = text.trim_start_matches('0');
    Some(if scientific || digits.len() >= SCIENTIFIC_DIGITS {
        format!("{number:.2e}")
    } else {
        digits.to_owned()
    })
}

/// Whether `after` is what a spreadsheet makes of the code `before`: without its leading zeros, in
/// scientific notation, or with zeros for the digits after the fifteenth.
pub fn is_spreadsheet_damage(before: &str, after: &str) -> bool {
    const KEPT: usize = 15;
    if before == after || !all_digits(before) {
        return false;
    }
    let digits = before.trim_start_matches('0');
    let rounded = digits.len() > KEPT
        && after.len() == digits.len()
        && after.get(..KEPT - 1) == digits.get(..KEPT - 1)
        && after.bytes().skip(KEPT).all(|digit| digit == b'0');
    let scientific = || {
        let (exact, shown) =
            (before.parse::<f64>().ok()?, after.replace(',', ".").parse::<f64>().ok()?);
        Some(after.contains("E+") && (exact - shown).abs() < exact * 0.05)
    };
    after == digits || (digits.is_empty() && after == "0") || rounded || scientific() == Some(true)
}
