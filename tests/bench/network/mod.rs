//! What SR-IOV networks and policy edits cost.

mod cluster;
mod direct;

use rackwright_proto::network::v1::{NodeNics, Pf, SyncState};

const AT_ONCE: usize = 16;

pub async fn networks_and_policies() {
    println!(
        "\nGateway and network service  seconds  CPU seconds  API requests  resident MiB  of it code"
    );
    cluster::new_networks().await;
    cluster::policy_edit().await;
    direct::policy_edits().await;
}

/// A debug build shows only that the benchmark works.
const fn sized(count: usize) -> usize {
    if cfg!(debug_assertions) { count / 10 } else { count }
}

/// A card with two ports.
pub fn nics() -> NodeNics {
    let port = |index| Pf {
        name: format!("ens1f{index}"),
        pci_address: format!("0000:3b:00.{index}"),
        vendor: "8086".into(),
        device_id: "158b".into(),
        driver: "i40e".into(),
        mtu: 1500,
        link_type: "ETH".into(),
        link_admin_state: "up".into(),
        eswitch_mode: "legacy".into(),
        total_vfs: 64,
        ..Pf::default()
    };
    let sync_state = SyncState::Succeeded.into();
    NodeNics { interfaces: vec![port(0), port(1)], sync_state, ..NodeNics::default() }
}
