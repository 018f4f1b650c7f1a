//! The rollout service: fleet-wide changes, and the plan of any change.

mod options;
mod peers;

use rackwright_mesh::{Api, Context, Starting};

pub use options::Options;
pub use peers::Peers;

/// Starts following the hosts, and returns the API to serve.
pub fn start(_options: Options, _context: Context, _peers: Peers) -> Starting<'static, Api> {
    Box::pin(async { Ok(Api::default()) })
}
