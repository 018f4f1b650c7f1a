//! The clusters: following their nodes, and cordoning and draining them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use rackwright_mesh::Tasks;
use rackwright_proto::maintenance::v1::{Drain, DrainStatus, NodeName};
use tokio::sync::watch;

use crate::records::Records;
use crate::schedule::HOME;

/// The cluster that Rackwright runs in.
#[derive(Clone, Debug, Default)]
pub enum Home {
    #[default]
    None,
    Kubeconfig(PathBuf),
    /// The pod's own account.
    InCluster,
}

/// Each cluster by name, with why its nodes are not being followed, if they are not.
pub type Reach = BTreeMap<String, Result<(), String>>;

/// What one look at a node found.
pub struct Secured {
    pub drain: DrainStatus,
    /// Nothing is left to evict or wait for, and after that was seen, so was the cordon.
    pub clear: bool,
    pub boot_id: String,
}

#[derive(Clone)]
pub struct Clusters {
    reach: watch::Sender<Reach>,
}

impl Clusters {
    pub async fn start(_home: Home, _records: &Records, _tasks: &Tasks) -> Result<Self> {
        Ok(Self { reach: watch::Sender::new(Reach::from([(HOME.into(), Ok(()))])) })
    }

    pub fn reach(&self) -> watch::Receiver<Reach> {
        self.reach.subscribe()
    }

    pub async fn secure(
        &self,
        _window_uid: &str,
        node: &NodeName,
        _node_uid: &str,
        _cordon: bool,
        _drains: &[Drain],
    ) -> Result<Secured> {
        bail!("cluster {} is not known", node.cluster)
    }

    pub async fn restore(&self, _window_uid: &str, node: &NodeName) -> Result<()> {
        bail!("cluster {} is not known", node.cluster)
    }
}

pub fn check_kubeconfig(_kubeconfig: &[u8]) -> Result<(), String> {
    Err("other clusters cannot be reached".into())
}
