//! The BMCs' sessions in the store, for the next process or replica to go on with.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use rackwright_bmc::{Address, Connector, KeptSession, Protocol, SessionVault, login_digest};
use rackwright_store::{Collection, Edit, Error, Key, Record};
use ring::digest::{SHA256, digest};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::State;
use crate::record::HostRecord;
use crate::secrets::Secrets;

const LOGOUTS_AT_ONCE: usize = 64;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionRecord {
    endpoint: String,
    login: String,
    token: String,
    location: String,
    certificate_sha256: Option<String>,
}

impl Record for SessionRecord {
    const KIND: &'static str = "bmc-session";

    fn terms(&self) -> Vec<String> {
        vec![self.login.clone()]
    }
}

impl From<SessionRecord> for KeptSession {
    fn from(record: SessionRecord) -> Self {
        let SessionRecord { endpoint, login, token, location, certificate_sha256 } = record;
        Self { endpoint, login: login.into(), token: token.into(), location, certificate_sha256 }
    }
}

pub struct Sessions(pub Collection<SessionRecord>);

impl Sessions {
    /// Ends those of the sessions that are kept now which no host will go on with. A crash leaves
    /// them when a host has just been deleted or detached, or got another address or password.
    pub fn sweep(
        &self,
        state: Arc<State>,
        connector: Connector,
    ) -> impl Future<Output = ()> + use<> {
        let (mut orphans, _) = self.0.snapshot();
        async move {
            if orphans.is_empty() {
                return;
            }
            let (hosts, _) = state.hosts.snapshot();
            let wanted: HashSet<_> =
                hosts.iter().filter_map(|it| login(&state, &it.record)).collect();
            orphans.retain(|it| !wanted.contains(&it.record.login));
            let orphans = Vec::from_iter(orphans.iter().map(|it| it.record.clone().into()));
            drop((hosts, wanted));
            stream::iter(orphans)
                .for_each_concurrent(LOGOUTS_AT_ONCE, |it| connector.end(it))
                .await;
        }
    }

    fn edit(&self, key: Key, record: Option<SessionRecord>) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let edit =
                |_: Option<&_>| Ok::<_, Error>(record.clone().map_or(Edit::Remove, Edit::Put));
            if let Err(error) = self.0.update(&key, edit).await {
                tracing::debug!(%error, "the store's record of a BMC session is out of date");
            }
        })
    }
}

impl SessionVault for Sessions {
    fn find(&self, login: &SecretString) -> Option<KeptSession> {
        let newest = self.0.find(login.expose_secret()).into_iter().max_by_key(|it| it.revision)?;
        Some(newest.record.clone().into())
    }

    fn put(&self, session: KeptSession) -> BoxFuture<'_, ()> {
        let KeptSession { endpoint, login, token, location, certificate_sha256 } = session;
        let [login, token] = [login, token].map(|it| it.expose_secret().to_owned());
        let key = key_of(&endpoint, &token);
        self.edit(key, Some(SessionRecord { endpoint, login, token, location, certificate_sha256 }))
    }

    fn remove(&self, endpoint: &str, token: &str) -> BoxFuture<'_, ()> {
        self.edit(key_of(endpoint, token), None)
    }
}

/// Keys are not encrypted.
fn key_of(endpoint: &str, token: &str) -> Key {
    let hash = digest(&SHA256, format!("{endpoint} {token}").as_bytes());
    Key::new("", &hex::encode(&hash.as_ref()[..16]))
}

fn login(state: &State, host: &HostRecord) -> Option<String> {
    let address: Address = host.address().parse().ok().filter(|_| host.spec.detach.is_none())?;
    let Protocol::Redfish(address) = address.protocol() else { return None };
    let access = Secrets::of(host, &state.secrets).access(host).ok()?;
    Some(login_digest(address, &access.credentials).expose_secret().to_owned())
}
