//! Weekly hours, by the clock on the wall.
//!
//! Comparing wall times settles daylight saving: an hour that is skipped never opens, and one that
//! is repeated opens twice.

use std::fmt;
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rackwright_proto::maintenance::v1::{self as api, WeeklyPeriod};

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAY: i32 = 24 * 60;
const WEEK: i32 = 7 * DAY;

pub struct Hours {
    zone: TimeZone,
    /// The start in minutes after Monday's midnight, and the length.
    stretches: Vec<(i32, i32)>,
    text: String,
}

impl Hours {
    /// An error is a field below `spec.hours`, and its cause.
    pub(crate) fn parse(hours: &api::Hours) -> Result<Self, (String, String)> {
        let name = hours.time_zone.trim();
        let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
            (
                "time_zone".into(),
                format!("{name:?} is not an IANA time zone, such as \"Europe/Berlin\" or \"UTC\""),
            )
        })?;
        if hours.periods.is_empty() {
            return Err((
                "periods".into(),
                "needs at least one period; to allow none, pause the policy".into(),
            ));
        }
        let mut stretches = Vec::new();
        for (index, period) in hours.periods.iter().enumerate() {
            let located = |(field, cause)| (format!("periods[{index}].{field}"), cause);
            stretches.extend(parse_period(period).map_err(located)?);
        }
        let describe = |period: &WeeklyPeriod| {
            let days = if period.days.is_empty() { "daily".into() } else { period.days.join(",") };
            format!("{days} {}-{}", period.start, period.end)
        };
        let periods: Vec<_> = hours.periods.iter().map(describe).collect();
        Ok(Self { zone, stretches, text: format!("{} {name}", periods.join("; ")) })
    }

    pub fn is_open(&self, now: SystemTime) -> bool {
        Timestamp::try_from(now).is_ok_and(|now| {
            let wall = self.zone.to_datetime(now);
            let day = i32::from(wall.weekday().to_monday_zero_offset());
            let minute = day * DAY + i32::from(wall.hour()) * 60 + i32::from(wall.minute());
            self.stretches.iter().any(|(start, length)| (minute - start).rem_euclid(WEEK) < *length)
        })
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn parse_period(period: &WeeklyPeriod) -> Result<Vec<(i32, i32)>, (&'static str, String)> {
    let time = |field, text: &str| {
        minutes(text).ok_or_else(|| (field, format!("{text:?} is not a time from 00:00 to 24:00")))
    };
    let (start, end) = (time("start", &period.start)?, time("end", &period.end)?);
    let length = if end > start { end - start } else { end + DAY - start };
    let day = |text: &String| {
        let name = text.trim().to_lowercase();
        let found = (0..).zip(DAYS).find(|(_, day)| name.len() >= 3 && day.starts_with(&name));
        found
            .map(|(index, _)| index)
            .ok_or_else(|| ("days", format!("{text:?} is not a day of the week, such as \"Mon\"")))
    };
    let days = if period.days.is_empty() {
        (0..7).collect()
    } else {
        period.days.iter().map(day).collect::<Result<Vec<_>, _>>()?
    };
    Ok(days.into_iter().map(|day| (day * DAY + start, length)).collect())
}

fn minutes(text: &str) -> Option<i32> {
    let (hour, minute) = text.trim().split_once(':').filter(|(_, minute)| minute.len() == 2)?;
    let (hour, minute) =
        (i32::from(hour.parse::<u8>().ok()?), i32::from(minute.parse::<u8>().ok()?));
    Some(hour * 60 + minute).filter(|total| minute < 60 && *total <= DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(zone: &str, days: &[&str], start: &str, end: &str) -> Result<Hours, (String, String)> {
        let period = WeeklyPeriod {
            days: days.iter().map(ToString::to_string).collect(),
            start: start.into(),
            end: end.into(),
        };
        Hours::parse(&api::Hours { time_zone: zone.into(), periods: vec![period] })
    }

    fn open_at<const N: usize>(hours: &Hours, times: [&str; N]) -> [bool; N] {
        times.map(|time| hours.is_open(time.parse::<Timestamp>().unwrap().try_into().unwrap()))
    }

    #[test]
    fn a_night_belongs_to_the_day_on_which_it_starts() {
        let sunday_night = hours("UTC", &["SUNDAY"], "22:00", "4:00").unwrap();
        let times = [
            "2026-03-01T03:00Z",
            "2026-03-01T21:59Z",
            "2026-03-01T22:00Z",
            "2026-03-02T03:59Z",
            "2026-03-02T04:00Z",
        ];
        assert_eq!(open_at(&sunday_night, times), [false, false, true, true, false]);
    }

    #[test]
    fn a_skipped_hour_never_opens_and_a_repeated_one_opens_twice() {
        let two_to_three = hours("Europe/Berlin", &[], "02:00", "03:00").unwrap();
        assert_eq!(
            open_at(&two_to_three, ["2026-03-29T00:59Z", "2026-03-29T01:00Z", "2026-03-30T00:00Z"]),
            [false, false, true]
        );
        assert_eq!(
            open_at(&two_to_three, ["2026-10-25T00:30Z", "2026-10-25T01:30Z", "2026-10-25T02:00Z"]),
            [true, true, false]
        );
    }

    #[test]
    fn mistakes_are_named() {
        let field = |hours: Result<Hours, (String, String)>| hours.err().unwrap().0;
        assert_eq!(field(hours("Europe/Berln", &[], "1:00", "2:00")), "time_zone");
        assert_eq!(field(hours("", &[], "1:00", "2:00")), "time_zone");
        assert_eq!(field(hours("UTC", &["S"], "1:00", "2:00")), "periods[0].days");
        assert_eq!(field(hours("UTC", &[], "1:60", "2:00")), "periods[0].start");
        assert_eq!(field(hours("UTC", &[], "1:00", "24:01")), "periods[0].end");
    }
}
