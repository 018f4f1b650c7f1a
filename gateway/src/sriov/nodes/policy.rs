//! SriovNetworkNodePolicies.

use std::sync::Arc;

use kube::Resource;
use kube::api::ObjectMeta;
use rackwright_manifests::rackwright::rollout_of;
use rackwright_manifests::sriov::{SriovNetworkNodePolicy, policy_to_proto};
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::{NicSelector, NodePolicy, NodePolicySpec};
use rackwright_store::Key;

use super::Session;
use super::explain::PolicyStory;
use super::objects::PolicyObject;
use crate::error::{Error, Result};
use crate::notices::Notices;
use crate::queue::{Next, Reconciler};
use crate::sriov::service::Sent;
use crate::verbs::{Writable, withdraw};

pub struct Policies(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    sent: Sent,
    notices: Notices,
    story: PolicyStory,
}

impl Reconciler for Policies {
    const KIND: &'static str = "SriovNetworkNodePolicy";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let next = match self.0.policies.get(key) {
            Some(policy) => self.send(key, &policy, memory).await?,
            None => self.withdraw(key).await?,
        };
        self.0.policy_lane.unsent.remove(key);
        Ok(next)
    }
}

impl Policies {
    async fn send(&self, key: &Key, object: &PolicyObject, memory: &mut Memory) -> Result<Next> {
        let Session { link, outbox, policy_lane, .. } = &*self.0;
        let Memory { sent, notices, story } = memory;
        let held = policy_lane.held.get(key);
        if let Ok(policy) = notices.read(outbox, object) {
            if let Err(problem) = rollout_of(&policy.metadata) {
                let message = format!("{problem}; until that is mended, no node takes a change");
                notices.warn::<SriovNetworkNodePolicy>(
                    outbox,
                    object.meta(),
                    "Unreadable",
                    &message,
                );
            }
            let reply =
                sent.send(link, policy_to_proto(policy, Origin::Kubernetes), held.clone()).await;
            match notices.refusal::<SriovNetworkNodePolicy, _>(outbox, object.meta(), reply) {
                Ok(stored) => {
                    let wait = story.tell(notices, outbox, object.meta(), &stored);
                    return Ok(wait.map_or_else(|| link.rest(), Next::After));
                }
                Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if held.is_none() {
            match stand_in(object.meta()).apply(&link.service).await {
                // One of that name that was made over gRPC stays in force.
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(link.rest())
    }

    async fn withdraw(&self, key: &Key) -> Result<Next> {
        let Session { link, policy_lane, policy_crd, .. } = &*self.0;
        let Some(held) = policy_lane.held.get(key) else { return Ok(Next::Done) };
        link.cluster.confirm_gone::<PolicyObject>(key).await?;
        if policy_crd.is_going::<SriovNetworkNodePolicy>(&link.cluster).await? {
            tracing::info!("the policy went with its CRD, and stays in effect");
        } else {
            withdraw(&link.service, Some(&*held)).await?;
        }
        Ok(Next::Done)
    }
}

/// What is sent for a policy that cannot be. It cannot be carried out, so that the nodes which have
/// its virtual functions keep them.
pub fn stand_in(policy: &ObjectMeta) -> NodePolicy {
    // They may be what was refused.
    let metadata =
        ObjectMeta { labels: None, annotations: None, deletion_timestamp: None, ..policy.clone() };
    let blank = SriovNetworkNodePolicy { metadata, ..Default::default() };
    let pf_names = vec!["<the object cannot be read>#".into()];
    let nic_selector = Some(NicSelector { pf_names, ..NicSelector::default() });
    let spec = Some(NodePolicySpec { nic_selector, ..NodePolicySpec::default() });
    NodePolicy { spec, ..policy_to_proto(&blank, Origin::Kubernetes) }
}
