//! Times as text. Lengths are `humantime`'s, whose spellings TIME accepts; moments are `jiff`'s.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;

const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Seconds, or a number with a unit: `90s`, `15m`, `2h`.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let time = match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        // Lower-cased, or `15M` would be fifteen months.
        Err(_) => humantime::parse_duration(&text.to_ascii_lowercase()).ok(),
    };
    time.filter(|time| *time <= LONGEST).ok_or_else(|| {
        format!("{text:?} is not a time of at most a year; write seconds, or 90s, 15m, 2h")
    })
}

/// In whole seconds: `1h 30m 5s`.
pub fn spoken(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs())).to_string()
}

/// RFC 3339, in UTC, to the second.
pub fn timestamp(time: SystemTime) -> String {
    format!("{:.0}", moment(time))
}

/// RFC 3339, in UTC, to the millisecond.
pub fn precise_timestamp(time: SystemTime) -> String {
    format!("{:.3}", moment(time))
}

/// An edited store may hold any time.
pub fn moment(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_written_at_a_fixed_precision_and_never_rounded_up() {
        let at = |micros| SystemTime::UNIX_EPOCH + Duration::from_micros(micros);
        assert_eq!(timestamp(at(59_999_999)), "1970-01-01T00:00:59Z");
        assert_eq!(
            precise_timestamp(at(59_999_999)),
            "1970-01-01T00:00:59.999Z"
        );
        assert_eq!(precise_timestamp(at(0)), "1970-01-01T00:00:00.000Z");
        assert_eq!(spoken(Duration::from_millis(5_405_999)), "1h 30m 5s");
    }

    #[test]
    fn times_are_read_as_people_write_them() {
        for (text, seconds) in [
            ("0", 0),
            ("90", 90),
            ("90s", 90),
            (" 15M ", 900),
            ("2h", 7200),
            ("1h 30m", 5400),
        ] {
            assert_eq!(parse_time(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["", "-1", "soon", "5 parsecs", "2y", "18446744073709551615"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}
