//! The bounds on an adapter instance: the `limits` table of a system.

use std::fmt;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

macro_rules! plain {
    (Period) => {
        Duration
    };
    ($number:ident) => {
        u64
    };
}

/// Declares each limit once: its key, its unit, its default and what it bounds.
macro_rules! limits {
    ($($variant:ident $key:ident: $unit:ident = $default:expr, $bounds:literal;)*) => {
        /// Sizes are in bytes.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Limits {
            $(#[doc = $bounds] pub $key: plain!($unit),)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Limits { $($key: $default,)* }
            }
        }

        /// The limits that are not to have their defaults.
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, expecting = "a table of limits")]
        pub(crate) struct Given {
            $(#[doc = concat!("Bounds ", $bounds, ".")] $key: Option<$unit>,)*
        }

        impl<'de> Deserialize<'de> for Limits {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let given = Given::deserialize(input)?;
                Ok(Limits { $($key: given.$key.map_or($default, |value| value.0),)* })
            }
        }

        impl Limits {
            /// A limit's value, as the configuration would spell it.
            pub fn show(&self, limit: Limit) -> String {
                match limit {
                    $(Limit::$variant => $unit(self.$key).to_string(),)*
                }
            }
        }

        /// Names one of the [`Limits`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Limit {
            $($variant,)*
        }

        impl Limit {
            pub const ALL: &[Limit] = &[$(Limit::$variant,)*];

            pub fn key(self) -> &'static str {
                match self {
                    $(Limit::$variant => stringify!($key),)*
                }
            }

            /// What it bounds, in words.
            pub fn bounds(self) -> &'static str {
                match self {
                    $(Limit::$variant => $bounds,)*
                }
            }
        }
    };
}

limits! {
    Fuel fuel: Count = 20_000_000_000, "instructions in one call";
    Memory memory: Size = 256 * MIB, "its own memory, and the bodies held for it";
    CallTimeout call_timeout: Period = Duration::from_secs(60), "time for one call";
    RunTimeout run_timeout: Period = Duration::from_secs(12 * 3600), "time for one run";
    AnswerSize answer_size: Size = 32 * MIB, "data handed to the host at once";
    Handles handles: Count = 256, "open files, streams and connections";
    Output output: Size = MIB, "log lines and printed text in one run";
    Disk disk: Size = 4 * GIB, "growth of the granted folder in one run";
    NewFiles new_files: Count = 100_000, "files and folders added in one run";
    Records records: Count = 50_000_000, "records or IDs in one listing";
    Listing listing: Size = 32 * GIB, "size of one listing";
    DelayTimeout delay_timeout: Period = Duration::from_secs(120), "waiting without progress";
    Requests requests: Count = 1_000_000, "requests and connections in one run";
    ConcurrentRequests concurrent_requests: Count = 8, "requests under way at once";
    BodySize body_size: Size = 32 * MIB, "one request or response body";
    RequestTimeout request_timeout: Period = Duration::from_secs(30), "time for one request";
    AdapterSize adapter_size: Size = 128 * MIB, "size of the component's file";
    CompileTimeout compile_timeout: Period = Duration::from_secs(120), "time to compile it";
    CompileMemory compile_memory: Size = 2 * GIB, "memory to compile it";
}

impl Limits {
    /// Says that a system's adapter passed a limit, and how to raise it.
    pub fn exceeded(&self, limit: Limit, system: &str) -> String {
        self.exceeded_by("the adapter", limit, &crate::process::setting_of(system).join("."))
    }

    /// The same of any component, whose limits are set in this `table` of the configuration.
    pub fn exceeded_by(&self, who: &str, limit: Limit, table: &str) -> String {
        let (key, bounds, value) = (limit.key(), limit.bounds(), self.show(limit));
        format!(
            "{who} passed its {key} limit of {value} ({bounds}); \
             if it needs more, raise `limits.{key}` under [{table}]"
        )
    }
}

/// A number above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count(pub u64);

/// A number of bytes, written as a number or as `"256 MiB"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

/// A length of time, written as `"60s"` or `"1h 30m"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Duration);

impl Size {
    fn parse(text: &str) -> Option<Self> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = match unit.trim().to_ascii_lowercase().as_str() {
            "" | "b" => 1,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            "tb" => 1_000_000_000_000,
            "kib" => KIB,
            "mib" => MIB,
            "gib" => GIB,
            "tib" => GIB * KIB,
            _ => return None,
        };
        let bytes = number.trim().parse::<f64>().ok()? * unit as f64;
        (bytes >= 1.0).then_some(Size(bytes as u64))
    }
}

impl Period {
    /// Deadlines are sums of a clock reading and a period, and must not overflow.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

    pub fn parse(text: &str) -> Option<Self> {
        let span: jiff::Span = text.parse().ok()?;
        let signed = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
        let duration = Duration::try_from(signed).ok()?;
        (!duration.is_zero()).then_some(Period(duration.min(Self::LONGEST)))
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let digits = self.0.to_string();
        for (place, digit) in digits.chars().enumerate() {
            let starts_group = place > 0 && (digits.len() - place).is_multiple_of(3);
            write!(f, "{}{digit}", if starts_group { "_" } else { "" })?;
        }
        Ok(())
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let units = [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")];
        let whole = units.into_iter().find(|(unit, _)| self.0.is_multiple_of(*unit));
        let (unit, name) = whole.unwrap_or((1, "B"));
        write!(f, "{} {name}", self.0 / unit)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_secs() {
            _ if self.0.subsec_nanos() != 0 => write!(f, "{}ms", self.0.as_millis()),
            seconds if seconds.is_multiple_of(3600) => write!(f, "{}h", seconds / 3600),
            seconds => write!(f, "{seconds}s"),
        }
    }
}

/// Reads a quantity from a number or a text, and says what it wanted otherwise.
struct Quantity<T> {
    expected: &'static str,
    from_number: Option<fn(u64) -> T>,
    from_text: fn(&str) -> Option<T>,
}

impl<T> de::Visitor<'_> for Quantity<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        let make = self.from_number.filter(|_| number > 0);
        make.map(|make| make(number))
            .ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(number), &self))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        match u64::try_from(number) {
            Ok(number) => self.visit_u64(number),
            Err(_) => Err(E::invalid_value(de::Unexpected::Signed(number), &self)),
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.from_text)(text).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let expected = "a whole number above zero";
        input.deserialize_any(Quantity { expected, from_number: Some(Count), from_text: |_| None })
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let expected = "a size such as \"256 MiB\"";
        input.deserialize_any(Quantity {
            expected,
            from_number: Some(Size),
            from_text: Size::parse,
        })
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let expected = "a length of time such as \"60s\" or \"5m\"";
        input.deserialize_any(Quantity { expected, from_number: None, from_text: Period::parse })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_are_read_with_their_units() {
        let given = json!({"memory": "1.5 GiB", "disk": "2GB", "call_timeout": "1m 30s"});
        let limits: Limits = serde_json::from_value(given).unwrap();
        assert_eq!(limits.show(Limit::Memory), "1536 MiB");
        assert_eq!(limits.disk, 2_000_000_000);
        assert_eq!(limits.show(Limit::CallTimeout), "90s");
        assert_eq!(limits.show(Limit::Fuel), "20_000_000_000");
    }

    #[test]
    fn a_wrong_quantity_says_what_is_expected() {
        for (given, expected) in [
            (json!({"memory": "lots"}), "a size such as"),
            (json!({"call_timeout": 60}), "a length of time such as"),
            (json!({"call_timeout": "-1s"}), "a length of time such as"),
            (json!({"fuel": 0}), "a whole number above zero"),
            (json!({"feul": 1}), "unknown field `feul`"),
        ] {
            let error = serde_json::from_value::<Limits>(given).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
