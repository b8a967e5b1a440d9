//! Modification times, and where a listing of changes starts.

use esa_sdk::json::Json;
use esa_sdk::{Context, ControlTime, Query, Result};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Deserialize;

const SECOND: ControlTime = 1_000_000;
/// For late commits, as the host's own is by default.
const OVERLAP: ControlTime = 5 * 60 * SECOND;
/// Covers stamps in the local time of any zone.
const MOST_SKEW: ControlTime = 26 * 60 * 60 * SECOND;

/// How `since_param` is given a time.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spelling {
    #[default]
    Rfc3339,
    Seconds,
    Milliseconds,
}

impl Spelling {
    /// It is a whole second earlier, as the server's filter may leave out the time itself.
    pub fn spell(self, time: ControlTime) -> Result<String> {
        let seconds = (time.div_euclid(SECOND) - 1).max(0);
        Ok(match self {
            Spelling::Rfc3339 => Timestamp::from_second(seconds).context("`since`")?.to_string(),
            Spelling::Seconds => seconds.to_string(),
            Spelling::Milliseconds => (seconds * 1000).to_string(),
        })
    }
}

/// A time in ISO 8601, in UTC unless it says otherwise, or in seconds or milliseconds since 1970.
pub fn read(json: Json) -> Option<ControlTime> {
    let text = json.id()?;
    let time = text.parse().ok().or_else(|| {
        let (whole, _) = text.split_once('.').unwrap_or((&text, ""));
        match whole.parse() {
            Ok(seconds @ ..100_000_000_000) => Timestamp::from_second(seconds).ok(),
            Ok(milliseconds) => Timestamp::from_millisecond(milliseconds).ok(),
            Err(_) => Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok(),
        }
    });
    time.map(Timestamp::as_microsecond).filter(|time| *time >= 0)
}

/// The newest stamp that the last listing was sure to be complete for.
pub fn checkpoint(query: &Query) -> Option<ControlTime> {
    query.checkpoint.as_ref()?.parse().ok()
}

/// The host goes by the `Date` header, but that is often a proxy's clock and not the one that stamps
/// the records. So the newest stamp counts too, where it is earlier.
pub fn since(query: &Query) -> Option<ControlTime> {
    let by_clock = query.since?;
    let by_stamps = checkpoint(query).unwrap_or(0).saturating_sub(OVERLAP);
    Some(by_stamps.clamp(by_clock.saturating_sub(MOST_SKEW), by_clock))
}
