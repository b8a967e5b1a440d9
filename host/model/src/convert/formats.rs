//! The `formats` setting: how a system spells values, where its own values cannot show it.

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Mark, Why};
use crate::value::{Owned, Value};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Formats {
    /// The decimal mark.
    pub decimal: Option<Mark>,
    /// A strftime pattern for dates, and for the date part of timestamps.
    pub date: Option<String>,
    /// A strftime pattern for times of day.
    pub time: Option<String>,
    /// A strftime pattern for a whole timestamp, or `unix` or `unix-ms`.
    pub timestamp: Option<String>,
    /// Where the system's wall-clock times are.
    pub zone: Option<Zone>,
    /// The words for true and for false.
    pub boolean: Option<[String; 2]>,
    /// How UUIDs are pushed.
    pub uuid: Option<UuidForm>,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Zone(#[schemars(with = "String")] TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let unknown =
            |_| format!("`{name}` is not a time zone such as \"Europe/Madrid\" or \"UTC\"");
        TimeZone::get(&name).map(Zone).map_err(unknown)
    }
}

impl std::fmt::Debug for Zone {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum UuidForm {
    Hyphens,
    HyphensUpper,
    Hex,
    HexUpper,
    Braces,
}

impl UuidForm {
    pub fn spell(self, uuid: &str) -> Option<String> {
        let uuid = uuid::Uuid::try_parse(uuid).ok()?;
        Some(match self {
            UuidForm::Hyphens => uuid.to_string(),
            UuidForm::HyphensUpper => format!("{uuid:X}"),
            UuidForm::Hex => uuid.simple().to_string(),
            UuidForm::HexUpper => format!("{:X}", uuid.simple()),
            UuidForm::Braces => format!("{:X}", uuid.braced()),
        })
    }
}

impl Formats {
    /// These, and where they say nothing, the wider ones.
    pub fn or(&self, wider: &Formats) -> Formats {
        let (own, wider) = (self.clone(), wider.clone());
        Formats {
            decimal: own.decimal.or(wider.decimal),
            date: own.date.or(wider.date),
            time: own.time.or(wider.time),
            timestamp: own.timestamp.or(wider.timestamp),
            zone: own.zone.or(wider.zone),
            boolean: own.boolean.or(wider.boolean),
            uuid: own.uuid.or(wider.uuid),
        }
    }

    /// The key of a setting that could not spell any value, and why.
    pub fn fault(&self) -> Option<(&'static str, String)> {
        let sample = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
        let timestamp = self.timestamp.as_ref().filter(|_| self.ticks().is_none());
        let patterns =
            [("date", self.date.as_ref()), ("time", self.time.as_ref()), ("timestamp", timestamp)];
        for (key, pattern) in patterns {
            if pattern.is_some_and(|p| !p.contains('%') || strtime::format(p, &sample).is_err()) {
                return Some((
                    key,
                    "this is not a strftime pattern such as \"%d/%m/%Y\" or \"%H:%M\"".into(),
                ));
            }
        }
        let same = self
            .boolean
            .as_ref()
            .is_some_and(|[yes, no]| yes.eq_ignore_ascii_case(no) || yes.is_empty());
        same.then(|| ("boolean", "give the word for true, then another for false".into()))
    }

    /// Whether timestamps are numbers, counted from 1970.
    pub fn counts_time(&self) -> bool {
        self.ticks().is_some()
    }

    /// How many of them make a second, if timestamps are counted from 1970.
    pub(super) fn ticks(&self) -> Option<i128> {
        match self.timestamp.as_deref()? {
            "unix" => Some(1),
            "unix-ms" => Some(1000),
            _ => None,
        }
    }

    pub(super) fn blank_is_false(&self) -> bool {
        self.boolean.as_ref().is_some_and(|[_, no]| no.is_empty())
    }

    pub(super) fn concern_timestamps(&self) -> bool {
        self.timestamp.is_some() || self.zone.is_some()
    }

    /// A text that follows `timestamp`, as a wall-clock time and its offset.
    pub(super) fn read_timestamp(&self, text: &str) -> Option<(civil::DateTime, Option<Offset>)> {
        if let Some(ticks) = self.ticks() {
            let nanoseconds = i128::from(text.parse::<i64>().ok()?) * (1_000_000_000 / ticks);
            let instant = Timestamp::from_nanosecond(nanoseconds).ok()?;
            return Some((Offset::UTC.to_datetime(instant), Some(Offset::UTC)));
        }
        let parts = BrokenDownTime::parse(self.timestamp.as_ref()?, text).ok()?;
        Some((parts.to_datetime().ok()?, parts.offset()))
    }

    /// The offset of a wall-clock time, if there is a zone to take it from.
    pub(super) fn offset_at(&self, wall: civil::DateTime) -> Result<Option<Offset>, Why> {
        let Some(zone) = &self.zone else { return Ok(None) };
        let zoned = zone.0.to_ambiguous_zoned_datetime(wall).unambiguous();
        zoned.map(|zoned| Some(zoned.offset())).map_err(|_| {
            format!(
                "is skipped or comes twice in {zone:?}, as the clocks change; give it an offset"
            )
            .into()
        })
    }

    /// A canonical timestamp as `timestamp` spells it, or else on the zone's wall clock.
    pub(super) fn write_timestamp(&self, canonical: &str) -> Option<Owned> {
        let Ok(instant) = canonical.parse::<Timestamp>() else {
            let wall: civil::DateTime = canonical.parse().ok()?;
            let pattern = self.timestamp.as_ref().filter(|_| self.ticks().is_none())?;
            return Some(strtime::format(pattern, wall).ok()?.into());
        };
        let zoned = instant
            .to_zoned_datetime(self.zone.as_ref().map_or(TimeZone::UTC, |zone| zone.0.clone()));
        Some(match (self.ticks(), &self.timestamp) {
            (Some(ticks), _) => {
                Value::Int((instant.as_nanosecond() / (1_000_000_000 / ticks)).try_into().ok()?)
            }
            (None, Some(pattern)) => strtime::format(pattern, &zoned).ok()?.into(),
            (None, None) => zoned.datetime().to_string().into(),
        })
    }
}
