//! Kubernetes keeps times in whole seconds, from the year 0 to 9999.

use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff;
use rackwright_proto::Timestamp;

const YEAR_ZERO: i64 = -62_167_219_200;

pub(crate) fn to_proto(time: &Time) -> Timestamp {
    Timestamp { seconds: time.0.as_second(), nanos: 0 }
}

pub(crate) fn from_proto(time: Timestamp) -> Option<Time> {
    jiff::Timestamp::from_second(time.seconds).ok().filter(|_| time.seconds >= YEAR_ZERO).map(Time)
}

pub(crate) fn at(time: SystemTime) -> Time {
    from_proto(time.into()).unwrap_or(Time(jiff::Timestamp::UNIX_EPOCH))
}

/// RFC 3339 with the fraction of a second, which a [`Time`] would lose.
pub(crate) fn to_exact(time: Timestamp) -> Option<String> {
    jiff::Timestamp::new(time.seconds, time.nanos).ok().map(|time| time.to_string())
}

pub(crate) fn from_exact(text: &str) -> Option<Timestamp> {
    text.parse::<jiff::Timestamp>().ok().map(|time| SystemTime::from(time).into())
}
