//! Durations as manifests spell them, such as `30m` or `1h30m`.

use std::time::Duration;

use rackwright_proto::WireDuration;

/// Stands for a text that is no duration. Every service refuses it.
const UNREADABLE: WireDuration = WireDuration { seconds: -1, nanos: 0 };

pub(crate) fn parse(text: &str) -> Result<WireDuration, String> {
    let duration = humantime::parse_duration(text).ok().and_then(|it| it.try_into().ok());
    duration.ok_or_else(|| format!("{text:?} is not a duration, such as \"30m\" or \"1h30m\""))
}

pub(crate) fn to_proto(text: Option<&str>) -> Option<WireDuration> {
    text.map(|text| parse(text).unwrap_or(UNREADABLE))
}

pub(crate) fn from_proto(duration: Option<WireDuration>) -> Option<String> {
    duration.map(|duration| match Duration::try_from(duration) {
        Ok(duration) => humantime::format_duration(duration).to_string().replace(' ', ""),
        Err(_) => "unreadable".into(),
    })
}
