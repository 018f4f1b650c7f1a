//! The SR-IOV device plugin's file for one node, as sriov-network-operator writes it.

use rackwright_proto::network::v1::{NodePolicySpec, Pf, SupportedNic};
use rackwright_rules::sriov::matches_net_filter;
use serde::Serialize;

use crate::rulebook::Policy;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Resource<'a> {
    resource_name: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    exclude_topology: bool,
    selectors: Selectors<'a>,
    #[serde(rename = "SelectorObj")]
    selector_object: (),
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Selectors<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    vendors: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    devices: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    drivers: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pci_addresses: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pf_names: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    root_devices: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    link_types: Vec<&'a str>,
    #[serde(rename = "IsRdma")]
    is_rdma: bool,
    #[serde(rename = "NeedVhostNet")]
    need_vhost_net: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    vdpa_type: &'a str,
}

/// Every policy that selects the node has its say, also one that lost the merge.
pub fn config(policies: &[&Policy], nics: &[Pf], supported: &[SupportedNic]) -> String {
    let mut resources = Vec::<Resource<'_>>::new();
    for Policy { spec, .. } in policies {
        let known = resources.iter().position(|it| it.resource_name == spec.resource_name);
        let index = known.unwrap_or_else(|| {
            let NodePolicySpec { resource_name, is_rdma, need_vhost_net, vdpa_type, .. } = spec;
            let selectors = Selectors {
                is_rdma: *is_rdma,
                need_vhost_net: *need_vhost_net,
                vdpa_type,
                ..Selectors::default()
            };
            resources.push(Resource {
                resource_name,
                exclude_topology: false,
                selectors,
                selector_object: (),
            });
            resources.len() - 1
        });
        resources[index].exclude_topology = spec.exclude_topology;
        resources[index].selectors.add(spec, nics, supported);
    }
    serde_json::json!({ "resourceList": Some(resources).filter(|it| !it.is_empty()) }).to_string()
}

impl<'a> Selectors<'a> {
    fn add(&mut self, spec: &'a NodePolicySpec, nics: &'a [Pf], supported: &'a [SupportedNic]) {
        let is_vfio = spec.device_type == "vfio-pci";
        let link_type =
            if spec.link_type.eq_ignore_ascii_case("ib") { "infiniband" } else { "ether" };
        join(&mut self.drivers, is_vfio.then_some("vfio-pci"));
        join(&mut self.link_types, (!is_vfio && !spec.link_type.is_empty()).then_some(link_type));

        let Some(selector) = &spec.nic_selector else { return };
        let model = supported.iter().find(|nic| nic.pf_device_id == selector.device_id);
        let device = if spec.num_vfs == 0 {
            Some(&selector.device_id)
        } else {
            model.map(|it| &it.vf_device_id)
        };
        let filtered = nics.iter().filter(|nic| matches_net_filter(&selector.net_filter, nic));
        join(&mut self.vendors, [selector.vendor.as_str()]);
        join(&mut self.devices, device.map(String::as_str));
        join(&mut self.pci_addresses, filtered.map(|nic| nic.pci_address.as_str()));
        join(&mut self.pf_names, selector.pf_names.iter().map(String::as_str));
        join(&mut self.root_devices, selector.root_devices.iter().map(String::as_str));
    }
}

fn join<'a>(list: &mut Vec<&'a str>, items: impl IntoIterator<Item = &'a str>) {
    for item in items {
        if !item.is_empty() && !list.contains(&item) {
            list.push(item);
        }
    }
}
