//! What is kept of a claim.

use std::marker::PhantomData;
use std::sync::Arc;

use rackwright_proto::maintenance::v1::{Claim, ClaimSpec, ClaimState};
use rackwright_store::Key;

/// Marks a service that files claims.
pub trait Owner: Clone + PartialEq {
    /// Its claims have the owner `NAME`, or `NAME/...`.
    const NAME: &str;
    /// Whether it follows the claims of all other owners too.
    const SEES_ALL: bool = false;
}

/// Without the time of expiry, so that a renewal is no news.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimSight {
    pub uid: String,
    pub spec: Arc<ClaimSpec>,
    pub state: ClaimState,
    pub reboots: u32,
    pub message: String,
}

impl ClaimSight {
    pub fn node(&self) -> Option<&str> {
        Some(&self.spec.target.as_ref()?.node.as_ref()?.name)
    }

    pub fn host(&self) -> Option<Key> {
        let host = self.spec.target.as_ref()?.host.as_ref()?;
        Some(Key::new(&host.namespace, &host.name))
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.state, ClaimState::Unspecified | ClaimState::Queued)
    }

    pub fn has_window(&self) -> bool {
        matches!(self.state, ClaimState::Waiting | ClaimState::Working | ClaimState::Verifying)
    }
}

impl From<Claim> for ClaimSight {
    fn from(claim: Claim) -> Self {
        let status = claim.status.unwrap_or_default();
        Self {
            uid: claim.metadata.unwrap_or_default().uid,
            spec: claim.spec.unwrap_or_default().into(),
            state: status.state(),
            reboots: status.reboots,
            message: status.message,
        }
    }
}

/// Empty for the claims of others.
#[derive(Clone, PartialEq)]
pub struct IfOwn<O>(pub Option<Arc<ClaimSight>>, pub PhantomData<O>);

impl<O: Owner> From<Claim> for IfOwn<O> {
    fn from(claim: Claim) -> Self {
        let service = claim.spec.as_ref().and_then(|spec| spec.owner.split('/').next());
        let is_followed = O::SEES_ALL || service == Some(O::NAME);
        Self(is_followed.then(|| Arc::new(claim.into())), PhantomData)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{key, on_host, on_node};

    #[derive(Clone, PartialEq)]
    struct Chart;

    impl Owner for Chart {
        const NAME: &str = "chart";
    }

    #[test]
    fn only_the_claims_of_the_service_are_kept() {
        let is_kept = |owner| {
            let claim = Claim { spec: Some(on_node(owner, "a")), ..Claim::default() };
            IfOwn::<Chart>::from(claim).0.is_some()
        };
        let owners = ["chart", "chart/gpu", "charter", "team/chart"];
        assert_eq!(owners.map(is_kept), [true, true, false, false]);
    }

    #[test]
    fn a_claim_on_a_host_is_in_its_namespace() {
        assert_eq!(key(&on_host("chart", &Key::new("lab", "a"))).namespace, "lab");
        assert_eq!(key(&on_node("chart", "a")).namespace, "default");
    }
}
