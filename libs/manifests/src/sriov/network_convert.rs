//! Between the three kinds of network and the API's one.

use kube::api::ObjectMeta;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::{
    self as api, InfinibandOptions, Network, NetworkSpec, OvsOptions, SriovOptions,
};
use ring::digest::{SHA256, digest};
use serde::Serialize;

use super::mirror::{signed, unsigned};
use super::network::*;
use crate::kubernetes::{metadata_from_proto, metadata_to_proto};
use crate::schema::Int;

const LONGEST_NAME: usize = 253;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NetworkKind {
    Sriov,
    Infiniband,
    Ovs,
}

impl NetworkKind {
    pub const ALL: [Self; 3] = [Self::Sriov, Self::Infiniband, Self::Ovs];

    pub fn of(spec: &NetworkSpec) -> Self {
        match (&spec.infiniband, &spec.ovs) {
            (Some(_), _) => Self::Infiniband,
            (_, Some(_)) => Self::Ovs,
            _ => Self::Sriov,
        }
    }

    /// As manifests spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sriov => "SriovNetwork",
            Self::Infiniband => "SriovIBNetwork",
            Self::Ovs => "OVSNetwork",
        }
    }

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Sriov => ".sriov",
            Self::Infiniband => ".ib",
            Self::Ovs => ".ovs",
        }
    }

    /// What the API calls the object of this kind and name.
    pub fn record_name(self, name: &str) -> String {
        let suffix = self.suffix();
        if name.len() + suffix.len() <= LONGEST_NAME {
            return format!("{name}{suffix}");
        }
        let hash = digest(&SHA256, name.as_bytes());
        let hash: String = hash.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        let tail = format!("-{hash}{suffix}");
        let head = &name[..name.floor_char_boundary(LONGEST_NAME - tail.len())];
        format!("{}{tail}", head.trim_end_matches('.'))
    }
}

/// The kind and name of the object that a record stands for. One that was made over gRPC under a
/// name of its own keeps that.
pub fn network_object(network: &Network) -> (NetworkKind, &str) {
    let name = network.metadata.as_ref().map_or("", |metadata| &metadata.name);
    let Some(spec) = &network.spec else { return (NetworkKind::Sriov, name) };
    let kind = NetworkKind::of(spec);
    let is_object = kind.record_name(&spec.attachment_name) == name;
    (kind, if is_object { &spec.attachment_name } else { name })
}

/// What the three kinds have in common.
pub trait NetworkResource {
    const KIND: NetworkKind;

    fn to_proto(&self, origin: Origin) -> Network;
}

/// A network of any kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum AnyNetwork {
    Sriov(SriovNetwork),
    Infiniband(SriovIbNetwork),
    Ovs(OvsNetwork),
}

impl AnyNetwork {
    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Sriov(network) => &network.metadata,
            Self::Infiniband(network) => &network.metadata,
            Self::Ovs(network) => &network.metadata,
        }
    }
}

pub fn network_to_proto(network: &AnyNetwork, origin: Origin) -> Network {
    match network {
        AnyNetwork::Sriov(network) => network.to_proto(origin),
        AnyNetwork::Infiniband(network) => network.to_proto(origin),
        AnyNetwork::Ovs(network) => network.to_proto(origin),
    }
}

macro_rules! network_resource {
    ($resource:ty, $kind:ident, $field:ident: $options:ident) => {
        impl NetworkResource for $resource {
            const KIND: NetworkKind = NetworkKind::$kind;

            fn to_proto(&self, origin: Origin) -> Network {
                let mut metadata = metadata_to_proto(&self.metadata, origin);
                let record_name = Self::KIND.record_name(&metadata.name);
                let spec = NetworkSpec {
                    attachment_name: std::mem::replace(&mut metadata.name, record_name),
                    attachment_namespace: self.spec.network_namespace.clone(),
                    resource_name: self.spec.resource_name.clone(),
                    ipam: self.spec.ipam.clone(),
                    capabilities: self.spec.capabilities.clone(),
                    meta_plugins: self.spec.meta_plugins.clone(),
                    $field: Some($options(&self.spec)),
                    ..NetworkSpec::default()
                };
                Network { metadata: Some(metadata), spec: Some(spec), status: None }
            }
        }
    };
}

network_resource!(SriovNetwork, Sriov, sriov: sriov_options);
network_resource!(SriovIbNetwork, Infiniband, infiniband: infiniband_options);
network_resource!(OvsNetwork, Ovs, ovs: ovs_options);

fn sriov_options(spec: &SriovNetworkSpec) -> SriovOptions {
    let rate = |rate: Int| u64::try_from(rate).unwrap_or(0);
    SriovOptions {
        vlan: unsigned(spec.vlan),
        vlan_qos: unsigned(spec.vlan_qos),
        vlan_protocol: spec.vlan_proto.clone(),
        spoof_check: spec.spoof_chk.clone(),
        trust: spec.trust.clone(),
        link_state: spec.link_state.clone(),
        min_tx_rate: spec.min_tx_rate.map(rate),
        max_tx_rate: spec.max_tx_rate.map(rate),
        log_level: spec.log_level.clone(),
        log_file: spec.log_file.clone(),
    }
}

fn infiniband_options(spec: &SriovIbNetworkSpec) -> InfinibandOptions {
    InfinibandOptions { link_state: spec.link_state.clone() }
}

fn ovs_options(spec: &OvsNetworkSpec) -> OvsOptions {
    let trunk = |trunk: &Trunk| api::Trunk {
        min_id: trunk.min_id.map(unsigned),
        max_id: trunk.max_id.map(unsigned),
        id: trunk.id.map(unsigned),
    };
    OvsOptions {
        bridge: spec.bridge.clone(),
        vlan: unsigned(spec.vlan),
        mtu: unsigned(spec.mtu),
        trunks: spec.trunk.iter().map(trunk).collect(),
        interface_type: spec.interface_type.clone(),
    }
}

pub fn network_from_proto(network: &Network) -> AnyNetwork {
    let (kind, name) = network_object(network);
    let metadata = metadata_from_proto(network.metadata.clone().unwrap_or_default());
    let metadata = ObjectMeta { name: Some(name.into()), ..metadata };
    let spec = network.spec.clone().unwrap_or_default();
    let NetworkSpec { resource_name, ipam, capabilities, meta_plugins, .. } = spec;
    let network_namespace = spec.attachment_namespace;
    match kind {
        NetworkKind::Sriov => {
            let options = spec.sriov.unwrap_or_default();
            let spec = SriovNetworkSpec {
                network_namespace,
                resource_name,
                capabilities,
                ipam,
                meta_plugins,
                link_state: options.link_state,
                vlan: signed(options.vlan),
                vlan_qos: signed(options.vlan_qos),
                vlan_proto: options.vlan_protocol,
                spoof_chk: options.spoof_check,
                trust: options.trust,
                min_tx_rate: options.min_tx_rate.map(signed),
                max_tx_rate: options.max_tx_rate.map(signed),
                log_level: options.log_level,
                log_file: options.log_file,
            };
            AnyNetwork::Sriov(SriovNetwork { metadata, spec, status: None })
        }
        NetworkKind::Infiniband => {
            let InfinibandOptions { link_state } = spec.infiniband.unwrap_or_default();
            let spec = SriovIbNetworkSpec {
                network_namespace,
                resource_name,
                capabilities,
                ipam,
                meta_plugins,
                link_state,
            };
            AnyNetwork::Infiniband(SriovIbNetwork { metadata, spec, status: None })
        }
        NetworkKind::Ovs => {
            let options = spec.ovs.unwrap_or_default();
            let trunk = |trunk: &api::Trunk| Trunk {
                min_id: trunk.min_id.map(signed),
                max_id: trunk.max_id.map(signed),
                id: trunk.id.map(signed),
            };
            let spec = OvsNetworkSpec {
                network_namespace,
                resource_name,
                capabilities,
                ipam,
                meta_plugins,
                bridge: options.bridge,
                vlan: signed(options.vlan),
                mtu: signed(options.mtu),
                trunk: options.trunks.iter().map(trunk).collect(),
                interface_type: options.interface_type,
            };
            AnyNetwork::Ovs(OvsNetwork { metadata, spec, status: None })
        }
    }
}
