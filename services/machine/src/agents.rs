//! Which login a namespace uses, and the connection for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rackwright_moc::{Address, Agent, Credential};
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::machine::v1::{Phase, Reason};
use rackwright_rules::machine::{OWN_LOGIN, SHARED_LOGIN};
use rackwright_store::{Collection, Key, Stored};

use crate::Options;
use crate::plan::Why;
use crate::record::LoginRecord;

pub const NO_HOST: &str = "no cloud agent is set (start the machine service with --moc-host)";

pub struct Agents {
    options: Options,
    logins: Collection<LoginRecord>,
    /// By login, or under `None` for plaintext.
    connections: Mutex<HashMap<Option<Key>, Connection>>,
}

struct Connection {
    credential: Option<Credential>,
    agent: Agent,
}

impl Agents {
    pub fn new(options: Options, logins: Collection<LoginRecord>) -> Self {
        Self { options, logins, connections: Mutex::default() }
    }

    pub fn login_of(&self, namespace: &str) -> Option<Arc<Stored<LoginRecord>>> {
        let keys = [Key::new(namespace, OWN_LOGIN), Key::new(DEFAULT_NAMESPACE, SHARED_LOGIN)];
        // One that is deleted stays only for the sake of its certificate.
        keys.iter().filter_map(|key| self.logins.get(key)).find(|login| {
            let LoginRecord { metadata, credential, .. } = &login.record;
            let is_valid = credential.as_ref().is_some_and(|it| SystemTime::now() < it.not_after);
            metadata.delete_time.is_none() || is_valid
        })
    }

    /// Makes no call: a connection is opened when it is first used.
    pub fn agent(&self, namespace: &str, now: SystemTime) -> Result<Agent, Why> {
        let failed = |message: String| Why::failed(Reason::LoginFailed, message);
        let address = self.options.address().ok_or_else(|| failed(NO_HOST.into()))?;
        if self.options.moc_plaintext {
            return self.connect(&address, None, None);
        }
        let login = self.login_of(namespace).ok_or_else(|| {
            let secrets = format!("{namespace}/{OWN_LOGIN} or {DEFAULT_NAMESPACE}/{SHARED_LOGIN}");
            failed(format!("there is no login: create the Secret {secrets}"))
        })?;
        let Stored { key, record, .. } = &*login;
        match (&record.credential, &record.status.progress) {
            (Some(credential), _) if now < credential.not_after => {
                self.connect(&address, Some(key), Some(credential))
            }
            (_, Some(progress))
                if progress.phase() != Phase::Provisioning && !progress.message.is_empty() =>
            {
                Err(Why::failed(progress.reason(), format!("{key}: {}", progress.message)))
            }
            _ => Err(Why::pending(Reason::WaitingForAgent, format!("logging in with {key}"))),
        }
    }

    pub fn disconnect(&self, login: &Key) {
        self.connections.lock().remove(&Some(login.clone()));
    }

    fn connect(
        &self,
        address: &Address,
        login: Option<&Key>,
        credential: Option<&Credential>,
    ) -> Result<Agent, Why> {
        let (mut connections, login) = (self.connections.lock(), login.cloned());
        if let Some(open) =
            connections.get(&login).filter(|it| it.credential.as_ref() == credential)
        {
            return Ok(open.agent.clone());
        }
        let agent = Agent::new(address, credential, self.options.moc_timeout)
            .map_err(|error| Why::failed(Reason::LoginFailed, format!("{error:#}")))?;
        connections
            .insert(login, Connection { credential: credential.cloned(), agent: agent.clone() });
        Ok(agent)
    }
}
