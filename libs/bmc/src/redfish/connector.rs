//! Hands out systems, and keeps one account for all that share a login.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::{self, StreamExt};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::account::{Account, Shared};
use super::holds::{Holds, LoginId};
use super::system::System;
use super::transport::Transport;
use super::vault::{KeptSession, SessionVault};
use crate::address::RedfishAddress;
use crate::error::Error;
use crate::fence::Fence;
use crate::settings::{Credentials, Settings, Trust};

/// Enough to finish quickly, few enough to leave the process its file descriptors.
const CONCURRENT_LOGOUTS: usize = 512;

/// The way to any number of BMCs. Clones share connections and sessions.
#[derive(Clone)]
pub struct Connector {
    shared: Arc<Shared>,
    accounts: Arc<Mutex<HashMap<(LoginId, Trust), Entry>>>,
    pub(crate) fence: Fence,
}

struct Entry {
    account: Arc<Account>,
    users: usize,
}

impl Connector {
    /// Fails only if the extra certificates cannot be read.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Self::build(settings, None)
    }

    /// One that goes on with the sessions of the process before it.
    pub fn with_vault(settings: Settings, vault: Arc<dyn SessionVault>) -> Result<Self, Error> {
        Self::build(settings, Some(vault))
    }

    fn build(settings: Settings, vault: Option<Arc<dyn SessionVault>>) -> Result<Self, Error> {
        let shared =
            Shared { transport: Transport::new(settings)?, holds: Holds::default(), vault };
        Ok(Self { shared: Arc::new(shared), accounts: Arc::default(), fence: Fence::default() })
    }

    /// A clone whose systems write only while `fence` lets them.
    pub fn fenced(&self, fence: Fence) -> Self {
        Self { fence, ..self.clone() }
    }

    /// A handle on the system at `address`. Nothing is sent until it is used.
    pub fn system(
        &self,
        address: &RedfishAddress,
        credentials: Credentials,
        trust: Trust,
    ) -> System {
        let account = Account::new(self.shared.clone(), &address.endpoint, credentials, trust);
        let mut accounts = self.accounts.lock();
        let entry = accounts
            .entry(account.key())
            .or_insert_with(|| Entry { account: Arc::new(account), users: 0 });
        entry.users += 1;
        let account = entry.account.fenced(&self.fence);
        let lease = Lease { connector: self.clone(), account, held: true };
        System::new(lease, address.system_path.as_deref())
    }

    /// Logs every session out, within [`Settings::close_timeout`]. A system that is used
    /// afterwards logs in again.
    pub async fn close_all(&self) {
        let accounts: Vec<_> = self.accounts.lock().values().map(|e| e.account.clone()).collect();
        let all =
            stream::iter(accounts).for_each_concurrent(CONCURRENT_LOGOUTS, |account| async move {
                account.log_out().await
            });
        if timeout(self.shared.transport.settings.close_timeout, all).await.is_err() {
            tracing::warn!("some BMCs did not answer in time; their sessions are left to expire");
        }
    }

    /// Logs out of a session from the vault, at the very server that gave it out.
    pub async fn end(&self, session: KeptSession) {
        let digits = session.certificate_sha256.as_ref().and_then(|it| hex::decode(it).ok());
        let trust = digits.and_then(|it| it.try_into().ok()).map_or(Trust::Verify, Trust::Pinned);
        let nobody = Credentials { username: String::new(), password: "".into() };
        Account::new(self.shared.clone(), &session.endpoint, nobody, trust).end(&session).await;
    }

    /// Logs out, and only then forgets the account, so that `close_all` waits for this too.
    async fn retire(self, account: Arc<Account>) {
        if timeout(account.settings().close_timeout, account.log_out()).await.is_err() {
            tracing::debug!(bmc = account.endpoint, "the BMC session is left to expire");
        }
        let key = account.key();
        let mut accounts = self.accounts.lock();
        if accounts.get(&key).is_some_and(|entry| entry.users == 0) {
            accounts.remove(&key);
        }
    }
}

/// One system's share of an account. The last to end logs out.
pub struct Lease {
    connector: Connector,
    pub account: Arc<Account>,
    held: bool,
}

impl Lease {
    pub async fn close(mut self) {
        if self.release() {
            self.connector.clone().retire(self.account.clone()).await;
        }
    }

    /// Whether this was the account's last user.
    fn release(&mut self) -> bool {
        if !std::mem::take(&mut self.held) {
            return false;
        }
        let mut accounts = self.connector.accounts.lock();
        accounts.get_mut(&self.account.key()).is_some_and(|entry| {
            entry.users -= 1;
            entry.users == 0
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.release()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(self.connector.clone().retire(self.account.clone()));
        }
    }
}
