//! Between a SriovOperatorConfig with its supported NICs and the API's config.

use k8s_openapi::api::core::v1::ConfigMap;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::{OperatorConfig, OperatorConfigSpec, SupportedNic};

use super::mirror::{signed, unsigned};
use super::{SriovOperatorConfig, SriovOperatorConfigSpec};
use crate::Problem;
use crate::kubernetes::{metadata_from_proto, metadata_to_proto};

/// `nic_ids` is the ConfigMap supported-nic-ids. Entries that [`admit_nic_ids`] refuses are left out.
pub fn config_to_proto(
    config: &SriovOperatorConfig,
    nic_ids: Option<&ConfigMap>,
    origin: Origin,
) -> OperatorConfig {
    let spec = config.spec.clone();
    let spec = OperatorConfigSpec {
        node_selector: spec.config_daemon_node_selector,
        enable_injector: spec.enable_injector,
        enable_webhook: spec.enable_operator_webhook,
        log_level: unsigned(spec.log_level),
        disable_drain: spec.disable_drain,
        configuration_mode: spec.configuration_mode,
        use_cdi: spec.use_cdi,
        disabled_plugins: spec.disable_plugins,
        enable_ovs_offload: spec.enable_ovs_offload,
        feature_gates: spec.feature_gates,
        supported_nics: nic_ids.map(supported_nics).unwrap_or_default(),
    };
    let metadata = Some(metadata_to_proto(&config.metadata, origin));
    OperatorConfig { metadata, spec: Some(spec), status: None }
}

/// The supported NICs have no place in it.
pub fn config_from_proto(config: &OperatorConfig) -> SriovOperatorConfig {
    let spec = config.spec.clone().unwrap_or_default();
    let spec = SriovOperatorConfigSpec {
        config_daemon_node_selector: spec.node_selector,
        enable_injector: spec.enable_injector,
        enable_operator_webhook: spec.enable_webhook,
        log_level: signed(spec.log_level),
        disable_drain: spec.disable_drain,
        configuration_mode: spec.configuration_mode,
        use_cdi: spec.use_cdi,
        disable_plugins: spec.disabled_plugins,
        enable_ovs_offload: spec.enable_ovs_offload,
        feature_gates: spec.feature_gates,
    };
    let metadata = metadata_from_proto(config.metadata.clone().unwrap_or_default());
    SriovOperatorConfig { metadata, spec, status: None }
}

pub fn supported_nics(nic_ids: &ConfigMap) -> Vec<SupportedNic> {
    nic_ids.data.iter().flatten().filter_map(|(_, ids)| supported_nic(ids)).collect()
}

/// The entries of supported-nic-ids that name no NIC.
pub fn admit_nic_ids(nic_ids: &ConfigMap) -> Vec<Problem> {
    let cause = "must be a vendor, a device ID and that of its virtual functions, each four hex \
        digits, such as \"8086 158b 154c\"";
    let unread = nic_ids.data.iter().flatten().filter(|(_, ids)| supported_nic(ids).is_none());
    unread.map(|(key, _)| Problem::new(format!("data[{}]", key.escape_debug()), cause)).collect()
}

/// In lower case, as the kernel reports them.
fn supported_nic(ids: &str) -> Option<SupportedNic> {
    let id = |id: &str| {
        (id.len() == 4 && id.bytes().all(|it| it.is_ascii_hexdigit())).then(|| id.to_lowercase())
    };
    let ids: Vec<_> = ids.split_whitespace().map(id).collect::<Option<_>>()?;
    let [vendor, pf_device_id, vf_device_id] = ids.try_into().ok()?;
    Some(SupportedNic { vendor, pf_device_id, vf_device_id })
}
