//! The NICs of an OpenStack guest: each is a physical function that is its own virtual function.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use rackwright_proto::network::v1::{Pf, Vf};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::device::Device;
use super::discover::{describe_pf, describe_vf};
use super::host::Host;

const CONFIG_DRIVE: &str = "/var/config";
const VERSION: &str = "openstack/2018-08-27";
const FETCH_TIMEOUT: Duration = Duration::from_secs(20);
const LARGEST_DOCUMENT: usize = 4 << 20;

pub struct MetadataService {
    pub url: String,
    pub runtime: Handle,
}

pub struct Metadata {
    instance: Instance,
    wiring: Wiring,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance {
    devices: Vec<TaggedDevice>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TaggedDevice {
    address: String,
    mac: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wiring {
    links: Vec<Port>,
    networks: Vec<Network>,
}

#[derive(Deserialize)]
struct Port {
    id: String,
    ethernet_mac_address: Option<String>,
}

#[derive(Deserialize)]
struct Network {
    link: String,
    network_id: String,
}

impl Metadata {
    /// From the config drive if it is mounted, and otherwise from the service.
    pub fn load(host: &Host, service: Option<&MetadataService>) -> Result<Self> {
        Ok(Self {
            instance: document(host, service, "meta_data.json")?,
            wiring: document(host, service, "network_data.json")?,
        })
    }

    /// A NIC under vfio-pci or in a pod shows no MAC, so `macs` keeps them by PCI address. The
    /// addresses in the metadata come last, because the guest may number its buses otherwise.
    pub fn discover(&self, host: &Host, macs: &mut BTreeMap<String, String>) -> Result<Vec<Pf>> {
        let mut pfs = Vec::new();
        for device in Device::network_controllers(host)? {
            let link = device.link().unwrap_or_default();
            if self.network_of(&link.mac).is_some() {
                macs.insert(device.name.clone(), link.mac.clone());
            }
            let tagged = self.instance.devices.iter().find(|it| it.address == device.name);
            let Some(mac) = macs.get(&device.name).or(tagged.map(|it| &it.mac)) else { continue };
            let Some(network) = self.network_of(mac) else { continue };
            pfs.push(Pf {
                mac: mac.clone(),
                net_filter: format!("openstack/NetworkID:{network}"),
                link_admin_state: String::new(),
                num_vfs: 1,
                total_vfs: 1,
                vfs: vec![Vf { mac: mac.clone(), ..describe_vf(0, &device) }],
                ..describe_pf(&device, &link)
            });
        }
        Ok(pfs)
    }

    fn network_of(&self, mac: &str) -> Option<&str> {
        let has_mac = |port: &&Port| {
            port.ethernet_mac_address.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(mac))
        };
        let ports: Vec<_> = self.wiring.links.iter().filter(has_mac).map(|it| &it.id).collect();
        let network = self.wiring.networks.iter().rfind(|network| ports.contains(&&network.link));
        network.map(|network| &*network.network_id)
    }
}

fn document<T: DeserializeOwned>(
    host: &Host,
    service: Option<&MetadataService>,
    name: &str,
) -> Result<T> {
    let file = format!("{CONFIG_DRIVE}/{VERSION}/{name}");
    if let Some(document) = host.read_json(&file)? {
        return Ok(document);
    }
    let service = service.with_context(|| format!("{file} does not exist"))?;
    let url = format!("{}/{VERSION}/{name}", service.url.trim_end_matches('/'));
    let fetch = async { tokio::time::timeout(FETCH_TIMEOUT, fetch(&url)).await? };
    let fetched = service.runtime.block_on(fetch);
    fetched.with_context(|| format!("{file} does not exist, and {url} cannot be read"))
}

async fn fetch<T: DeserializeOwned>(url: &str) -> Result<T> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let response = client.get(url.parse()?).await?;
    ensure!(response.status().is_success(), "{}", response.status());
    let body = Limited::new(response.into_body(), LARGEST_DOCUMENT).collect().await;
    Ok(serde_json::from_slice(&body.map_err(anyhow::Error::from_boxed)?.to_bytes())?)
}
