//! The system event log.

use std::collections::{HashSet, VecDeque};

use rackwright_proto::Timestamp;
use rackwright_proto::hardware::v1::LogEntry;

use super::Controller;
use super::link::REPEATEDLY;
use super::message::{Command, code};
use super::packet::field;
use super::session::too_short;
use crate::Error;

const FIRST: [u8; 2] = [0, 0];
const NO_MORE: [u8; 2] = [0xff, 0xff];
const WHOLE_RECORD: [u8; 2] = [0, 0xff];
/// Smaller times count from the BMC's start.
const FIRST_REAL_TIME: u32 = 0x2000_0001;

const SENSORS: [&str; 38] = [
    "Unknown",
    "Temperature",
    "Voltage",
    "Current",
    "Fan",
    "Chassis intrusion",
    "Platform security",
    "Processor",
    "Power supply",
    "Power unit",
    "Cooling",
    "Other",
    "Memory",
    "Drive slot",
    "Memory resize",
    "System firmware",
    "Event logging",
    "Watchdog",
    "System event",
    "Critical interrupt",
    "Button",
    "Board",
    "Microcontroller",
    "Add-in card",
    "Chassis",
    "Chip set",
    "Replaceable unit",
    "Cable",
    "Terminator",
    "System boot",
    "Boot error",
    "Operating system boot",
    "Operating system stop",
    "Slot",
    "ACPI power state",
    "Watchdog",
    "Platform alert",
    "Presence",
];

impl Controller {
    /// The log can only be walked from its start.
    pub async fn event_log(&self, limit: usize) -> Result<Vec<LogEntry>, Error> {
        self.in_session(|session| async move {
            let (mut id, mut seen, mut entries) = (FIRST, HashSet::new(), VecDeque::new());
            while id != NO_MORE && seen.insert(id) {
                let request = [[0, 0], id, WHOLE_RECORD].concat();
                let reply = session.send(REPEATEDLY, Command::LOG_ENTRY, &request).await?;
                if reply.code == code::NOT_PRESENT {
                    break;
                }
                let data = reply.data("show its event log")?;
                entries.push_back(describe(field(&data, 2).ok_or_else(too_short)?));
                if entries.len() > limit {
                    entries.pop_front();
                }
                id = [data[0], data[1]];
            }
            Ok(entries.into())
        })
        .await
    }
}

pub(super) fn describe(record: [u8; 16]) -> LogEntry {
    let [_, _, kind, t0, t1, t2, t3, _, _, _, sensor, number, class, data @ ..] = record;
    let seconds = u32::from_le_bytes([t0, t1, t2, t3]);
    let time = (kind < 0xe0 && (FIRST_REAL_TIME..u32::MAX).contains(&seconds))
        .then(|| Timestamp { seconds: seconds.into(), nanos: 0 });
    if kind != 0x02 {
        let message = format!("Vendor's record: {}", hex::encode(&record[2..]));
        return LogEntry { time, severity: String::new(), message };
    }
    let name =
        SENSORS.get(usize::from(sensor)).map_or(format!("Type {sensor:#04x}"), |&it| it.into());
    let (is_over, class) = (class & 0x80 != 0, class & 0x7f);
    let (severity, event) = match meaning(class, sensor, data[0] & 0x0f) {
        Some((severity, words)) => (if is_over { "OK" } else { severity }, words.into()),
        None => ("", format!("event {class:#04x}, data {}", hex::encode(data))),
    };
    let ending = if is_over { " (ended)" } else { "" };
    let message = format!("{name} sensor {number:#04x}: {event}{ending}");
    LogEntry { time, severity: severity.into(), message }
}

/// The events that every vendor numbers alike, and that an operator most needs to read.
fn meaning(class: u8, sensor: u8, offset: u8) -> Option<(&'static str, &'static str)> {
    const THRESHOLD: u8 = 0x01;
    const SPECIFIC: u8 = 0x6f;
    Some(match (class, sensor, offset) {
        (THRESHOLD, _, 0 | 1) => ("Warning", "below its warning threshold"),
        (THRESHOLD, _, 2..=5) => ("Critical", "below its critical threshold"),
        (THRESHOLD, _, 6 | 7) => ("Warning", "above its warning threshold"),
        (THRESHOLD, _, 8..=11) => ("Critical", "above its critical threshold"),
        (SPECIFIC, 0x05, 0) => ("Warning", "the chassis is open"),
        (SPECIFIC, 0x07, 0) => ("Critical", "internal error"),
        (SPECIFIC, 0x07, 1) => ("Critical", "thermal trip"),
        (SPECIFIC, 0x08, 1) => ("Critical", "failure"),
        (SPECIFIC, 0x08, 2) => ("Warning", "failure predicted"),
        (SPECIFIC, 0x08, 3) => ("Critical", "input lost"),
        (SPECIFIC, 0x09, 0) => ("OK", "powered off"),
        (SPECIFIC, 0x0c, 0) => ("Warning", "correctable error"),
        (SPECIFIC, 0x0c, 1) => ("Critical", "uncorrectable error"),
        (SPECIFIC, 0x0d, 1) => ("Critical", "drive fault"),
        (SPECIFIC, 0x0d, 2) => ("Warning", "failure predicted"),
        (SPECIFIC, 0x10, 2) => ("OK", "log cleared"),
        (SPECIFIC, 0x10, 4) => ("Warning", "log full"),
        (SPECIFIC, 0x20, 1) => ("Critical", "crash"),
        _ => return None,
    })
}
