//! Sessions that outlive the process.
//!
//! A BMC has a handful of session slots, and a crash cannot log out. With a vault the next process
//! goes on with the same session, so crashes take no slots and cause no logins.

use futures::future::BoxFuture;
use ring::digest::{SHA256, digest};
use secrecy::{ExposeSecret, SecretString};

use super::account::Account;

pub struct KeptSession {
    /// As in [`crate::RedfishAddress::endpoint`].
    pub endpoint: String,
    /// A digest of the credentials that opened it, and as secret as they are.
    pub login: SecretString,
    pub token: SecretString,
    pub location: String,
}

/// Holds one session under each name. A name tells nothing of the password. A vault that fails
/// costs a session slot at worst, so it reports no errors.
pub trait SessionVault: Send + Sync {
    fn get(&self, name: &str) -> Option<KeptSession>;

    fn put(&self, name: String, session: KeptSession) -> BoxFuture<'_, ()>;

    /// Unless the name has gone to a session at another location since.
    fn remove(&self, name: String, location: String) -> BoxFuture<'_, ()>;
}

impl Account {
    /// The token and location of a session that an earlier process opened with these credentials.
    pub(super) fn recall(&self) -> Option<(SecretString, String)> {
        let kept = self.shared.vault.as_ref()?.get(&self.name_in_vault())?;
        (kept.login.expose_secret() == self.login.to_hex()).then_some((kept.token, kept.location))
    }

    pub(super) async fn keep(&self, token: &str, location: &str) {
        let Some(vault) = &self.shared.vault else { return };
        let session = KeptSession {
            endpoint: self.endpoint.clone(),
            login: self.login.to_hex().into(),
            token: token.into(),
            location: location.into(),
        };
        vault.put(self.name_in_vault(), session).await;
    }

    pub(super) async fn forget(&self, location: &str) {
        let Some(vault) = &self.shared.vault else { return };
        vault.remove(self.name_in_vault(), location.into()).await;
    }

    fn name_in_vault(&self) -> String {
        let account = format!("{} {}", self.endpoint, self.credentials.username);
        hex::encode(&digest(&SHA256, account.as_bytes()).as_ref()[..16])
    }
}
