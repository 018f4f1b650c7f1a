//! Logins that must not be tried for a while, because repeating them locks the account.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use ring::digest;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

use crate::error::Error;
use crate::settings::Credentials;

const MAX_DOUBLINGS: u32 = 4;

/// How long a BMC may take to flash itself and come back.
const RESTART: Duration = Duration::from_secs(30 * 60);

/// Identifies an endpoint, user name and password without holding the password.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LoginId([u8; digest::SHA256_OUTPUT_LEN]);

impl LoginId {
    pub fn new(endpoint: &str, credentials: &Credentials) -> Self {
        let mut hash = digest::Context::new(&digest::SHA256);
        for part in [endpoint, &credentials.username, credentials.password.expose_secret()] {
            hash.update(&part.len().to_le_bytes());
            hash.update(part.as_bytes());
        }
        let mut id = [0; digest::SHA256_OUTPUT_LEN];
        id.copy_from_slice(hash.finish().as_ref());
        Self(id)
    }

    pub fn to_secret(self) -> SecretString {
        hex::encode(self.0).into()
    }
}

/// Outlives accounts, so that closing a system and opening it again is no way around a hold.
#[derive(Default)]
pub struct Holds {
    holds: Mutex<HashMap<LoginId, Hold>>,
    /// When each of these logins was last used to make its BMC restart.
    restarts: Mutex<HashMap<LoginId, Instant>>,
}

struct Hold {
    error: Error,
    since: Instant,
    length: Duration,
    doublings: u32,
}

impl Holds {
    /// Fails with the error that caused the hold, while it lasts.
    pub fn check(&self, login: LoginId) -> Result<(), Error> {
        match self.holds.lock().get(&login) {
            Some(hold) if hold.since.elapsed() < hold.length => Err(hold.error.clone()),
            _ => Ok(()),
        }
    }

    /// Holds `login` for `base`, or longer if it was held shortly before.
    pub fn impose(&self, login: LoginId, error: &Error, base: Duration) {
        let restarting = self.restarts.lock().get(&login).is_some_and(|at| at.elapsed() < RESTART);
        let mut holds = self.holds.lock();
        holds.retain(|_, hold| hold.since.elapsed() < hold.length.saturating_mul(64));
        let doublings = match holds.get(&login) {
            // A request that was already in flight.
            Some(hold) if hold.since.elapsed() < hold.length => return,
            Some(hold) if !restarting => MAX_DOUBLINGS.min(hold.doublings + 1),
            _ => 0,
        };
        let length = base.saturating_mul(1 << doublings);
        holds
            .insert(login, Hold { error: error.clone(), since: Instant::now(), length, doublings });
    }

    /// Keeps holds on `login` short for a while: it has just worked, and its BMC will restart.
    pub fn expect_restart(&self, login: LoginId) {
        let mut restarts = self.restarts.lock();
        restarts.retain(|_, at| at.elapsed() < RESTART);
        restarts.insert(login, Instant::now());
    }

    pub fn lift(&self, login: LoginId) {
        self.holds.lock().remove(&login);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[tokio::test(start_paused = true)]
    async fn a_hold_doubles_up_to_a_limit() {
        let credentials = Credentials { username: "a".into(), password: "b".into() };
        let (holds, login) = (Holds::default(), LoginId::new("endpoint", &credentials));
        for seconds in [10, 20, 40, 80, 160, 160] {
            holds.impose(
                login,
                &Error::new(ErrorKind::Unauthorized, "no"),
                Duration::from_secs(10),
            );
            tokio::time::advance(Duration::from_secs(seconds - 1)).await;
            assert!(holds.check(login).is_err());
            tokio::time::advance(Duration::from_secs(1)).await;
            assert!(holds.check(login).is_ok());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_hold_stays_short_while_the_bmc_restarts() {
        let credentials = Credentials { username: "a".into(), password: "b".into() };
        let (holds, login) = (Holds::default(), LoginId::new("endpoint", &credentials));
        let (refusal, base) = (Error::new(ErrorKind::Unauthorized, "no"), RESTART / 10);
        holds.expect_restart(login);
        // The old firmware answers for a while.
        holds.lift(login);
        for round in 0..=10 {
            holds.impose(login, &refusal, base);
            assert!(holds.check(login).is_err());
            tokio::time::advance(base).await;
            assert_eq!(holds.check(login).is_ok(), round < 10);
        }
    }
}
