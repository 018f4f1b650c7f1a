//! A rack of servers on one listener.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::boot::MediaClient;
use crate::fault::Conditions;
use crate::firmware::Catalog;
use crate::http::{self, Listener};
use crate::redfish::Service;
use crate::{Error, Fault, RackOptions, Server, events, ipmi};

/// Simulated servers. Dropping it cuts their power and closes the listener.
pub struct Rack {
    service: Arc<Service>,
    certificate_pem: Option<String>,
    _stop: DropGuard,
}

/// What the servers of a rack share.
pub(crate) struct Site {
    pub options: RackOptions,
    pub bios: Catalog,
    pub address: SocketAddr,
    pub network_boot_url: Mutex<Option<String>>,
    pub conditions: Mutex<Conditions>,
    /// Wakes requests that hang.
    pub fault_cleared: Notify,
    pub requests: AtomicU64,
    pub media_client: MediaClient,
    pub event_client: reqwest::Client,
    pub disk_dir: PathBuf,
    pub runtime: Handle,
    pub stop: CancellationToken,
    _temporary_disks: Option<TempDir>,
}

impl Site {
    pub fn scheme(&self) -> &'static str {
        if self.options.tls { "https" } else { "http" }
    }

    /// Runs `work` in the background for as long as the rack stands.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        self.runtime.spawn(self.stop.clone().run_until_cancelled_owned(work))
    }
}

impl Rack {
    /// Builds the servers, powered off, and returns once their BMCs listen.
    pub async fn start(options: RackOptions) -> Result<Self, Error> {
        options.check()?;
        // An error means that the process has a provider already.
        let _ = http::crypto().install_default();

        let listener = match options.own_addresses {
            true => Listener::bind_all_of_loopback(options.listen.port())?,
            false => Listener::bind(options.listen)?,
        };
        let tls = options.tls.then(|| http::self_signed(listener.address.ip())).transpose()?;
        let (acceptor, certificate_pem) = tls.unzip();
        let (disk_dir, temporary_disks) = match &options.disk_dir {
            Some(dir) => std::fs::create_dir_all(dir).map(|()| (dir.clone(), None)),
            None => TempDir::with_prefix("rackwright-sim-").map(|t| (t.path().into(), Some(t))),
        }
        .map_err(Error::DiskDirectory)?;
        let mut conditions = Conditions::default();
        conditions.latency = options.latency;
        options.faults.iter().for_each(|&fault| conditions.inject(fault));

        let stop = CancellationToken::new();
        let site = Arc::new(Site {
            bios: Catalog::new(options.bios_attributes),
            network_boot_url: Mutex::new(options.network_boot_url.clone()),
            options,
            address: listener.address,
            conditions: Mutex::new(conditions),
            fault_cleared: Notify::new(),
            requests: AtomicU64::new(0),
            media_client: MediaClient::new().map_err(Error::MediaClient)?,
            event_client: events::client().map_err(Error::MediaClient)?,
            disk_dir,
            runtime: Handle::current(),
            stop: stop.clone(),
            _temporary_disks: temporary_disks,
        });
        let servers = (0..site.options.hosts).map(|i| Server::new(i, site.clone())).collect();
        let service = Arc::new(Service { site, servers });
        for server in service.servers.iter().filter(|_| service.site.options.ipmi) {
            ipmi::listen(server).await?;
        }
        listener.serve(service.clone(), acceptor, stop.clone());
        Ok(Self { service, certificate_pem, _stop: stop.drop_guard() })
    }

    /// Where the BMCs answer. A wildcard address reads as loopback.
    pub fn address(&self) -> SocketAddr {
        self.service.site.address
    }

    /// Such as `http://127.0.0.1:8000`.
    pub fn url(&self) -> String {
        format!("{}://{}", self.service.site.scheme(), self.address())
    }

    /// The self-signed certificate, if the rack serves HTTPS.
    pub fn certificate_pem(&self) -> Option<&str> {
        self.certificate_pem.as_deref()
    }

    /// One server.
    ///
    /// # Panics
    /// If the rack has no such server.
    pub fn host(&self, index: usize) -> &Server {
        &self.service.servers[index]
    }

    /// All servers, by index.
    pub fn hosts(&self) -> &[Server] {
        &self.service.servers
    }

    /// A Secret and a BareMetalHost for each server, as YAML.
    pub fn manifests(&self) -> String {
        self.hosts().iter().map(Server::manifests).collect()
    }

    /// All Redfish requests, with those that name no server, such as for the service root.
    pub fn requests(&self) -> u64 {
        self.service.site.requests.load(Ordering::Relaxed)
    }

    /// Gives every server a fault, on top of its own.
    pub fn inject(&self, fault: Fault) {
        self.service.site.conditions.lock().inject(fault);
    }

    /// Ends a fault of the whole rack.
    pub fn clear(&self, fault: Fault) {
        self.service.site.conditions.lock().clear(fault);
        self.service.site.fault_cleared.notify_waiters();
    }

    /// Replaces [`RackOptions::network_boot_url`], from each server's next boot on.
    pub fn set_network_boot_url(&self, url: impl Into<String>) {
        *self.service.site.network_boot_url.lock() = Some(url.into());
    }

    /// Delays every request.
    pub fn set_latency(&self, latency: Duration) {
        self.service.site.conditions.lock().latency = latency;
    }
}
