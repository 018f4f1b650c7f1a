//! DHCP clients. The life of a lease is the same in both versions; only the messages differ.

#[cfg(test)]
mod tests;
mod v4;
mod v6;
mod wire;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::warn;

use self::wire::Wire;
use super::netlink::{self, Netlink};
use super::step::{Dhcp, Step, parse_mac};
use crate::init::sysfs;

const ALL_DHCPV6_SERVERS: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 1, 2);
/// Behind the routes of the network data.
const FIRST_METRIC: u32 = 1000;
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
struct Lease<Server> {
    address: Option<(IpAddr, u8)>,
    /// What follows from having the address: routes, name servers and the like.
    settings: Vec<Step>,
    server: Server,
    lifetime: Duration,
}

trait Protocol {
    type Server;

    /// `None` if no server granted a lease this time.
    async fn acquire(&self) -> Option<Lease<Self::Server>>;

    /// Asks the lease's own server or, once that seems gone, any.
    async fn extend(
        &self,
        lease: &Lease<Self::Server>,
        ask_anyone: bool,
    ) -> Extension<Self::Server>;
}

enum Extension<Server> {
    Granted(Lease<Server>),
    Refused,
    Unanswered,
}

pub async fn keep_lease(netlink: Netlink, link: String, kind: Dhcp) {
    while sysfs::text(format!("/sys/class/net/{link}/carrier")) != "1" {
        sleep(RETRY / 5).await;
    }
    if let Err(error) = run_client(&netlink, &link, kind).await {
        warn!("cannot run DHCP ({kind:?}) on {link}: {error:#}");
    }
}

async fn run_client(netlink: &Netlink, link: &str, kind: Dhcp) -> Result<()> {
    let index = netlink::index(link)?;
    let mac = sysfs::text(format!("/sys/class/net/{link}/address"));
    let mac = parse_mac(&mac).context("it has no MAC address")?;
    let apply = |steps: Vec<Step>| async move { netlink.apply(&steps).await };
    if kind == Dhcp::V4 {
        let servers = SocketAddr::from((Ipv4Addr::BROADCAST, 67));
        let wire = Wire::on_link(link, (Ipv4Addr::UNSPECIFIED, 68).into(), servers)?;
        let client = v4::Client { wire, link: link.into(), mac, metric: FIRST_METRIC + index };
        maintain(&client, link, apply).await
    } else {
        let servers = SocketAddrV6::new(ALL_DHCPV6_SERVERS, 547, 0, index).into();
        let wire = Wire::on_link(link, (Ipv6Addr::UNSPECIFIED, 546).into(), servers)?;
        maintain(&v6::Client { wire, mac, wants_address: kind == Dhcp::V6 }, link, apply).await
    }
}

async fn maintain<Applied: Future<Output = ()>>(
    client: &impl Protocol,
    link: &str,
    apply: impl Fn(Vec<Step>) -> Applied,
) -> ! {
    let mut held: Option<Lease<_>> = None;
    loop {
        let next = match &held {
            Some(lease) => renew(client, lease).await,
            None => client.acquire().await,
        };
        let steps = changes(link, held.as_ref(), next.as_ref());
        if !steps.is_empty() {
            apply(steps).await;
        }
        if next.is_none() {
            sleep(RETRY).await;
        }
        held = next;
    }
}

/// Waits for the time to renew. `None` once the lease is lost.
async fn renew<P: Protocol>(client: &P, lease: &Lease<P::Server>) -> Option<Lease<P::Server>> {
    let began = Instant::now();
    let attempts = async {
        sleep(lease.lifetime / 2).await;
        loop {
            match client.extend(lease, began.elapsed() > lease.lifetime * 7 / 8).await {
                Extension::Granted(lease) => return Some(lease),
                Extension::Refused => return None,
                Extension::Unanswered => sleep(lease.lifetime / 32).await,
            }
        }
    };
    timeout_at(began + lease.lifetime, attempts).await.ok()?
}

fn changes<S>(link: &str, old: Option<&Lease<S>>, new: Option<&Lease<S>>) -> Vec<Step> {
    let [old_address, new_address] = [old, new].map(|lease| lease?.address);
    let [old_settings, new_settings] = [old, new].map(|lease| lease.map(|lease| &lease.settings));
    let mut steps = Vec::new();
    if old_address != new_address {
        let link = || link.to_owned();
        steps.extend(old_address.map(|(ip, prefix)| Step::RemoveAddress {
            link: link(),
            ip,
            prefix,
        }));
        steps.extend(new_address.map(|(ip, prefix)| Step::AddAddress { link: link(), ip, prefix }));
    }
    if old_address != new_address || old_settings != new_settings {
        steps.extend(new_settings.into_iter().flatten().cloned());
    }
    steps
}
