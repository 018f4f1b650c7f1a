//! Corrects a wrong clock: roughly before TLS needs it, then exactly.

use std::time::{Duration, SystemTime};

use rackwright_proto::Timestamp;
use tracing::{info, warn};

use crate::Machine;

const TOLERANCE: Duration = Duration::from_secs(10);
/// How long after its medium was made a host may believably be booting.
const LONGEST_BOOT: Duration = Duration::from_secs(3600);

pub fn correct_from_medium(machine: &dyn Machine, issue_time: Option<Timestamp>) {
    correct(machine, issue_time, LONGEST_BOOT, "the boot medium");
}

pub fn correct_from_server(machine: &dyn Machine, server_time: Option<Timestamp>) {
    correct(machine, server_time, TOLERANCE, "inventory");
}

fn correct(machine: &dyn Machine, time: Option<Timestamp>, allowed_lead: Duration, source: &str) {
    let Some(time) = time.and_then(|time| SystemTime::try_from(time).ok()) else { return };
    let (error, direction) = match SystemTime::now().duration_since(time) {
        Ok(lead) if lead > allowed_lead => (lead, "ahead of"),
        Err(lag) if lag.duration() > TOLERANCE => (lag.duration(), "behind"),
        _ => return,
    };
    match machine.set_clock(time) {
        Ok(()) => info!("set the clock, which was {} s {direction} {source}", error.as_secs()),
        Err(error) => warn!("cannot set the clock: {error}"),
    }
}
