//! Ways for hardware to misbehave.

use std::time::Duration;

use crate::named::named_enum;

named_enum! {
    /// A way for a server or its BMC to misbehave, for as long as it is injected.
    Fault as "fault" {
        /// Connections are closed without an answer.
        Unreachable = "unreachable",
        /// Requests get no answer. Their connections are closed once the fault is cleared.
        Hang = "hang",
        /// Every request gets 503.
        Unavailable = "unavailable",
        /// Every third request gets 503.
        Flaky = "flaky",
        /// A session ends after three requests.
        ExpiringSessions = "expiring-sessions",
        /// Every request gets 200 and JSON that breaks off.
        Garbage = "garbage",
        /// Every request gets 200 and a web page.
        Html = "html",
        /// Every request gets 200 and 32 MiB of JSON, with no length given.
        Oversized = "oversized",
        /// Resets are accepted and do nothing.
        LiesAboutPower = "lies-about-power",
        /// Graceful shutdowns and restarts are accepted and do nothing.
        IgnoresShutdown = "ignores-shutdown",
        /// Boot overrides are accepted and do nothing.
        LiesAboutBoot = "lies-about-boot",
        /// Inserts and ejects are accepted and do nothing.
        LiesAboutMedia = "lies-about-media",
        /// BIOS settings are accepted, and dropped at the next boot without a word.
        LiesAboutSettings = "lies-about-settings",
        /// BIOS settings are accepted, and dropped at the next boot with a message.
        RejectsSettings = "rejects-settings",
        /// Updates end well, and the old version stays.
        LiesAboutFirmware = "lies-about-firmware",
        /// Media shows as inserted, but its URL is never requested.
        NeverFetchesIso = "never-fetches-iso",
        /// The agent's medium is read, and then the boot hangs.
        AgentNeverStarts = "agent-never-starts",
        /// Disks write 1 MiB a second.
        SlowDisk = "slow-disk",
        /// Disk writes fail.
        FailingDisk = "failing-disk",
        /// Disk writes succeed, but store a wrong byte.
        CorruptingDisk = "corrupting-disk",
    }
}

/// The latency and faults of a rack or a server.
#[derive(Clone, Copy, Default)]
pub(crate) struct Conditions {
    pub latency: Duration,
    faults: u32,
}

impl Conditions {
    pub fn has(self, fault: Fault) -> bool {
        self.faults & bit(fault) != 0
    }

    pub fn inject(&mut self, fault: Fault) {
        self.faults |= bit(fault);
    }

    pub fn clear(&mut self, fault: Fault) {
        self.faults &= !bit(fault);
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            latency: self.latency.saturating_add(other.latency),
            faults: self.faults | other.faults,
        }
    }
}

fn bit(fault: Fault) -> u32 {
    1 << fault as u32
}
