//! BMCEventSubscriptions, to and from inventory. Each is ours if its host is.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use kube::{Resource, ResourceExt};
use rackwright_manifests::metal3::keys::{DELETE_FOR_MOVE_ANNOTATION, SUBSCRIPTION_FINALIZER};
use rackwright_manifests::metal3::{
    BmcEventSubscription, BmcEventSubscriptionStatus, admit_subscription, subscription_status,
    subscription_to_proto,
};
use rackwright_proto::inventory::v1 as api;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::Session;
use super::objects::{headers_of, host_of};
use super::plan::{self, Standing};
use crate::custody::Custody;
use crate::error::{Error, Result};
use crate::feed::Feed;
use crate::guard::Guard;
use crate::notices::Notices;
use crate::patch::{Patch, has_finalizer};
use crate::queue::{Next, Reconciler};
use crate::sent::Sent;

/// To be started once the hosts have been sent: without its host, a subscription that is deleted
/// would be left on the BMC.
pub async fn run(session: &Arc<Session>) -> Result<Infallible> {
    let (feed, queue) =
        (Arc::new(Feed::<api::Subscription>::default()), &session.subscription_queue);
    let installed = session.objects.subscriptions.is_installed();
    let serve = async {
        feed.ready().await;
        if installed {
            match queue.run(Subscriptions { session: session.clone(), feed: feed.clone() }).await {}
        }
        for key in feed.keys() {
            session.inventory.forget_subscription(&key).await?;
        }
        Ok::<_, Error>(())
    };
    tokio::select! {
        failed = feed.follow(session.inventory.channel(), |key, _| queue.wake(key)) => return failed,
        ended = serve => ended?,
    }
    pending().await
}

/// Why the subscription cannot be sent.
pub fn objection(subscription: &BmcEventSubscription) -> Option<String> {
    let problems: Vec<_> =
        admit_subscription(subscription).iter().map(|it| it.to_string()).collect();
    (!problems.is_empty()).then(|| problems.join("; "))
}

struct Subscriptions {
    session: Arc<Session>,
    feed: Arc<Feed<api::Subscription>>,
}

#[derive(Default)]
struct Memory {
    sent: Sent,
    notices: Notices,
    /// The UID of an object whose finalizer was dropped, which the cache shows only later. Sent
    /// again, it would remove whichever subscription has its ID by then.
    released: Option<String>,
}

impl Reconciler for Subscriptions {
    const KIND: &'static str = "BMCEventSubscription";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let Session { cluster, objects, inventory, outbox, .. } = &*self.session;
        let Some(object) = objects.subscriptions.get(key) else {
            if self.feed.get(key).is_some() {
                if cluster.serves(key) {
                    cluster.confirm_gone::<BmcEventSubscription>(key).await?;
                }
                inventory.forget_subscription(key).await?;
            }
            return Ok(Next::Done);
        };
        let host = object.0.as_ref().ok().and_then(|it| objects.hosts.get(&host_of(it)));
        let ours = match &host {
            Some(host) => objects.scope.custody(host.meta()) == Custody::Ours,
            // Inventory still has it if its host was ours to the end.
            None => !objects.scope.is_partial() || self.feed.get(key).is_some(),
        };
        if !ours {
            self.forget(key).await?;
            return Ok(Next::Done);
        }
        let subscription = memory.notices.read(outbox, &object)?;
        let standing = host.as_ref().and_then(|host| host.0.as_ref().ok());
        let standing = standing.map(|host| plan::standing(host, &objects.scope));
        let deleted = subscription.metadata.deletion_timestamp.is_some();
        let finalized = has_finalizer(subscription.meta(), SUBSCRIPTION_FINALIZER)
            && memory.released != subscription.uid();

        if deleted && !finalized {
            self.forget(key).await?;
        } else if standing == Some(Standing::Moved)
            || subscription.annotations().contains_key(DELETE_FOR_MOVE_ANNOTATION)
        {
            self.forget(key).await?;
            if deleted {
                self.let_go(key, subscription, memory).await?;
            }
        } else if host.is_none()
            || standing == Some(Standing::Managed)
                && inventory.host_uid(&host_of(subscription)).await?.is_some()
        {
            self.manage(key, subscription, memory).await?;
        }
        Ok(Next::about(self.session.resync_interval))
    }
}

impl Subscriptions {
    async fn manage(
        &self,
        key: &Key,
        subscription: &BmcEventSubscription,
        memory: &mut Memory,
    ) -> Result<()> {
        let Session { cluster, objects, .. } = &*self.session;
        let deleted = subscription.metadata.deletion_timestamp.is_some();
        let finalizer = Patch::finalizer(subscription.meta(), SUBSCRIPTION_FINALIZER, true);
        let subscription = &finalizer.send(cluster, subscription).await?;
        objects.subscriptions.wrote(Guard(Ok(subscription.clone())));

        let status = match self.send(key, subscription, memory).await {
            Ok(stored) => {
                let status = stored.status.clone().unwrap_or_default();
                if deleted && status.released {
                    return self.let_go(key, subscription, memory).await;
                }
                subscription_status(&status)
            }
            Err(Error::Refused(_)) if deleted && self.feed.get(key).is_none() => {
                return self.let_go(key, subscription, memory).await;
            }
            Err(Error::Refused(error)) => BmcEventSubscriptionStatus {
                error,
                ..subscription.status.clone().unwrap_or_default()
            },
            Err(error) => return Err(error),
        };
        if status != subscription.status.clone().unwrap_or_default() {
            let next = BmcEventSubscription { status: Some(status), ..subscription.clone() };
            objects.subscriptions.replace_status(cluster, &next).await?;
        }
        Ok(())
    }

    async fn send(
        &self,
        key: &Key,
        subscription: &BmcEventSubscription,
        memory: &mut Memory,
    ) -> Result<Arc<api::Subscription>> {
        let session = &*self.session;
        let mut message = subscription_to_proto(subscription, Origin::Kubernetes);
        let held = self.feed.get(key);
        let same_object = |held: &&Arc<api::Subscription>| {
            held.metadata.as_ref().map(|it| &it.uid) == subscription.metadata.uid.as_ref()
        };
        if subscription.metadata.deletion_timestamp.is_some()
            && let Some(held) = held.as_ref().filter(same_object)
        {
            // An edit that inventory refuses must not hold up the removal of what it made.
            message.spec.clone_from(&held.spec);
        } else if let Some(cause) = objection(subscription) {
            return Err(Error::Refused(cause));
        } else if let Some(headers) = headers_of(subscription) {
            session.sync_secret(&headers, None).await?;
        }
        memory.sent.send(session.inventory.channel(), session.resync_interval, message, held).await
    }

    async fn let_go(
        &self,
        key: &Key,
        subscription: &BmcEventSubscription,
        memory: &mut Memory,
    ) -> Result<()> {
        let patch = Patch::finalizer(subscription.meta(), SUBSCRIPTION_FINALIZER, false);
        patch.send(&self.session.cluster, subscription).await?;
        memory.released = subscription.uid();
        self.session.inventory.forget_subscription(key).await
    }

    /// Leaves the BMC as it is.
    async fn forget(&self, key: &Key) -> Result<()> {
        match self.feed.get(key) {
            Some(_) => self.session.inventory.forget_subscription(key).await,
            None => Ok(()),
        }
    }
}
