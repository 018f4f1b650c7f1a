//! What the services that divide their hosts have in common.

use std::collections::BTreeSet;
use std::time::Duration;

use rackwright_proto::meta::v1::Metadata;

use crate::{Leases, Store};

const SITE_LABEL: &str = "rackwright.io/site";
const TRY_EVERY: Duration = Duration::from_millis(200);

/// Empty for a host without one.
pub fn site_of(host: &Metadata) -> &str {
    host.labels.get(SITE_LABEL).map_or("", String::as_str)
}

impl Leases {
    /// The sites that have a replica.
    pub fn sites(&self) -> BTreeSet<String> {
        let mut sites: BTreeSet<_> = self.others().into_iter().map(|card| card.site).collect();
        self.tell(|own| _ = sites.insert(own.site.clone()));
        sites
    }
}

impl Store {
    /// [`Self::refresh`] until it succeeds. If the database stays away, the replica stops anyway.
    pub async fn catch_up(&self) {
        while self.refresh().await.is_err() {
            tokio::time::sleep(TRY_EVERY).await;
        }
    }

    /// Calls `tell` now, and whenever a share or a replica comes or goes. Returns only if there
    /// are no replicas.
    pub async fn follow_shares(&self, mut tell: impl FnMut()) {
        let Some(leases) = self.leases() else { return };
        let never = |_: &Leases| {
            tell();
            false
        };
        leases.until(never).await;
    }
}
