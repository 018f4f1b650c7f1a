//! Tells an object that was deleted from one that goes with its CRD.

use std::time::Instant;

use kube::CustomResourceExt;
use tokio::sync::Mutex;

use crate::cluster::Cluster;
use crate::error::Result;

/// When the last read of one CRD began, and what it showed.
#[derive(Default)]
pub struct CrdCheck(Mutex<Option<(Instant, bool)>>);

impl CrdCheck {
    /// Whether the CRD is being deleted, or is gone. Callers that wait together share one read.
    pub async fn is_going<K: CustomResourceExt>(&self, cluster: &Cluster) -> Result<bool> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        if let Some((_, is_going)) = last.filter(|(began, _)| *began > asked) {
            return Ok(is_going);
        }
        let began = Instant::now();
        let is_going =
            cluster.crd_of::<K>().await?.is_none_or(|it| it.deletion_timestamp.is_some());
        *last = Some((began, is_going));
        Ok(is_going)
    }
}
