//! The firmware service: BIOS settings and firmware updates.

mod options;

use anyhow::Result;
use rackwright_mesh::{Api, Channel, Context};

pub use options::Options;

/// The services that this one calls.
#[derive(Clone)]
pub struct Peers {
    pub inventory: Channel,
    pub image: Channel,
    pub maintenance: Channel,
}

/// Starts following the hosts, and returns the API to serve.
pub async fn start(_options: Options, _context: Context, _peers: Peers) -> Result<Api> {
    Ok(Api::default())
}
