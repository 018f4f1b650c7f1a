//! The API's field names, as the resources spell them.

use rackwright_proto::network::v1::Objection;
use rackwright_rules::Violation;

use crate::Problem;
use crate::error::camel_case;

/// The fields that are not simply in camel case. Empty for one that the resources do without.
const IRREGULAR: &[(&str, &str)] = &[
    ("sriov", ""),
    ("infiniband", ""),
    ("ovs", ""),
    ("attachment_namespace", "networkNamespace"),
    ("vlan_qos", "vlanQoS"),
    ("vlan_protocol", "vlanProto"),
    ("spoof_check", "spoofChk"),
    ("trunks", "trunk"),
    ("min_id", "minID"),
    ("max_id", "maxID"),
    ("device_id", "deviceID"),
    ("eswitch_mode", "eSwitchMode"),
    ("enable_webhook", "enableOperatorWebhook"),
    ("use_cdi", "useCDI"),
    ("disabled_plugins", "disablePlugins"),
    ("selector", "nodeSelector"),
    ("ovs_offload_name", "ovsHardwareOffloadConfig.name"),
];

/// Such as `spec.nicSelector.deviceID` for `spec.nic_selector.device_id`.
pub fn resource_field(api_field: &str) -> String {
    if api_field == "spec.attachment_name" {
        return "metadata.name".into();
    }
    let spell = |step: &str| {
        let (name, index) = step.split_at(step.find('[').unwrap_or(step.len()));
        let irregular = IRREGULAR.iter().find(|(api, _)| *api == name);
        irregular.map_or_else(|| camel_case(name), |(_, spelt)| (*spelt).into()) + index
    };
    Vec::from_iter(api_field.split('.').map(spell).filter(|step| !step.is_empty())).join(".")
}

pub fn objection_from_proto(objection: &Objection) -> Problem {
    Problem::new(resource_field(&objection.field), &objection.message)
}

/// Respells each field that an error of the API names before a colon, and no quoted text.
pub fn resource_error(api_error: &str) -> String {
    let mut is_quoted = false;
    let respell = |word: &str| {
        let field = word.trim_end().strip_suffix(':').filter(|it| it.starts_with("spec."));
        let respelt = match field {
            Some(field) if !is_quoted => resource_field(field) + &word[field.len()..],
            _ => word.into(),
        };
        is_quoted ^= (word.matches('"').count() - word.matches("\\\"").count()) % 2 == 1;
        respelt
    };
    api_error.split_inclusive(char::is_whitespace).map(respell).collect()
}

pub(super) fn problems(violations: Vec<Violation>) -> Vec<Problem> {
    violations.into_iter().map(|it| Problem::new(resource_field(&it.field), it.message)).collect()
}
