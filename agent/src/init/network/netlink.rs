//! Carries steps out.

use std::fs;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use parking_lot::Mutex;
use rtnetlink::packet_route::address::{AddressAttribute, AddressScope};
use rtnetlink::packet_route::link::LinkAttribute;
use rtnetlink::packet_route::route::RouteScope;
use rtnetlink::{Handle, LinkBond, LinkUnspec, LinkVlan, RouteMessageBuilder};
use tracing::{info, warn};

use super::step::{BondOptions, Route, Step};
use crate::init::sysfs;

#[derive(Clone)]
pub struct Netlink {
    handle: Handle,
    name_servers: Arc<Mutex<Vec<IpAddr>>>,
}

impl Netlink {
    pub fn connect() -> io::Result<Self> {
        let (connection, handle, _) = rtnetlink::new_connection()?;
        tokio::spawn(connection);
        Ok(Self { handle, name_servers: Arc::default() })
    }

    /// The addresses that reach beyond their link, each with the index of its interface.
    pub async fn addresses(&self) -> Result<Vec<(u32, IpAddr)>> {
        let messages: Vec<_> = self.handle.address().get().execute().try_collect().await?;
        let local = [AddressScope::Host, AddressScope::Link];
        let mut addresses = Vec::new();
        for message in messages.iter().filter(|it| !local.contains(&it.header.scope)) {
            for attribute in &message.attributes {
                if let AddressAttribute::Address(ip) = attribute {
                    addresses.push((message.header.index, *ip));
                }
            }
        }
        Ok(addresses)
    }

    /// Goes on after a step fails, since the rest may be enough to reach inventory.
    pub async fn apply(&self, steps: &[Step]) {
        for step in steps {
            match self.apply_one(step).await {
                Ok(()) => info!("network: {step:?}"),
                Err(error) => warn!("network: {step:?} failed: {error:#}"),
            }
        }
    }

    async fn apply_one(&self, step: &Step) -> Result<()> {
        let (links, addresses) = (self.handle.link(), self.handle.address());
        let existing = |link| index(link).map(LinkUnspec::new_with_index);
        match step {
            Step::AddBond { link, mac, options } => {
                let mut bond = bond(link, options).build();
                bond.attributes.extend(mac.map(|mac| LinkAttribute::Address(mac.into())));
                links.add(bond).execute().await?;
            }
            Step::AddVlan { link, mac, parent, id } => {
                let mut vlan = LinkVlan::new(link, index(parent)?, *id).build();
                vlan.attributes.extend(mac.map(|mac| LinkAttribute::Address(mac.into())));
                links.add(vlan).execute().await?;
            }
            Step::SetMtu { link, mtu } => {
                links.set(existing(link)?.mtu(*mtu).build()).execute().await?
            }
            Step::Join { link, bond } => {
                links.set(existing(link)?.controller(index(bond)?).build()).execute().await?;
            }
            Step::IgnoreRouters { link } => {
                fs::write(format!("/proc/sys/net/ipv6/conf/{link}/accept_ra"), "0")?;
            }
            Step::Up { link } => links.set(existing(link)?.up().build()).execute().await?,
            Step::AddAddress { link, ip, prefix } => {
                addresses.add(index(link)?, *ip, *prefix).replace().execute().await?;
            }
            Step::RemoveAddress { link, ip, prefix } => {
                let address = addresses.add(index(link)?, *ip, *prefix).message_mut().clone();
                addresses.del(address).execute().await?;
            }
            Step::AddRoute { link, route } => self.add_route(index(link)?, route).await?,
            Step::AddNameServer(server) => self.add_name_server(*server)?,
            Step::SetHostname(name) => rustix::system::sethostname(name.as_bytes())?,
        }
        Ok(())
    }

    async fn add_route(&self, index: u32, route: &Route) -> Result<()> {
        let message = RouteMessageBuilder::<IpAddr>::new()
            .destination_prefix(route.network, route.prefix)?
            .output_interface(index)
            .priority(route.metric);
        let message = match route.gateway {
            // On-link, because the address that makes the gateway a neighbour may come later.
            Some(gateway) => message.gateway(gateway)?.onlink(),
            None => message.scope(RouteScope::Link),
        };
        Ok(self.handle.route().add(message.build()).replace().execute().await?)
    }

    fn add_name_server(&self, server: IpAddr) -> io::Result<()> {
        let mut servers = self.name_servers.lock();
        if !servers.contains(&server) {
            servers.push(server);
        }
        let lines = servers.iter().map(|server| format!("nameserver {server}\n"));
        // A dead first server must leave time for the second before the connection times out.
        fs::write("/etc/resolv.conf", lines.collect::<String>() + "options timeout:2\n")
    }
}

pub fn index(link: &str) -> Result<u32> {
    sysfs::number(format!("/sys/class/net/{link}/ifindex"))
        .with_context(|| format!("{link} does not exist"))
}

fn bond(name: &str, options: &BondOptions) -> rtnetlink::LinkMessageBuilder<LinkBond> {
    let mut bond =
        LinkBond::new(name).mode(options.mode.into()).miimon(options.monitor_milliseconds);
    if let Some(policy) = options.hash_policy {
        bond = bond.xmit_hash_policy(policy.into());
    }
    if let Some(rate) = options.lacp_rate {
        bond = bond.ad_lacp_rate(rate.into());
    }
    bond
}
