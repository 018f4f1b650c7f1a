//! The changes that can be made to the network. Links are named as the kernel names them.

use std::net::IpAddr;

pub type Mac = [u8; 6];

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    AddBond {
        link: String,
        mac: Option<Mac>,
        options: BondOptions,
    },
    AddVlan {
        link: String,
        mac: Option<Mac>,
        parent: String,
        id: u16,
    },
    SetMtu {
        link: String,
        mtu: u32,
    },
    Join {
        link: String,
        bond: String,
    },
    /// Turns SLAAC and routes from router advertisements off.
    IgnoreRouters {
        link: String,
    },
    Up {
        link: String,
    },
    AddAddress {
        link: String,
        ip: IpAddr,
        prefix: u8,
    },
    RemoveAddress {
        link: String,
        ip: IpAddr,
        prefix: u8,
    },
    AddRoute {
        link: String,
        route: Route,
    },
    AddNameServer(IpAddr),
    SetHostname(String),
}

/// In the kernel's numbering.
#[derive(Clone, Debug, PartialEq)]
pub struct BondOptions {
    pub mode: u8,
    pub hash_policy: Option<u8>,
    pub lacp_rate: Option<u8>,
    pub monitor_milliseconds: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub network: IpAddr,
    pub prefix: u8,
    /// Unset if the network is on the link.
    pub gateway: Option<IpAddr>,
    /// The lowest wins.
    pub metric: u32,
}

/// A client that keeps running on a link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dhcp {
    V4,
    V6,
    /// Name servers only, beside SLAAC.
    V6Stateless,
}

pub fn parse_mac(text: &str) -> Option<Mac> {
    hex::decode(text.trim().replace([':', '-'], "")).ok()?.try_into().ok()
}
