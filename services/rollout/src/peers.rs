//! The services that this one calls.

use rackwright_mesh::Channel;

#[derive(Clone)]
pub struct Peers {
    pub inventory: Channel,
    pub firmware: Channel,
    pub network: Channel,
    pub chart: Channel,
    pub maintenance: Channel,
}
