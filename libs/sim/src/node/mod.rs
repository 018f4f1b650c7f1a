//! A server as a node: whenever its operating system runs, so does the real node agent.

mod kernel;
mod system;

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result};
use rackwright_agent::node::{Agent, Device, Host, Kernel, LinkChange, Output, Service};
use tempfile::TempDir;
use tokio::sync::oneshot;

use self::system::System;
use crate::{Error, Server, Uptime};

/// How a node's agent reaches the network service.
#[derive(Clone, Debug, Default)]
pub struct NodeOptions {
    /// The listener for node agents, such as `http://127.0.0.1:7705`.
    pub url: String,
    /// The node's name, if that is not the server's.
    pub name: Option<String>,
    /// The service's authority. Needed with `https`.
    pub ca_pem: Option<String>,
    /// Proves which node this is.
    pub token: Option<String>,
}

/// One write to a port's `sriov_numvfs` that changed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VfChange {
    /// [`Uptime::boot`] at the time.
    pub boot: u64,
    pub port: usize,
    pub count: u32,
}

/// A handle to a simulated node, which lasts as long as its rack. Cheap to clone.
#[derive(Clone)]
pub struct Node(Arc<Inner>);

struct Inner {
    name: String,
    options: NodeOptions,
    system: Arc<System>,
    host: Host,
    root: TempDir,
}

impl Server {
    /// Installs the node agent, which from now on runs whenever the operating system does. Each
    /// port of the server is an SR-IOV NIC.
    pub fn run_node_agent(&self, options: NodeOptions) -> Result<Node, Error> {
        let name = options.name.clone().unwrap_or_else(|| self.name());
        let node = Node::install(self, name.clone(), options);
        let node = node.map_err(|cause| Error::Node { name, cause })?;
        self.site().spawn(node.clone().follow_boots());
        Ok(node)
    }
}

impl Node {
    /// What its agent calls itself.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The server that it runs on.
    pub fn server(&self) -> &Server {
        &self.0.system.server
    }

    /// How many virtual functions a port has now. It has none while the node is down.
    pub fn vfs(&self, port: usize) -> u32 {
        if self.0.system.is_up() { system::pf(&self.0.host, port).num_vfs() } else { 0 }
    }

    /// Oldest first, over all boots. Restoring a layout after a reboot is a change too.
    pub fn vf_changes(&self) -> Vec<VfChange> {
        self.0.system.vf_changes()
    }

    /// The command line of the kernel that was booted last.
    pub fn kernel_arguments(&self) -> String {
        self.0.host.read(system::COMMAND_LINE).ok().flatten().unwrap_or_default()
    }

    fn install(server: &Server, name: String, options: NodeOptions) -> Result<Self> {
        let root = TempDir::with_prefix("rackwright-node-")?;
        let (system, host) = System::install(server.clone(), root.path());
        let node = Self(Arc::new(Inner { name, options, system, host, root }));
        node.service()?.check()?;
        Ok(node)
    }

    fn service(&self) -> Result<Service> {
        let Inner { name, options, root, .. } = &*self.0;
        let mount = |file: &str, contents: &Option<String>| {
            let file = root.path().join(file);
            contents.as_ref().map(|contents| fs::write(&file, contents).map(|()| file)).transpose()
        };
        Ok(Service {
            url: options.url.parse().context("the service's URL is not valid")?,
            node: name.clone(),
            ca_file: mount("ca.crt", &options.ca_pem)?,
            token_file: mount("token", &options.token)?,
        })
    }

    /// The next boot waits for the agent of the last, so that two never share a root.
    async fn follow_boots(self) {
        loop {
            let uptime = self.server().up().await;
            let (node, its_uptime) = (self.clone(), uptime.clone());
            let (done, ended) = oneshot::channel();
            // Not on the runtime's blocking pool, which a large rack would fill for good.
            let thread = std::thread::Builder::new().spawn(move || {
                let _span = tracing::info_span!("node", name = node.name()).entered();
                _ = done.send(node.run(its_uptime));
            });
            let outcome = async {
                thread.map(drop)?;
                ended.await?
            };
            if let Err(error) = outcome.await {
                tracing::error!(node = self.name(), "the node agent stopped: {error:#}");
            }
            uptime.ended().await;
        }
    }

    /// Blocks until `uptime` has ended.
    fn run(&self, uptime: Uptime) -> Result<()> {
        let kernel = self.0.system.boot(uptime.clone());
        let agent = Agent::new(self.service()?, self.0.host.clone(), kernel)?;
        agent.run(&self.server().site().runtime, uptime.over.cancelled_owned(), |_level| {})
    }
}
