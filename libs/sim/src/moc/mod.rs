//! A simulated MOC cloud agent, behind real gRPC and TLS.
//!
//! It is modelled on Microsoft's clients, not on a real agent, and is strict where those leave a
//! rule open.

mod access;
mod authority;
mod calls;
mod cloud;
mod kinds;
mod options;
mod refusal;
mod service;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, MutexGuard};
use rackwright_moc::Address;
pub use rackwright_moc::wire::compute::Power;
pub use rackwright_moc::wire::{ErrorCode, Operation};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::access::Token;
use self::authority::Authority;
use self::calls::Switchboard;
pub use self::calls::{Call, Fault, Kind, When};
use self::cloud::Cloud;
pub use self::cloud::Contents;
pub use self::kinds::Stored;
pub use self::options::Options;
use crate::Error;
pub use crate::Hold;

/// It answers until it is dropped.
pub struct CloudAgent {
    shared: Arc<Shared>,
    address: Address,
    _stop: DropGuard,
}

struct Shared {
    options: Options,
    authority: Authority,
    token: Mutex<Token>,
    cloud: Mutex<Cloud>,
    switchboard: Mutex<Switchboard>,
}

impl Shared {
    fn cloud(&self) -> MutexGuard<'_, Cloud> {
        let mut cloud = self.cloud.lock();
        cloud.finish_boots();
        cloud
    }
}

impl CloudAgent {
    pub async fn start(options: Options) -> Result<Self, Error> {
        let shared = Arc::new(Shared {
            authority: Authority::new(&options.host)?,
            token: Mutex::new(Token::new()),
            cloud: Mutex::new(Cloud::new(options.clone())),
            switchboard: Mutex::new(Switchboard::new(options.latency)),
            options,
        });
        let stop = CancellationToken::new();
        let _stop = stop.clone().drop_guard();
        let address = service::serve(&shared, &stop).await?;
        Ok(Self { shared, address, _stop })
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn host(&self) -> &str {
        &self.address.host
    }

    pub fn port(&self) -> u16 {
        self.address.port
    }

    pub fn login_port(&self) -> u16 {
        self.address.login_port
    }

    /// What a login Secret has under the key `value`.
    pub fn login_document(&self) -> String {
        let (name, token) = (access::IDENTITY, self.shared.token.lock().text.clone());
        let certificate = BASE64_STANDARD.encode(self.shared.authority.certificate.pem());
        let Address { host, port, login_port } = &self.address;
        format!(
            "name: {name}\ntoken: {token}\ncertificate: {certificate}\n\
             cloudfqdn: {host:?}\ncloudport: {port}\ncloudauthport: {login_port}\n"
        )
    }

    /// The manifest of a Secret with the login document.
    pub fn login_secret(&self) -> String {
        let value = BASE64_STANDARD.encode(self.login_document());
        format!(
            "---
apiVersion: v1
kind: Secret
metadata:
  name: caphlogintoken
  namespace: default
type: Opaque
data:
  value: {value}
"
        )
    }

    /// Certificates that it was traded for stay valid.
    pub fn expire_token(&self) {
        self.shared.token.lock().has_expired = true;
    }

    /// Replaces the token, and returns the new login document.
    pub fn new_token(&self) -> String {
        *self.shared.token.lock() = Token::new();
        self.login_document()
    }

    pub fn contents(&self) -> Contents {
        self.shared.cloud().contents()
    }

    /// Every call so far, in the order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.switchboard.lock().calls.clone()
    }

    /// The most calls that were ever under way together.
    pub fn most_at_once(&self) -> usize {
        self.shared.switchboard.lock().most_at_once
    }

    pub fn set_latency(&self, latency: Duration) {
        self.shared.switchboard.lock().latency = latency;
    }

    /// Virtual machines beyond a lowered capacity stay.
    pub fn set_capacity(&self, capacity: usize) {
        self.shared.cloud().options.capacity = capacity;
    }

    /// Returns whether there is such a virtual machine.
    pub fn set_power(&self, group: &str, name: &str, power: Power) -> bool {
        self.shared.cloud().set_power(group, name, power)
    }

    /// Stores a resource without any check, as if another client had made it. A provisioning state
    /// that it comes with is kept.
    pub fn plant<R: Stored>(&self, resource: R) {
        self.shared.cloud().store(resource);
    }

    /// Removes a resource without any check, and returns whether it was there.
    pub fn remove<R: Stored>(&self, named: &R) -> bool {
        self.shared.cloud().discard(named).is_some()
    }

    /// Every such call meets the fault, until it is cleared.
    pub fn inject(&self, kind: Kind, operation: Operation, fault: Fault) {
        self.shared.switchboard.lock().lasting_faults.insert((kind, operation), fault);
    }

    /// The next such call meets the fault. Several are met in turn.
    pub fn inject_once(&self, kind: Kind, operation: Operation, fault: Fault) {
        self.shared.switchboard.lock().single_faults.push(((kind, operation), fault));
    }

    pub fn clear_faults(&self) {
        let mut switchboard = self.shared.switchboard.lock();
        switchboard.lasting_faults.clear();
        switchboard.single_faults.clear();
    }

    /// Holds the next such call. Only a call that has taken effect is held [`When::After`].
    pub fn hold(&self, kind: Kind, operation: Operation, when: When) -> Hold {
        self.shared.switchboard.lock().gates.add((kind, operation, when))
    }
}
