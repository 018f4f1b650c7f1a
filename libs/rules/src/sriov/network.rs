//! A network's CNI configuration. A network is valid exactly if it has one.

use rackwright_proto::network::v1::{NetworkSpec, OvsOptions, SriovOptions, Trunk};
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Serializer, Value};

use crate::names::is_dns_label;
use crate::violation::{Rule, Violation, Violations};

/// The attachment must fit into one Kubernetes object, indented.
const LONGEST_JSON: usize = 128 << 10;

/// Keys in the order in which they are added.
#[derive(Default)]
struct Object(Map<String, Value>);

impl Object {
    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !value.is_null() && value != "" {
            self.0.insert(key.into(), value);
        }
        self
    }
}

/// Laid out as sriov-network-operator lays it out, so that a migration rewrites no attachment.
pub fn cni_config(name: &str, spec: &NetworkSpec) -> Result<String, Vec<Violation>> {
    let mut found = Violations::default();
    let mut object = |field, text: &str| objects(field, text, false, &mut found).pop();
    let capabilities = object("capabilities", &spec.capabilities);
    let ipam = object("ipam", &spec.ipam).unwrap_or_else(|| Map::new().into());
    let others = objects("meta_plugins", &spec.meta_plugins, true, &mut found);
    let plugin = match (&spec.sriov, &spec.infiniband, &spec.ovs) {
        (Some(options), None, None) => sriov(options, capabilities, &mut found),
        (None, Some(options), None) => {
            found.check_word("spec.infiniband.link_state", &options.link_state, LINK_STATES);
            Object::default()
                .with("type", "ib-sriov")
                .with("capabilities", capabilities)
                .with("link_state", &*options.link_state)
        }
        (None, None, Some(options)) => ovs(options, capabilities, &mut found),
        _ => {
            return Err(vec![Violation::new(
                Rule::InvalidValue,
                "spec",
                "needs exactly one of sriov, infiniband and ovs",
            )]);
        }
    };
    // It could never appear, so moving there would only cost the attachment that there is.
    if !spec.attachment_namespace.is_empty() && !is_dns_label(&spec.attachment_namespace) {
        found.add(
            Rule::InvalidValue,
            "spec.attachment_namespace",
            "must be at most 63 lower-case letters, digits and inner hyphens",
        );
    }
    if spec.resource_name.is_empty() {
        found.add(Rule::InvalidValue, "spec.resource_name", "is required");
    }
    if !found.0.is_empty() {
        return Err(found.0);
    }

    let plugin = plugin.with("ipam", ipam).0;
    let mut config = Object::default().with("cniVersion", "1.0.0").with("name", name).0;
    if others.is_empty() {
        config.extend(plugin);
    } else {
        config.insert(
            "plugins".into(),
            [plugin.into()].into_iter().chain(others).collect::<Vec<Value>>().into(),
        );
    }
    let mut text = Vec::new();
    config
        .serialize(&mut Serializer::with_formatter(
            &mut text,
            PrettyFormatter::with_indent(b"    "),
        ))
        .map_err(|error| vec![Violation::new(Rule::InvalidValue, "spec", error.to_string())])?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

const LINK_STATES: &[&str] = &["auto", "enable", "disable"];

fn sriov(options: &SriovOptions, capabilities: Option<Value>, found: &mut Violations) -> Object {
    let words: [(_, _, &[&str]); 5] = [
        ("spoof_check", &options.spoof_check, &["on", "off"]),
        ("trust", &options.trust, &["on", "off"]),
        ("vlan_protocol", &options.vlan_protocol, &["802.1q", "802.1Q", "802.1ad", "802.1AD"]),
        ("link_state", &options.link_state, LINK_STATES),
        ("log_level", &options.log_level, &["panic", "error", "warning", "info", "debug"]),
    ];
    for (field, word, allowed) in words {
        found.check_word(&format!("spec.sriov.{field}"), word, allowed);
    }
    at_most("spec.sriov.vlan", options.vlan, 4096, found);
    at_most("spec.sriov.vlan_qos", options.vlan_qos, 7, found);
    Object::default()
        .with("type", "sriov")
        .with("vlan", options.vlan)
        .with("spoofchk", &*options.spoof_check)
        .with("trust", &*options.trust)
        .with("vlanQoS", options.vlan_qos)
        .with("vlanProto", &*options.vlan_protocol)
        .with("min_tx_rate", options.min_tx_rate)
        .with("max_tx_rate", options.max_tx_rate)
        .with("capabilities", capabilities)
        .with("link_state", &*options.link_state)
        .with("logLevel", if options.log_level.is_empty() { "info" } else { &options.log_level })
        .with("logFile", &*options.log_file)
}

fn ovs(options: &OvsOptions, capabilities: Option<Value>, found: &mut Violations) -> Object {
    at_most("spec.ovs.vlan", options.vlan, 4095, found);
    for (index, Trunk { min_id, max_id, id }) in options.trunks.iter().enumerate() {
        at_most(
            &format!("spec.ovs.trunks[{index}]"),
            min_id.max(max_id).max(id).unwrap_or(0),
            4095,
            found,
        );
    }
    let trunk = |it: &Trunk| {
        Value::from(
            Object::default().with("minID", it.min_id).with("maxID", it.max_id).with("id", it.id).0,
        )
    };
    let trunks: Vec<_> = options.trunks.iter().map(trunk).collect();
    Object::default()
        .with("type", "ovs")
        .with("capabilities", capabilities)
        .with("bridge", &*options.bridge)
        .with("vlan", Some(options.vlan).filter(|vlan| *vlan > 0))
        .with("mtu", Some(options.mtu).filter(|mtu| *mtu > 0))
        .with("trunk", Some(trunks).filter(|trunks| !trunks.is_empty()))
        .with("interface_type", &*options.interface_type)
}

/// The JSON objects in a text: one, or with `many` a list without its brackets.
fn objects(field: &str, text: &str, many: bool, found: &mut Violations) -> Vec<Value> {
    let parsed = match many {
        _ if text.trim().is_empty() => Ok(Vec::new()),
        _ if text.len() > LONGEST_JSON => Err("is over the limit of 128 KiB".into()),
        true => serde_json::from_str(&format!("[{text}]"))
            .map_err(|error| format!("is not JSON objects joined by commas: {error}")),
        false => serde_json::from_str(text)
            .map(|value| vec![value])
            .map_err(|error| format!("is not JSON: {error}")),
    };
    let cause = match parsed {
        Ok(values) if values.iter().all(Value::is_object) => return values,
        Ok(_) if many => {
            "must be JSON objects joined by commas, with no brackets around them".into()
        }
        Ok(_) => "must be a JSON object".into(),
        Err(cause) => cause,
    };
    found.add(Rule::InvalidValue, format!("spec.{field}"), cause);
    Vec::new()
}

fn at_most(field: &str, value: u32, most: u32, found: &mut Violations) {
    if value > most {
        found.add(Rule::InvalidValue, field, format!("must be at most {most}"));
    }
}
