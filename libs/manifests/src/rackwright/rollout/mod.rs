//! Rollout: one change to many hosts.

mod convert;
mod roster;
mod spec;
mod status;

pub(crate) use convert::rollout_rules;
pub use convert::{rollout_field, rollout_from_proto, rollout_to_proto, unreadable_rollout};
pub use roster::{HostGroup, HostTrouble};
pub use spec::*;
pub use status::{RolloutCounts, RolloutStatus, rollout_status};

/// Holds a Rollout until its open windows have closed.
pub const ROLLOUT_FINALIZER: &str = "rackwright.io/rollout";
