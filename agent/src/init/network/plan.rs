//! Turns network data and the machine's ports into ordered steps. Changes nothing.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result, bail, ensure};

use super::data::{Link, Network, NetworkData, prefix};
use super::step::{BondOptions, Dhcp, Mac, Route, Step, parse_mac};
use crate::init::hardware::Port;

// Each in the kernel's order.
const BOND_MODES: [&str; 7] = [
    "balance-rr",
    "active-backup",
    "balance-xor",
    "broadcast",
    "802.3ad",
    "balance-tlb",
    "balance-alb",
];
const HASH_POLICIES: [&str; 6] =
    ["layer2", "layer3+4", "layer2+3", "encap2+3", "encap3+4", "vlan+srcmac"];
const LACP_RATES: [&str; 2] = ["slow", "fast"];
const LACP: u8 = 4;

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub clients: Vec<(String, Dhcp)>,
    /// Links that were left out because their port is not there. A dead card is no reason to
    /// give up on the others.
    pub missing: Vec<String>,
}

pub fn plan(json: &[u8], ports: &[Port]) -> Result<Plan> {
    let data = NetworkData::parse(json)?;
    let mut planner = Planner {
        data: &data,
        ports,
        plan: Plan::default(),
        names: HashMap::new(),
        order: Vec::new(),
    };
    for link in &data.links {
        planner.link(&link.id, 0)?;
    }
    planner.raise_links();
    let mut usable = false;
    for network in &data.networks {
        if let Some(link) = planner.link(&network.link, 0)? {
            planner
                .network(network, link)
                .with_context(|| format!("network on {:?}", network.link))?;
            usable = true;
        }
    }
    ensure!(usable, "none of its networks is on a port of this machine");
    for server in data.name_servers() {
        let server = server.parse().with_context(|| format!("name server {server:?}"))?;
        planner.plan.steps.push(Step::AddNameServer(server));
    }
    Ok(planner.plan)
}

struct Planner<'a> {
    data: &'a NetworkData,
    ports: &'a [Port],
    plan: Plan,
    /// The kernel's name for each link that has been planned, if it can exist.
    names: HashMap<&'a str, Option<String>>,
    /// Those that can, each after the links beneath it.
    order: Vec<(&'a str, String)>,
}

impl<'a> Planner<'a> {
    fn link(&mut self, id: &'a str, depth: usize) -> Result<Option<String>> {
        if let Some(name) = self.names.get(id) {
            return Ok(name.clone());
        }
        ensure!(depth <= self.data.links.len(), "link {id:?} is built on itself");
        let link = self.data.links.iter().find(|link| link.id == id);
        let link = link.with_context(|| format!("there is no link {id:?}"))?;
        let name = match link.r#type.as_str() {
            "bond" => self.bond(link, depth),
            "vlan" => self.vlan(link, depth),
            _ => self.port(link),
        };
        let name = name.with_context(|| format!("link {id:?}"))?;
        match &name {
            Some(name) => {
                let mtu = link.mtu.filter(|&mtu| mtu > 0);
                self.plan.steps.extend(mtu.map(|mtu| Step::SetMtu { link: name.clone(), mtu }));
                self.order.push((id, name.clone()));
            }
            None => self.plan.missing.push(id.into()),
        }
        self.names.insert(id, name.clone());
        Ok(name)
    }

    fn port(&self, link: &Link) -> Result<Option<String>> {
        let wanted = mac(link.ethernet_mac_address.as_deref())?;
        let is_it = |port: &&Port| match wanted {
            Some(_) => parse_mac(&port.mac) == wanted,
            None => port.name == *link.name.as_ref().unwrap_or(&link.id),
        };
        Ok(self.ports.iter().find(is_it).map(|port| port.name.clone()))
    }

    fn bond(&mut self, link: &'a Link, depth: usize) -> Result<Option<String>> {
        let mode = choice("bond_mode", link.bond_mode.as_deref(), &BOND_MODES)?.unwrap_or(0);
        let lacp_rate = choice("bond_lacp_rate", link.bond_lacp_rate.as_deref(), &LACP_RATES)?;
        let hash_policy = link.bond_xmit_hash_policy.as_deref();
        let options = BondOptions {
            mode,
            hash_policy: choice("bond_xmit_hash_policy", hash_policy, &HASH_POLICIES)?,
            // The kernel refuses it in other modes.
            lacp_rate: lacp_rate.filter(|_| mode == LACP),
            // Unmonitored, as is the kernel's default, a bond would keep using a dead port.
            monitor_milliseconds: link.bond_miimon.unwrap_or(100),
        };
        let mut members = Vec::new();
        for member in &link.bond_links {
            members.extend(self.link(member, depth + 1)?);
        }
        if members.is_empty() {
            return Ok(None);
        }
        // An ID may be too long for an interface name.
        let earlier = self.plan.steps.iter().filter(|step| matches!(step, Step::AddBond { .. }));
        let bond = format!("bond{}", earlier.count());
        let mac = mac(link.ethernet_mac_address.as_deref())?;
        self.plan.steps.push(Step::AddBond { link: bond.clone(), mac, options });
        self.plan
            .steps
            .extend(members.into_iter().map(|link| Step::Join { link, bond: bond.clone() }));
        Ok(Some(bond))
    }

    fn vlan(&mut self, link: &'a Link, depth: usize) -> Result<Option<String>> {
        let id = link.vlan_id.filter(|&id| id < 4095).context("vlan_id must be from 0 to 4094")?;
        let Some(parent) = self.link(&link.vlan_link, depth + 1)? else { return Ok(None) };
        let mac = mac(link.vlan_mac_address.as_deref().or(link.ethernet_mac_address.as_deref()))?;
        let name = format!("{parent}.{id}");
        self.plan.steps.push(Step::AddVlan { link: name.clone(), mac, parent, id });
        Ok(Some(name))
    }

    /// Last, because a port that is up cannot join a bond.
    fn raise_links(&mut self) {
        for (id, link) in &self.order {
            let has_ipv6 =
                |network: &Network| network.link == *id && network.r#type.starts_with("ipv6");
            if !self.data.networks.iter().any(has_ipv6) {
                self.plan.steps.push(Step::IgnoreRouters { link: link.clone() });
            }
            self.plan.steps.push(Step::Up { link: link.clone() });
        }
    }

    fn network(&mut self, network: &Network, link: String) -> Result<()> {
        let client = match network.r#type.as_str() {
            "ipv4" | "ipv6" => {
                let (ip, prefix) = prefix(&network.ip_address, network.netmask.as_deref())?;
                self.plan.steps.push(Step::AddAddress { link: link.clone(), ip, prefix });
                None
            }
            "ipv4_dhcp" => Some(Dhcp::V4),
            "ipv6_dhcp" | "ipv6_dhcpv6-stateful" => Some(Dhcp::V6),
            "ipv6_dhcpv6-stateless" => Some(Dhcp::V6Stateless),
            // The kernel does this by itself.
            "ipv6_slaac" => None,
            other => bail!("the type {other:?} is unknown"),
        };
        self.plan.clients.extend(client.map(|client| (link.clone(), client)));

        let mut routes = Vec::new();
        if let Some(gateway) = network.gateway {
            let anywhere: IpAddr = if gateway.is_ipv4() {
                Ipv4Addr::UNSPECIFIED.into()
            } else {
                Ipv6Addr::UNSPECIFIED.into()
            };
            routes.push(((anywhere, 0), Some(gateway)));
        }
        for route in &network.routes {
            routes.push((prefix(&route.network, route.netmask.as_deref())?, route.gateway));
        }
        for ((network, prefix), gateway) in routes {
            // Of two routes to one network, the one that is listed first wins.
            let earlier =
                self.plan.steps.iter().filter(|step| matches!(step, Step::AddRoute { .. }));
            let gateway = gateway.filter(|gateway| !gateway.is_unspecified());
            let route = Route { network, prefix, gateway, metric: earlier.count() as u32 + 1 };
            self.plan.steps.push(Step::AddRoute { link: link.clone(), route });
        }
        Ok(())
    }
}

fn mac(text: Option<&str>) -> Result<Option<Mac>> {
    text.map(|text| parse_mac(text).with_context(|| format!("{text:?} is no MAC address")))
        .transpose()
}

/// Reads a bond option, which is given by name or by number.
fn choice(field: &str, value: Option<&str>, names: &[&str]) -> Result<Option<u8>> {
    let Some(value) = value else { return Ok(None) };
    let found =
        (0u8..).zip(names).find(|(number, name)| value == **name || value.parse() == Ok(*number));
    let (number, _) =
        found.with_context(|| format!("{field} {value:?} is none of {}", names.join(", ")))?;
    Ok(Some(number))
}
