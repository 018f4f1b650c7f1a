//! The BMCs' sessions in the store, for the next process or replica to go on with.

use std::collections::HashSet;

use futures::future::{BoxFuture, join_all};
use rackwright_bmc::{Address, KeptSession, Protocol, SessionVault};
use rackwright_store::{Collection, Edit, Error, Key, Record};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use crate::record::HostRecord;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionRecord {
    endpoint: String,
    login: String,
    token: String,
    location: String,
}

impl Record for SessionRecord {
    const KIND: &'static str = "bmc-session";
}

pub struct Sessions(pub Collection<SessionRecord>);

impl Sessions {
    /// Forgets the sessions at BMCs that no host names any more, as after a crash in a deletion.
    pub async fn sweep(&self, hosts: &Collection<HostRecord>) {
        let (sessions, _) = self.0.snapshot();
        let endpoint = |address: Address| match address.protocol() {
            Protocol::Redfish(it) => Some(it.endpoint.clone()),
            Protocol::Ipmi { .. } => None,
        };
        let (hosts, _) = hosts.snapshot();
        let addresses = hosts.iter().filter_map(|it| it.record.address().parse().ok());
        let named: HashSet<_> = addresses.filter_map(endpoint).collect();
        let orphans = sessions.iter().filter(|it| !named.contains(&it.record.endpoint));
        join_all(orphans.map(|it| self.remove(it.key.name.clone(), it.record.location.clone())))
            .await;
    }

    async fn edit(
        &self,
        name: &str,
        decide: impl Fn(Option<&SessionRecord>) -> Edit<SessionRecord>,
    ) {
        let key = Key::new("", name);
        if let Err(error) = self.0.update(&key, |kept| Ok::<_, Error>(decide(kept))).await {
            tracing::debug!(%error, "the store's record of a BMC session is out of date");
        }
    }
}

impl SessionVault for Sessions {
    fn get(&self, name: &str) -> Option<KeptSession> {
        let SessionRecord { endpoint, login, token, location } =
            self.0.get(&Key::new("", name))?.record.clone();
        Some(KeptSession { endpoint, login: login.into(), token: token.into(), location })
    }

    fn put(&self, name: String, session: KeptSession) -> BoxFuture<'_, ()> {
        let KeptSession { endpoint, login, token, location } = session;
        let [login, token] = [login, token].map(|it| it.expose_secret().to_owned());
        let record = SessionRecord { endpoint, login, token, location };
        Box::pin(async move { self.edit(&name, |_| Edit::Put(record.clone())).await })
    }

    fn remove(&self, name: String, location: String) -> BoxFuture<'_, ()> {
        let decide = move |kept: Option<&SessionRecord>| match kept {
            Some(kept) if kept.location == location => Edit::Remove,
            _ => Edit::Keep,
        };
        Box::pin(async move { self.edit(&name, decide).await })
    }
}
