//! Dates and times, which a workbook stores as days since its epoch.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};

const DAY: i64 = 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Epoch {
    /// Day 1 is 1 January 1900, and day 60 is a 29 February that never was.
    Of1900,
    /// Day 0 is 1 January 1904.
    Of1904,
}

/// Spreadsheets resolve no more than milliseconds.
fn millis(serial: f64) -> Option<i64> {
    (0.0..3e6).contains(&serial).then(|| (serial * DAY as f64).round() as i64)
}

impl Epoch {
    fn zero(self, is_early: bool) -> Date {
        match self {
            Epoch::Of1900 => date(1899, 12, if is_early { 31 } else { 30 }),
            Epoch::Of1904 => date(1904, 1, 1),
        }
    }

    pub fn moment(self, serial: f64) -> Option<DateTime> {
        let millis = millis(serial).filter(|ms| self == Epoch::Of1904 || ms / DAY != 60)?;
        let zero = DateTime::from(self.zero(millis / DAY < 60));
        zero.checked_add(SignedDuration::from_millis(millis)).ok()
    }

    /// Programs disagree about the days before March 1900, so none is given for them.
    pub fn serial(self, moment: DateTime) -> Option<f64> {
        let serial = days(moment.duration_since(self.zero(false).into()));
        (serial >= if self == Epoch::Of1900 { 61.0 } else { 0.0 }).then_some(serial)
    }
}

fn days(duration: SignedDuration) -> f64 {
    duration.as_millis() as f64 / DAY as f64
}

/// As `09:30:00`, with as many hours as there are.
pub fn clock(serial: f64) -> Option<String> {
    let millis = millis(serial)?;
    let rest = Time::midnight().wrapping_add(SignedDuration::from_millis(millis)).to_string();
    Some(format!("{:02}{}", millis / 3_600_000, &rest[2..]))
}

pub fn parse_clock(text: &str) -> Option<f64> {
    let (hours, rest) = text.split_once(':')?;
    let rest = format!("00:{rest}").parse::<Time>().ok()?.duration_since(Time::midnight());
    Some(days(SignedDuration::from_hours(hours.parse::<u32>().ok()?.into()) + rest))
}
