//! Our own kinds' words for the values of the API's enums.

use rackwright_proto::maintenance::v1::{DrainMode, RebootStep, Report, Timing, WindowPhase};
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::rollout::v1::{HostPhase, Order, Phase};

use super::Approval;
use crate::Spelling;
use crate::word::spell;

spell! {
    Approval {
        "Automatic" => Automatic,
        "Manual" => Manual,
    }
    WindowPhase {
        "Approved" => Approved,
        "Draining" => Draining,
        "Working" => Working,
        "Rebooting" => Rebooting,
        "Verifying" => Verifying,
        "Failed" => Failed,
        "Restoring" => Restoring,
        "Released" => Released,
        "Done" => Done,
    }
    RebootStep {
        "PowerOff" => PowerOff,
        "PowerOn" => PowerOn,
    }
    Report {
        "Staged" => Staged,
        "Verified" => Verified,
        "RebootAgain" => RebootAgain,
        "Failed" => Failed,
    }
    Timing {
        "BeforeReboot" => BeforeReboot,
        "AfterReboot" => AfterReboot,
        "Never" => Never,
    }
    DrainMode {
        "Evict" => Evict,
        "Cordon" => Cordon,
        "Skip" => Skip,
        "EvictUncordoned" => EvictUncordoned,
    }
    Phase {
        "Blocked" => Blocked,
        "Canary" => Canary,
        "Rolling" => Rolling,
        "Soaking" => Soaking,
        "Paused" => Paused,
        "Halted" => Halted,
        "Aborted" => Aborted,
        "Completed" => Completed,
    }
    HostPhase {
        "Pending" => Pending,
        "Released" => Released,
        "Working" => Working,
        "Done" => Done,
        "Skipped" => Skipped,
        "Failed" => Failed,
        "Blocked" => Blocked,
    }
    Order {
        "Pause" => Pause,
        "Resume" => Resume,
        "Retry" => Retry,
        "Abort" => Abort,
    }
    Origin {
        "Direct" => Direct,
        "Kubernetes" => Kubernetes,
    }
}
