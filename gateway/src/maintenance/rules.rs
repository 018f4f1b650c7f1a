//! Policies and limits to maintenance, and their statuses back.

use std::sync::Arc;
use std::time::SystemTime;

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::rackwright::{
    MaintenancePolicy, policy_status_from_proto, policy_to_proto,
};
use rackwright_manifests::repairman::{MaintenanceLimit, limit_status_from_proto, limit_to_proto};
use rackwright_proto::maintenance::v1::{Limit, Policy, PolicySpec};
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::{Lane, Session};
use crate::cache::Cached;
use crate::error::Result;
use crate::notices::Notices;
use crate::queue::{Next, Reconciler};
use crate::session::mirrored;
use crate::verbs::{Writable, withdraw};

pub const UNREADABLE: &str = "<unreadable>";

pub struct Policies(pub Arc<Session>);

impl Reconciler for Policies {
    const KIND: &'static str = "MaintenancePolicy";
    type Memory = Notices;

    async fn reconcile(&self, key: &Key, notices: &mut Notices) -> Result<Next> {
        let (session, lane) = (&*self.0, &self.0.policy_objects);
        let Some(object) = lane.cache.get(key) else {
            return prune::<_, Policy>(session, lane, key).await;
        };
        let policy = notices.read(&session.outbox, &object).ok();
        let message = policy.map_or_else(
            || unreadable(object.meta()),
            |it| policy_to_proto(it, Origin::Kubernetes),
        );
        let stored = message.apply(&session.service).await;
        let stored =
            notices.refusal::<MaintenancePolicy, _>(&session.outbox, object.meta(), stored)?;
        lane.unsent.remove(key);

        let answer =
            stored.status.filter(|it| Some(it.observed_generation) == object.meta().generation);
        let (Some(policy), Some(answer)) = (policy, answer) else { return Ok(session.rest()) };
        let status = policy_status_from_proto(policy, &answer, SystemTime::now());
        if answer.invalid {
            notices.warn::<MaintenancePolicy>(
                &session.outbox,
                policy.meta(),
                "InvalidSpec",
                &status.closed_because,
            );
        }
        if policy.status.as_ref() != Some(&status) {
            lane.replace_status(
                &session.cluster,
                &MaintenancePolicy { status: Some(status), ..policy.clone() },
            )
            .await?;
        }
        Ok(session.rest())
    }
}

/// Stands in for a policy that cannot be decoded. Its selector is invalid, so it stops every node.
pub fn unreadable(metadata: &ObjectMeta) -> Policy {
    let empty = MaintenancePolicy { metadata: metadata.clone(), ..MaintenancePolicy::default() };
    let spec = PolicySpec { selector: UNREADABLE.into(), ..PolicySpec::default() };
    Policy { spec: Some(spec), ..policy_to_proto(&empty, Origin::Kubernetes) }
}

pub struct Limits(pub Arc<Session>);

impl Reconciler for Limits {
    const KIND: &'static str = "MaintenanceLimit";
    type Memory = Notices;

    async fn reconcile(&self, key: &Key, notices: &mut Notices) -> Result<Next> {
        let (session, lane) = (&*self.0, &self.0.limit_objects);
        let Some(object) = lane.cache.get(key) else {
            return prune::<_, Limit>(session, lane, key).await;
        };
        let limit = notices.read(&session.outbox, &object)?;
        let stored = limit_to_proto(limit, Origin::Kubernetes).apply(&session.service).await;
        let stored =
            notices.refusal::<MaintenanceLimit, _>(&session.outbox, limit.meta(), stored)?;
        lane.unsent.remove(key);

        let answer =
            stored.status.filter(|it| Some(it.observed_generation) == limit.meta().generation);
        let status = answer.as_ref().map(limit_status_from_proto);
        if let Some(status) = status.filter(|status| limit.status.as_ref() != Some(status)) {
            let message = format!(
                "the limit is {} nodes, with {} unavailable",
                status.limit,
                status.unavailable.len()
            );
            let next = MaintenanceLimit { status: Some(status), ..limit.clone() };
            let occasion = lane
                .replace_status(&session.cluster, &next)
                .await?
                .resource_version()
                .unwrap_or_default();
            notices.tell::<MaintenanceLimit>(
                &session.outbox,
                limit.meta(),
                "UpdatedLimits",
                &message,
                &occasion,
            );
        }
        Ok(session.rest())
    }
}

pub(super) async fn prune<K: Cached, M: Writable>(
    session: &Session,
    lane: &Lane<K>,
    key: &Key,
) -> Result<Next> {
    let held = M::get(&session.service, key).await?;
    if held.as_ref().and_then(mirrored).is_some() {
        session.cluster.confirm_gone::<K>(key).await?;
        withdraw(&session.service, held.as_ref()).await?;
    }
    lane.unsent.remove(key);
    Ok(Next::Done)
}
