//! Brings the network up, and keeps it up.

mod data;
mod dhcp;
mod netlink;
mod plan;
mod step;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;
use tracing::{error, warn};

pub use self::netlink::Netlink;
use self::plan::Plan;
use self::step::{Dhcp, Step};
use super::hardware::ports;

/// Leases are renewed for as long as the result is kept.
pub async fn start(netlink: &Netlink, network_data: &[u8]) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    netlink.apply(&[Step::Up { link: "lo".into() }]).await;
    match (!network_data.is_empty()).then(|| plan_for_this_machine(network_data)) {
        Some(Ok(plan)) => {
            for link in &plan.missing {
                warn!("the network data's link {link:?} is on no port of this machine");
            }
            netlink.apply(&plan.steps).await;
            for (link, kind) in plan.clients {
                tasks.spawn(dhcp::keep_lease(netlink.clone(), link, kind));
            }
            return tasks;
        }
        Some(Err(error)) => error!("trying DHCP, as the network data is unusable: {error:#}"),
        None => {}
    }
    tasks.spawn(configure_every_port(netlink.clone()));
    tasks
}

fn plan_for_this_machine(network_data: &[u8]) -> Result<Plan> {
    plan::plan(network_data, &ports(Path::new("/"))?)
}

/// DHCP and SLAAC on all ports, also those that appear late.
async fn configure_every_port(netlink: Netlink) {
    let (mut known, mut clients) = (HashSet::new(), JoinSet::new());
    loop {
        for port in ports(Path::new("/")).unwrap_or_default() {
            if known.insert(port.name.clone()) {
                netlink.apply(&[Step::Up { link: port.name.clone() }]).await;
                for kind in [Dhcp::V4, Dhcp::V6] {
                    clients.spawn(dhcp::keep_lease(netlink.clone(), port.name.clone(), kind));
                }
            }
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
