//! Sessions that outlive the process.
//!
//! A BMC has a handful of session slots, and a crash cannot log out. With a vault the next process
//! goes on with the same session, or ends it, so crashes take no slots and cause no logins.

use futures::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};

use super::holds::LoginId;
use crate::address::RedfishAddress;
use crate::settings::Credentials;

/// All that it takes to use a session, or to end it.
pub struct KeptSession {
    pub endpoint: String,
    /// The [`login_digest`] of the credentials that opened it.
    pub login: SecretString,
    pub token: SecretString,
    pub location: String,
    /// Of the server that gave out the token. None over plain HTTP.
    pub certificate_sha256: Option<String>,
}

/// A vault that fails costs a session slot at worst, so it reports no errors.
pub trait SessionVault: Send + Sync {
    fn find(&self, login: &SecretString) -> Option<KeptSession>;

    fn put(&self, session: KeptSession) -> BoxFuture<'_, ()>;

    fn remove(&self, endpoint: &str, token: &str) -> BoxFuture<'_, ()>;
}

/// Stands for an account and its password, and is as secret as that.
pub fn login_digest(address: &RedfishAddress, credentials: &Credentials) -> SecretString {
    LoginId::new(&address.endpoint, credentials).to_secret()
}

impl KeptSession {
    pub(super) fn token(&self) -> &str {
        self.token.expose_secret()
    }
}
