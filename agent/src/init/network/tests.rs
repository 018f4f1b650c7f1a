use std::net::IpAddr;

use serde_json::{Value, json};

use super::plan::plan;
use super::step::{BondOptions, Route};
use super::*;
use crate::init::hardware::Port;

fn planned(data: &Value) -> Result<Plan> {
    let port =
        |number| Port { name: format!("eth{number}"), mac: format!("02:00:00:00:00:a{number}") };
    plan(data.to_string().as_bytes(), &[port(0), port(1), port(2)])
}

fn phy(id: &str, number: u8) -> Value {
    json!({"id": id, "type": "phy", "ethernet_mac_address": format!("02:00:00:00:00:A{number}")})
}

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

#[test]
fn a_vlan_on_a_bond_is_built_from_the_bottom_up() {
    let plan = planned(&json!({
        "links": [
            {"id": "a-long-name-for-a-vlan", "type": "vlan", "vlan_link": "uplink", "vlan_id": "41", "vlan_mac_address": null},
            {"id": "uplink", "type": "bond", "bond_links": ["left", "right"], "bond_mode": "802.3ad", "mtu": 9000,
             "bond_xmit_hash_policy": "layer3+4", "bond_lacp_rate": 1, "ethernet_mac_address": "02:00:00:00:00:a1"},
            phy("left", 1),
            phy("right", 0),
        ],
        "networks": [
            {"type": "ipv4", "link": "a-long-name-for-a-vlan", "ip_address": "192.0.2.5", "netmask": "255.255.255.192",
             "routes": [{"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.1",
                         "services": [{"type": "dns", "address": "192.0.2.2"}]}]},
            {"type": "ipv6", "link": "a-long-name-for-a-vlan", "ip_address": "2001:db8::5/64", "gateway": "fe80::1", "routes": null},
        ],
        "services": [{"type": "dns", "address": "2001:db8::2"}, {"type": "ntp", "address": "ntp.example"}],
    }));
    let (bond, vlan) = (|| "bond0".to_owned(), || "bond0.41".to_owned());
    let options = BondOptions {
        mode: 4,
        hash_policy: Some(1),
        lacp_rate: Some(1),
        monitor_milliseconds: 100,
    };
    let default = |network, gateway, metric| Route {
        network: ip(network),
        prefix: 0,
        gateway: Some(ip(gateway)),
        metric,
    };
    let mut expected = vec![
        Step::AddBond { link: bond(), mac: Some([2, 0, 0, 0, 0, 0xa1]), options },
        Step::Join { link: "eth1".into(), bond: bond() },
        Step::Join { link: "eth0".into(), bond: bond() },
        Step::SetMtu { link: bond(), mtu: 9000 },
        Step::AddVlan { link: vlan(), mac: None, parent: bond(), id: 41 },
    ];
    for link in ["eth1", "eth0", "bond0"] {
        expected
            .extend([Step::IgnoreRouters { link: link.into() }, Step::Up { link: link.into() }]);
    }
    expected.extend([
        Step::Up { link: vlan() },
        Step::AddAddress { link: vlan(), ip: ip("192.0.2.5"), prefix: 26 },
        Step::AddRoute { link: vlan(), route: default("0.0.0.0", "192.0.2.1", 1) },
        Step::AddAddress { link: vlan(), ip: ip("2001:db8::5"), prefix: 64 },
        Step::AddRoute { link: vlan(), route: default("::", "fe80::1", 2) },
        Step::AddNameServer(ip("2001:db8::2")),
        Step::AddNameServer(ip("192.0.2.2")),
    ]);
    assert_eq!(plan.unwrap(), Plan { steps: expected, ..Plan::default() });
}

#[test]
fn dynamic_networks_get_their_clients() {
    let networks = ["ipv4_dhcp", "ipv6_slaac", "ipv6_dhcp", "ipv6_dhcpv6-stateless"];
    let networks = networks.map(|kind| json!({"type": kind, "link": "eth2"}));
    let plan =
        planned(&json!({"links": [{"id": "eth2", "type": "vif", "mtu": 0}], "networks": networks}))
            .unwrap();
    assert_eq!(plan.steps, [Step::Up { link: "eth2".into() }]);
    assert_eq!(
        plan.clients,
        [Dhcp::V4, Dhcp::V6, Dhcp::V6Stateless].map(|kind| ("eth2".to_owned(), kind))
    );
}

#[test]
fn a_bond_makes_do_without_a_missing_port() {
    let plan = planned(&json!({
        "links": [phy("dead", 9), phy("alive", 0), {"id": "b", "type": "bond", "bond_links": ["dead", "alive"]}],
        "networks": [{"type": "ipv4_dhcp", "link": "b"}, {"type": "ipv4_dhcp", "link": "dead"}],
    }));
    let plan = plan.unwrap();
    assert_eq!(plan.missing, ["dead"]);
    assert_eq!(plan.clients, [("bond0".to_owned(), Dhcp::V4)]);
}

#[test]
fn mistakes_are_named() {
    let dhcp = json!({"type": "ipv4_dhcp", "link": "a"});
    let address =
        |ip, mask: Value| json!({"type": "ipv4", "link": "a", "ip_address": ip, "netmask": mask});
    for (link, network, cause) in [
        (phy("a", 9), dhcp.clone(), "none of its networks"),
        (phy("b", 0), dhcp.clone(), r#"there is no link "a""#),
        (json!({"id": "a", "ethernet_mac_address": "02:00"}), dhcp.clone(), "no MAC address"),
        (json!({"id": "a", "mtu": "jumbo"}), dhcp.clone(), "jumbo"),
        (
            json!({"id": "a", "type": "vlan", "vlan_link": "a", "vlan_id": 1}),
            dhcp.clone(),
            "built on itself",
        ),
        (json!({"id": "a", "type": "vlan", "vlan_id": 4095}), dhcp.clone(), "vlan_id"),
        (json!({"id": "a", "type": "bond", "bond_mode": "lacp"}), dhcp, "802.3ad"),
        (phy("a", 0), json!({"type": "ipx", "link": "a"}), "ipx"),
        (phy("a", 0), address("192.0.2.256", json!(24)), "no IP address"),
        (phy("a", 0), address("192.0.2.5", json!(33)), "no netmask"),
        (phy("a", 0), address("192.0.2.5", json!("255.0.255.0")), "no netmask"),
        (phy("a", 0), address("192.0.2.5", Value::Null), "no netmask"),
    ] {
        let error = planned(&json!({"links": [link], "networks": [network]})).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}
