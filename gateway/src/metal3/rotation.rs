//! The two writes of a password rotation that only Kubernetes can make durable: adding
//! `nextPassword` to a Secret, and making that its `password` once every BMC has it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Resource;
use parking_lot::Mutex;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::{
    self as api, GetSecretRequest, RotationPhase, WatchSecretsRequest,
};
use rackwright_rules::password::{self, NEXT_PASSWORD, PASSWORD};
use rackwright_store::Key;
use serde_json::{Value, json};

use super::Session;
use super::plan::{Standing, standing};
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::events;
use crate::patch::Patch;
use crate::queue::{Next, Queue, Reconciler};
use crate::session::mirrored;
use crate::verbs::{Readable, verbs};

const LOOK_AGAIN: Duration = Duration::from_secs(10);

verbs! {
    api::Secret, secret, SecretServiceClient,
    get_secret(GetSecretRequest), watch_secrets(WatchSecretsRequest)
}

/// What inventory waits for, in one version of a Secret.
#[derive(Clone)]
struct Wish {
    phase: RotationPhase,
    version: String,
}

struct Rotations {
    session: Arc<Session>,
    wishes: Arc<Mutex<HashMap<Key, Wish>>>,
}

/// To be started once the hosts are known.
pub async fn run(session: &Arc<Session>) -> Result<Infallible> {
    let (queue, wishes) = (Queue::default(), Arc::<Mutex<HashMap<_, _>>>::default());
    let follow = async {
        let mut changes = api::Secret::watch(session.inventory.channel()).await?;
        while let Some((_, secret, _)) = changes.try_next().await? {
            let Some(secret) = secret else { continue };
            let Some(key) = secret.metadata.as_ref().map(Key::of) else { continue };
            match Wish::of(&secret).filter(|_| session.cluster.serves(&key)) {
                Some(wish) => {
                    wishes.lock().insert(key.clone(), wish);
                    queue.wake(key);
                }
                None => drop(wishes.lock().remove(&key)),
            }
        }
        Err(Error::Failed("the watch ended".into()))
    };
    tokio::select! {
        failed = follow => failed,
        never = queue.run(Rotations { session: session.clone(), wishes: wishes.clone() }) => Ok(never),
    }
}

impl Wish {
    fn of(secret: &api::Secret) -> Option<Self> {
        let phase = mirrored(secret).and(secret.rotation.as_ref())?.phase();
        matches!(phase, RotationPhase::Requested | RotationPhase::Changed)
            .then(|| Self { phase, version: secret.version.clone() })
    }

    /// Empty unless `secret` is the very version that inventory has seen.
    fn patch(&self, secret: &Secret, new_password: String) -> Patch {
        let mut patch = Patch::default();
        let next = secret.data.as_ref().and_then(|data| data.get(NEXT_PASSWORD));
        match (self.phase, next.filter(|next| password::text(&next.0).is_some())) {
            _ if secret.metadata.resource_version.as_ref() != Some(&self.version) => {}
            (RotationPhase::Requested, None) => {
                patch.set(&["data", NEXT_PASSWORD], json!(ByteString(new_password.into())));
            }
            (RotationPhase::Changed, Some(next)) => {
                patch.set(&["data", PASSWORD], json!(next));
                patch.set(&["data", NEXT_PASSWORD], Value::Null);
            }
            _ => {}
        }
        patch
    }
}

impl Reconciler for Rotations {
    const KIND: &'static str = "Rotation";
    /// What was last said to hold it up.
    type Memory = String;

    async fn reconcile(&self, key: &Key, said: &mut String) -> Result<Next> {
        let Some(wish) = self.wishes.lock().get(key).cloned() else { return Ok(Next::Done) };
        let cluster = &self.session.cluster;
        let Some(secret) = cluster.within::<Secret>(&key.namespace).get_opt(&key.name).await?
        else {
            return Ok(Next::Done);
        };
        let new = password::generate().map_err(|error| Error::Failed(error.to_string()))?;
        let obstacle = match self.outsider(key, &secret).await? {
            Some(host) => format!("{host} logs in with it too, and Rackwright does not manage it"),
            None => match wish.patch(&secret, new).send(cluster, &secret).await {
                Err(Error::Refused(cause)) => cause,
                sent => return sent.map(|_| Next::Done),
            },
        };
        if *said != obstacle {
            let (reason, now) = ("PasswordRotationBlocked", SystemTime::now());
            tracing::warn!(secret = %key, obstacle, "a password rotation waits");
            let event =
                events::about::<Secret>(&secret.metadata, reason, &obstacle, &obstacle, now);
            self.session.outbox.offer(event);
            *said = obstacle;
        }
        Ok(Next::After(LOOK_AGAIN))
    }
}

impl Rotations {
    /// A host that inventory does not hold, and whose BMC would keep the old password.
    async fn outsider(&self, key: &Key, secret: &Secret) -> Result<Option<Key>> {
        let Session { objects, inventory, .. } = &*self.session;
        let mut hosts = objects.hosts.referring_to(key);
        // What such an owner refers to is unknown.
        hosts.extend(
            objects.owners_of(key, &secret.metadata).into_iter().filter(|it| it.0.is_err()),
        );
        for host in hosts {
            let is_served = match &host.0 {
                Ok(host) if host.spec.bmc.credentials_name != key.name => continue,
                Ok(host) => match standing(host, &objects.scope) {
                    Standing::Unclaimed => continue,
                    standing => matches!(standing, Standing::Managed | Standing::Paused),
                },
                Err(_) => objects.scope.holds(host.meta()),
            };
            // Inventory may have refused it, or not have been sent it yet.
            if !is_served || inventory.host_uid(&host.key()).await? != host.meta().uid {
                return Ok(Some(host.key()));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(phase: RotationPhase, seen: &str, data: Value) -> Patch {
        let secret = json!({"metadata": {"resourceVersion": "7"}, "data": data});
        Wish { phase, version: seen.into() }
            .patch(&serde_json::from_value(secret).unwrap(), "new".into())
    }

    #[test]
    fn a_next_password_is_added_and_never_replaced() {
        let added = json!({"data": {"nextPassword": "bmV3"}});
        assert_eq!(patch(RotationPhase::Requested, "7", json!({"password": "b2xk"})), added);
        assert!(patch(RotationPhase::Requested, "7", json!({"nextPassword": "b3du"})).is_empty());
    }

    #[test]
    fn only_the_next_password_that_the_bmcs_have_is_promoted() {
        let both = json!({"password": "b2xk", "nextPassword": "b3du"});
        let promoted = json!({"data": {"password": "b3du", "nextPassword": null}});
        assert_eq!(patch(RotationPhase::Changed, "7", both.clone()), promoted);
        assert!(patch(RotationPhase::Changed, "6", both).is_empty());
        assert!(patch(RotationPhase::Changed, "7", json!({"password": "b3du"})).is_empty());
    }
}
