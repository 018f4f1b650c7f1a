//! Login Secrets, as the service's logins.

use std::sync::Arc;

use kube::api::ObjectMeta;
use rackwright_manifests::hci::mirror;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::machine::v1::{Login, LoginSpec};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::machine::{OWN_LOGIN, SHARED_LOGIN};
use rackwright_store::Key;

use super::{Session, secret};
use crate::error::Result;
use crate::queue::{Next, Reconciler};
use crate::verbs::{Writable, withdraw};

pub fn shared() -> Key {
    Key::new(DEFAULT_NAMESPACE, SHARED_LOGIN)
}

pub fn is_login(key: &Key) -> bool {
    key.name == OWN_LOGIN || *key == shared()
}

pub struct Logins(pub Arc<Session>);

impl Reconciler for Logins {
    const KIND: &'static str = "Login";
    type Memory = ();

    async fn reconcile(&self, key: &Key, (): &mut ()) -> Result<Next> {
        self.0.held_logins.conclude(key, send(&self.0, key).await)
    }
}

async fn send(session: &Session, key: &Key) -> Result<Next> {
    if !session.is_in_use() || !session.cluster.serves(key) && *key != shared() {
        return Ok(Next::Done);
    }
    let Some(secret) = secret::fetch(session, key).await? else {
        // The service keeps it for as long as something needs it in order to go.
        let held = session.held_logins.feed.get(key);
        let held =
            held.filter(|it| it.metadata.as_ref().is_some_and(|it| it.delete_time.is_none()));
        withdraw(&session.service, held.as_deref()).await?;
        return Ok(Next::Done);
    };
    let ObjectMeta { namespace, name, uid, .. } = secret.metadata.clone();
    let identity = ObjectMeta { namespace, name, uid, ..ObjectMeta::default() };
    let login = Login {
        metadata: Some(mirror::metadata(&identity, Origin::Kubernetes)),
        spec: Some(LoginSpec { document: secret::value(secret).unwrap_or_default() }),
        status: None,
    };
    login.apply(&session.service).await?;
    Ok(session.rest())
}
