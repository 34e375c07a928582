//! The ends of a period, as `--since` and `--until` spell them.

use std::time::SystemTime;

use jiff::civil::{Date, DateTime, Time};
use jiff::{Timestamp, ZonedDateTime};
use zapbox_base::time::parse_time;

/// A bare date starts with its first moment.
pub fn since(text: &str) -> Result<SystemTime, String> {
    parse(text, Time::MIN, &ZonedDateTime::now())
}

/// A bare date ends with its last moment, so `--since DAY --until DAY` is that day.
pub fn until(text: &str) -> Result<SystemTime, String> {
    parse(text, Time::MAX, &ZonedDateTime::now())
}

pub(super) fn parse(text: &str, of_day: Time, now: &ZonedDateTime) -> Result<SystemTime, String> {
    let moment = read(&text.trim().to_ascii_uppercase(), of_day, now);
    let moment = moment.and_then(|it| it.max(Timestamp::UNIX_EPOCH).try_into().ok());
    moment.ok_or_else(|| {
        format!(
            "{text:?} is not a moment; write a time ago of at most a year (90m, 8h, 2d), \
             23:30, 2026-03-01, '2026-03-01 23:30' or 2026-03-01T23:30:00Z"
        )
    })
}

fn read(text: &str, of_day: Time, now: &ZonedDateTime) -> Option<Timestamp> {
    let local = |time: DateTime| now.time_zone().to_timestamp(time).ok();
    if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    // A date's parser also accepts a date with a time, and drops the time.
    if let Ok(time) = text.parse::<DateTime>() {
        let is_bare = !text.contains(['T', ' ']);
        let bare = Date::from(time).to_datetime(of_day);
        return local(if is_bare { bare } else { time });
    }
    if let Ok(clock) = Time::strptime("%H:%M", text).or_else(|_| Time::strptime("%T", text)) {
        // In the morning, 23:30 is last night.
        let mut day = now.date();
        if clock > now.time() {
            day = day.yesterday().ok()?;
        }
        return local(day.to_datetime(clock));
    }
    let ago = parse_time(text.strip_suffix(" AGO").unwrap_or(text)).ok()?;
    now.timestamp().checked_sub(ago).ok()
}
