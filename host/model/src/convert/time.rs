//! Dates and times as people write them.

use std::borrow::Cow;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use super::Why;
use super::spelling::{Order, Spelling, Verdict};

pub(super) const ISO_DATE: &str = "%Y-%m-%d";
pub(super) const ISO_CLOCK: &str = "T%H:%M:%S%.f";

/// Spellings that can mean only one date.
const DATES: &[&str] = &[
    ISO_DATE,
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
    "%Y%m%d",
];
/// Spellings that are in use both day first and month first.
const TWO_WAY_DATES: &[(&str, &str)] = &[("%d/%m/%Y", "%m/%d/%Y"), ("%d-%m-%Y", "%m-%d-%Y")];
const CLOCKS: &[&str] =
    &[ISO_CLOCK, "T%H:%M", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p"];

/// One way to read a text, and the patterns that it follows.
pub(super) struct Reading<'p> {
    date: Date,
    time: Time,
    offset: Option<Offset>,
    pub date_pattern: &'p str,
    pub clock_pattern: Option<&'static str>,
}

fn offset(text: &str) -> Option<Option<Offset>> {
    match text.trim_start() {
        "" => Some(None),
        "Z" | "z" | "UTC" | "GMT" => Some(Some(Offset::UTC)),
        text => ["%:z", "%z", "%:::z"]
            .iter()
            .find_map(|pattern| BrokenDownTime::parse(pattern, text).ok()?.offset())
            .map(Some),
    }
}

fn clock(text: &str) -> Option<(Time, Option<Offset>, &'static str)> {
    CLOCKS.iter().find_map(|pattern| {
        let (parts, used) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        // A leap second would be read as 59.
        let (clock, zone) = text.split_at_checked(used).filter(|_| !text.contains(":60"))?;
        (!clock.is_empty()).then_some((parts.to_time().ok()?, offset(zone)?, *pattern))
    })
}

fn attempt<'p>(text: &str, date_pattern: &'p str) -> Option<Reading<'p>> {
    let (parts, used) = BrokenDownTime::parse_prefix(date_pattern, text).ok()?;
    let (date, rest) = (parts.to_date().ok()?, text.get(used..)?);
    // `%Y` also takes one to three digits, which would turn 24 into the year 24.
    let year = format!("{:04}", date.year());
    let short_year = date_pattern.contains("%Y") && !text[..used].contains(&year);
    if short_year || date.year() < 0 || (date_pattern == "%Y%m%d" && used != 8) {
        return None;
    }
    let mut reading =
        Reading { date, time: Time::midnight(), offset: None, date_pattern, clock_pattern: None };
    if !rest.is_empty() {
        let rest =
            Some(rest.trim_start_matches(',')).filter(|rest| rest.starts_with([' ', 'T']))?;
        let (time, offset, pattern) = clock(rest)?;
        reading = Reading { time, offset, clock_pattern: Some(pattern), ..reading };
    }
    Some(reading)
}

pub(super) enum Readings<'p> {
    None,
    /// With the order that it proves, if the other one is impossible.
    One(Reading<'p>, Option<Order>),
    Two {
        day_first: Reading<'p>,
        month_first: Reading<'p>,
    },
}

pub(super) fn readings<'p>(text: &str, configured: Option<&'p str>) -> Readings<'p> {
    let mut certain = configured.iter().chain(DATES);
    if let Some(reading) = certain.find_map(|pattern| attempt(text, pattern)) {
        return Readings::One(reading, None);
    }
    // A date against the configured order is a mistake, not another spelling.
    for (day, month) in TWO_WAY_DATES.iter().filter(|_| configured.is_none()) {
        match (attempt(text, day), attempt(text, month)) {
            (Some(day_first), Some(month_first)) => {
                return Readings::Two { day_first, month_first };
            }
            (Some(only), None) => return Readings::One(only, Some(Order::DayFirst)),
            (None, Some(only)) => return Readings::One(only, Some(Order::MonthFirst)),
            (None, None) => {}
        }
    }
    Readings::None
}

fn read<'p>(text: &str, spelling: &'p Spelling) -> Result<Reading<'p>, Why> {
    match readings(text, spelling.configured_date()) {
        Readings::One(reading, _) => Ok(reading),
        Readings::Two { day_first, month_first } => match spelling.order() {
            Verdict::Is(Order::DayFirst) => Ok(day_first),
            Verdict::Is(Order::MonthFirst) => Ok(month_first),
            _ if day_first.date == month_first.date => Ok(day_first),
            _ => Err(format!(
                "is ambiguous, as the day or the month could come first; \
                 set `formats.date` to \"{}\" or \"{}\"",
                day_first.date_pattern, month_first.date_pattern
            )
            .into()),
        },
        Readings::None => Err("is not a valid date in a known spelling with a four-digit year; \
             `formats.date` takes another pattern, such as \"%d/%m/%y\""
            .into()),
    }
}

/// Whether `text` is a canonical date, alone or with whole seconds. Most values are.
#[inline]
pub(super) fn is_plain(text: &str) -> bool {
    const SHAPE: &[u8] = b"0000-00-00T00:00:00Z";
    let bytes = text.as_bytes();
    let fits = |(byte, shape): (&u8, &u8)| match shape {
        b'0' => byte.is_ascii_digit(),
        _ => byte == shape,
    };
    if !matches!(bytes.len(), 10 | 19 | 20) || !bytes.iter().zip(SHAPE).all(fits) {
        return false;
    }
    let two = |at: usize| ((bytes[at] - b'0') * 10 + bytes[at + 1] - b'0') as i8;
    Date::new(i16::from(two(0)) * 100 + i16::from(two(2)), two(5), two(8)).is_ok()
        && (bytes.len() == 10 || (two(11) < 24 && two(14) < 60 && two(17) < 60))
}

pub(super) fn date<'a>(text: &'a str, spelling: &Spelling) -> Result<Cow<'a, str>, Why> {
    if text.len() == 10 && spelling.configured_date().is_none() && is_plain(text) {
        return Ok(text.into());
    }
    let reading = read(text, spelling)?;
    if reading.time != Time::midnight() || reading.offset.is_some_and(|zone| !zone.is_zero()) {
        return Err("has a time of day, which a date would lose; use a timestamp column".into());
    }
    Ok(reading.date.to_string().into())
}

pub(super) fn timestamp<'a>(text: &'a str, spelling: &Spelling) -> Result<Cow<'a, str>, Why> {
    let formats = &spelling.formats;
    if text.len() > 10 && formats.date.is_none() && !formats.concern_timestamps() && is_plain(text)
    {
        return Ok(text.into());
    }
    let (civil, offset) = match formats.read_timestamp(text) {
        Some(read) => read,
        None if let Some(pattern) = &formats.timestamp => {
            return Err(
                format!("does not follow `formats.timestamp`, which is \"{pattern}\"").into()
            );
        }
        None => read(text, spelling).map(|read| (read.date.to_datetime(read.time), read.offset))?,
    };
    let offset = if offset.is_some() { offset } else { formats.offset_at(civil)? };
    let Some(offset) = offset else { return Ok(civil.to_string().into()) };
    let utc = civil.checked_sub(jiff::SignedDuration::from_secs(offset.seconds().into()));
    match utc {
        Ok(utc) if utc.year() >= 0 => Ok(format!("{utc}Z").into()),
        _ => Err("is outside the years 0 to 9999".into()),
    }
}

pub(super) fn time(text: &str, spelling: &Spelling) -> Result<String, Why> {
    if let Some(pattern) = &spelling.formats.time {
        let time = Time::strptime(pattern, text).map(|time| time.to_string());
        return time
            .map_err(|_| format!("does not follow `formats.time`, which is \"{pattern}\"").into());
    }
    match clock(text) {
        Some((time, None, _)) => Ok(time.to_string()),
        _ => Err("is not a time of day".into()),
    }
}

/// A canonical date or timestamp in other patterns.
pub(super) fn spell(canonical: &str, date_pattern: &str, clock_pattern: &str) -> Option<String> {
    let Reading { date, time, offset, clock_pattern: has_clock, .. } =
        attempt(canonical, ISO_DATE)?;
    let clock_pattern = match has_clock {
        None => "",
        // The file's own pattern may have no room for these.
        Some(_) if time.second() != 0 || time.subsec_nanosecond() != 0 => {
            if clock_pattern.contains("%S") { clock_pattern } else { " %H:%M:%S%.f" }
        }
        Some(_) => clock_pattern,
    };
    let zone = if offset.is_some() { "Z" } else { "" };
    let pattern = format!("{date_pattern}{clock_pattern}{zone}");
    jiff::fmt::strtime::format(pattern, date.to_datetime(time)).ok()
}
