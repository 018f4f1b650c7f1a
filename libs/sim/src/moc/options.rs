//! The settings of a simulated cloud agent.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Options {
    /// The name in its certificate.
    pub host: String,
    pub listen: SocketAddr,
    pub login_listen: SocketAddr,
    /// Serves resources without TLS or a login, as an agent in debug mode does.
    pub plaintext: bool,
    /// How long each call takes before it has its effect.
    pub latency: Duration,
    /// How many virtual machines fit.
    pub capacity: usize,
    /// Of a client's certificate, which counts in whole seconds.
    pub certificate_lifetime: Duration,
    /// How long a new virtual machine is `Creating` and off.
    pub boot_time: Duration,
    /// The images that it has. Without a list, it has all.
    pub images: Option<Vec<String>>,
    /// Refuses a network whose group does not exist yet.
    pub network_needs_group: bool,
}

impl Default for Options {
    fn default() -> Self {
        let free_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self {
            host: Ipv4Addr::LOCALHOST.to_string(),
            listen: free_port,
            login_listen: free_port,
            plaintext: false,
            latency: Duration::ZERO,
            capacity: usize::MAX,
            certificate_lifetime: Duration::from_secs(24 * 3600),
            boot_time: Duration::ZERO,
            images: None,
            network_needs_group: false,
        }
    }
}
