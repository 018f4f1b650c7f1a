//! The names that tools written for sriov-network-operator rely on.

/// On a network, until its attachment definition is gone.
pub const NETWORK_FINALIZER: &str = "netattdef.finalizers.sriovnetwork.openshift.io";
/// On a pool with hardware offload, until its MachineConfig is gone.
pub const POOL_FINALIZER: &str = "poolconfig.finalizers.sriovnetwork.openshift.io";

/// On a network: the namespace in which its attachment definition was made.
pub const LAST_NAMESPACE_ANNOTATION: &str =
    "operator.sriovnetwork.openshift.io/last-network-namespace";
/// On an attachment definition: the resource that its pods need, with the prefix.
pub const RESOURCE_NAME_ANNOTATION: &str = "k8s.v1.cni.cncf.io/resourceName";

/// On a Node: what its daemon asks for.
pub const STATE_ANNOTATION: &str = "sriovnetwork.openshift.io/state";
/// On a node state: how far the drain has come.
pub const CURRENT_STATE_ANNOTATION: &str = "sriovnetwork.openshift.io/current-state";

pub const IDLE: &str = "Idle";
pub const DRAIN_REQUIRED: &str = "Drain_Required";
pub const REBOOT_REQUIRED: &str = "Reboot_Required";
pub const DRAINING: &str = "Draining";
pub const DRAIN_COMPLETE: &str = "DrainComplete";
/// The reason of a drain's events, on the node state.
pub const DRAIN_EVENT: &str = "DrainController";

pub const SUPPORTED_NICS_CONFIG_MAP: &str = "supported-nic-ids";
pub const DEVICE_PLUGIN_CONFIG_MAP: &str = "device-plugin-config";
/// On that ConfigMap, with the value `true`, once the nodes' files have outgrown it.
pub const OVERFLOW_ANNOTATION: &str = "rackwright.io/overflow";

/// The DaemonSet, its service account, and the value of its pods' label `app`.
pub const DEVICE_PLUGIN: &str = "sriov-device-plugin";
/// Likewise.
pub const CONFIG_DAEMON: &str = "sriov-network-config-daemon";
