//! OpenStack's network_data.json, as people and tools write it: any value may be null, and
//! numbers are often quoted.

use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NetworkData {
    pub links: Vec<Link>,
    pub networks: Vec<Network>,
    pub services: Vec<Service>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Link {
    pub id: String,
    pub name: Option<String>,
    pub r#type: String,
    pub ethernet_mac_address: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub mtu: Option<u32>,
    pub bond_links: Vec<String>,
    #[serde(deserialize_with = "scalar")]
    pub bond_mode: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub bond_miimon: Option<u32>,
    #[serde(deserialize_with = "scalar")]
    pub bond_xmit_hash_policy: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub bond_lacp_rate: Option<String>,
    pub vlan_link: String,
    #[serde(deserialize_with = "scalar")]
    pub vlan_id: Option<u16>,
    pub vlan_mac_address: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Network {
    pub r#type: String,
    pub link: String,
    pub ip_address: String,
    #[serde(deserialize_with = "scalar")]
    pub netmask: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub gateway: Option<IpAddr>,
    pub routes: Vec<Route>,
    pub services: Vec<Service>,
    pub dns_nameservers: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Route {
    pub network: String,
    #[serde(deserialize_with = "scalar")]
    pub netmask: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub gateway: Option<IpAddr>,
    pub services: Vec<Service>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Service {
    pub r#type: String,
    pub address: String,
}

impl NetworkData {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let mut value = serde_json::from_slice(json)?;
        drop_blanks(&mut value);
        Ok(serde_json::from_value(value)?)
    }

    pub fn name_servers(&self) -> impl Iterator<Item = &String> {
        let routes = self.networks.iter().flat_map(|network| &network.routes);
        (self.services.iter())
            .chain(self.networks.iter().flat_map(|network| &network.services))
            .chain(routes.flat_map(|route| &route.services))
            .filter(|service| service.r#type == "dns")
            .map(|service| &service.address)
            .chain(self.networks.iter().flat_map(|network| &network.dns_nameservers))
    }
}

fn drop_blanks(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_blanks),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null() && field != "");
            fields.values_mut().for_each(drop_blanks);
        }
        _ => {}
    }
}

fn scalar<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    let text = match Value::deserialize(input)? {
        Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map(Some).map_err(|error| de::Error::custom(format!("{text:?}: {error}")))
}

/// Reads an address whose prefix length comes after a slash, or as a mask or number beside it.
pub fn prefix(address: &str, netmask: Option<&str>) -> Result<(IpAddr, u8)> {
    let (ip, mask) =
        address.split_once('/').map_or((address, netmask), |(ip, mask)| (ip, Some(mask)));
    let ip: IpAddr = ip.parse().with_context(|| format!("{address:?} is no IP address"))?;
    let mask = mask.with_context(|| format!("{address} has no netmask"))?;
    let bits = match mask.parse() {
        Ok(IpAddr::V4(mask)) if ip.is_ipv4() => Some(u128::from(mask.to_bits()) << 96),
        Ok(IpAddr::V6(mask)) if ip.is_ipv6() => Some(mask.to_bits()),
        _ => None,
    };
    let length = match bits.filter(|bits| bits.leading_ones() == bits.count_ones()) {
        Some(bits) => bits.leading_ones() as u8,
        None => mask.parse().unwrap_or(u8::MAX),
    };
    ensure!(length <= if ip.is_ipv4() { 32 } else { 128 }, "{mask:?} is no netmask for {ip}");
    Ok((ip, length))
}
