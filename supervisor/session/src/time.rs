//! TIME, as flags and the configuration spell it.

use std::time::Duration;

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

#[cfg(test)]
mod tests {
    use super::*;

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
