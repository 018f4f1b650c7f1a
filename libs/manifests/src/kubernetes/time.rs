//! Kubernetes keeps times in whole seconds, from the year 0 to 9999.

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
