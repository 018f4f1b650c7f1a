//! Finalizers, labels, annotations and condition types.

/// On a host, until its deletion is finished.
pub const HOST_FINALIZER: &str = "baremetalhost.metal3.io";
/// On a HardwareData that inspection made, until its host's deletion starts.
pub const HARDWARE_DATA_FINALIZER: &str = "baremetalhost.metal3.io/hardwareData";
/// On a BMC Secret, until just before its host's own finalizer goes.
pub const SECRET_FINALIZER: &str = "baremetalhost.metal3.io/secret";
/// On a DataImage, until nothing is attached, or its host is detached or gone.
pub const DATA_IMAGE_FINALIZER: &str = "dataimage.metal3.io";
/// On a BMCEventSubscription, until its BMC no longer has it.
pub const SUBSCRIPTION_FINALIZER: &str = "bmceventsubscription.metal3.io";
/// On a PreprovisioningImage, by its builder.
pub const PREPROVISIONING_IMAGE_FINALIZER: &str = "preprovisioningimage.metal3.io";

/// On every Secret that a host uses, with [`ENVIRONMENT_LABEL_VALUE`].
pub const ENVIRONMENT_LABEL: &str = "environment.metal3.io";
pub const ENVIRONMENT_LABEL_VALUE: &str = "baremetal";

pub const PAUSED_ANNOTATION: &str = "baremetalhost.metal3.io/paused";
pub const DETACHED_ANNOTATION: &str = "baremetalhost.metal3.io/detached";
pub const STATUS_ANNOTATION: &str = "baremetalhost.metal3.io/status";
/// Alone, one reboot. With `/` and a suffix, a hold.
pub const REBOOT_ANNOTATION: &str = "reboot.metal3.io";
pub const INSPECT_ANNOTATION: &str = "inspect.metal3.io";
pub const HARDWARE_DETAILS_ANNOTATION: &str = "inspect.metal3.io/hardwaredetails";
/// Set by `clusterctl move` just before it deletes the original of a host.
pub const DELETE_FOR_MOVE_ANNOTATION: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
/// Reserved for Rackwright's own settings.
pub const RACKWRIGHT_ANNOTATION_PREFIX: &str = "rackwright.io/";
/// Names the host's node, as `NODE` or `CLUSTER/NODE`.
pub const NODE_ANNOTATION: &str = "rackwright.io/node";
/// A JSON list of root device hints, for disks that are never written.
pub const SPARE_DISKS_ANNOTATION: &str = "rackwright.io/spare-disks";
/// How disks are erased when the host is deprovisioned.
pub const ERASE_ANNOTATION: &str = "rackwright.io/erase";
/// Names a Secret whose `ca.crt` holds the only authorities to trust for the BMC.
pub const BMC_CA_SECRET_ANNOTATION: &str = "rackwright.io/bmc-ca-secret";
/// The SHA-256 of the only certificate to accept from the BMC.
pub const BMC_CERTIFICATE_ANNOTATION: &str = "rackwright.io/bmc-certificate-sha256";
/// With `true`, the BMC is asked for the boot MAC.
pub const DISCOVER_BOOT_MAC_ANNOTATION: &str = "rackwright.io/discover-boot-mac";
/// On a HostFirmwareComponents: a JSON object from component to the checksum of its image.
pub const FIRMWARE_CHECKSUMS_ANNOTATION: &str = "rackwright.io/firmware-checksums";
/// Likewise, to the version that its image holds.
pub const FIRMWARE_VERSIONS_ANNOTATION: &str = "rackwright.io/firmware-versions";

pub const MANAGEABLE_CONDITION: &str = "Manageable";
pub const AVAILABLE_CONDITION: &str = "AvailableForProvisioning";
pub const PROVISIONED_CONDITION: &str = "Provisioned";
pub const READY_CONDITION: &str = "Ready";
pub const PROGRESSING_CONDITION: &str = "Progressing";
pub const HEALTHY_CONDITION: &str = "Healthy";

/// On a HostFirmwareSettings or HostFirmwareComponents: the host is not as the spec asks.
pub const CHANGE_DETECTED_CONDITION: &str = "ChangeDetected";
pub const SUCCESS_REASON: &str = "Success";
pub const CONFIGURATION_ERROR_REASON: &str = "ConfigurationError";
pub const OK_REASON: &str = "OK";
pub const INVALID_COMPONENT_REASON: &str = "InvalidComponent";
/// Rackwright's own: some of `status.updates` are not verified yet.
pub const FLASHING_REASON: &str = "Flashing";

/// On a PreprovisioningImage, beside [`READY_CONDITION`]: it cannot be built.
pub const ERROR_CONDITION: &str = "Error";
pub const IMAGE_SUCCESS_REASON: &str = "ImageSuccess";
pub const MISSING_NETWORK_DATA_REASON: &str = "MissingNetworkData";
pub const IMAGE_BUILD_INVALID_REASON: &str = "ImageBuildInvalid";
