//! The names that operators written for NVIDIA's maintenance-operator rely on.

pub const FINALIZER: &str = "maintenance.nvidia.com/finalizer";
/// With the value `true`, the request never counts as abandoned.
pub const KEEP_ANNOTATION: &str = "maintenance.nvidia.com/garbage-collector.ignore";
/// When the request first became ready, in RFC 3339.
pub const READY_TIME_ANNOTATION: &str = "maintenance.nvidia.com/ready-time";
/// The reason of the event for each new reason of `Ready`, which is its message.
pub const CONDITION_CHANGED_EVENT: &str = "ConditionChanged";

pub const READY_CONDITION: &str = "Ready";
/// Present once the claim has failed, expired or been denied.
pub const FAILED_CONDITION: &str = "Failed";
/// Written by the requestor alone.
pub const REQUESTOR_FAILED_CONDITION: &str = "RequestorFailed";

pub const PENDING_REASON: &str = "Pending";
pub const SCHEDULED_REASON: &str = "Scheduled";
pub const CORDON_REASON: &str = "Cordon";
pub const WAIT_FOR_PODS_REASON: &str = "WaitForPodCompletion";
pub const DRAINING_REASON: &str = "Draining";
pub const READY_REASON: &str = "Ready";
pub const REQUESTOR_FAILED_REASON: &str = "RequestorFailed";
pub const FAILED_REASON: &str = "FailedMaintenance";
