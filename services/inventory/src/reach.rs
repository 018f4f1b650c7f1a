//! Which BMC a host has, and the way to it for work outside the host's own loop.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_bmc::{Address, Bmc, Connector, Credentials, Protocol, Trust};
use rackwright_store::{Collection, Stored};
use serde::{Deserialize, Serialize};

use crate::State;
use crate::record::{Failure, HostRecord};
use crate::secrets::Secrets;

/// The same for all hosts that name one BMC in one way, whichever of its systems they are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BmcId(pub String);

impl BmcId {
    pub fn of(host: &HostRecord) -> Option<Self> {
        let address: Address = host.address().parse().ok()?;
        let (protocol, usual_port) = match address.protocol() {
            Protocol::Ipmi { port, .. } => ("ipmi", *port),
            Protocol::Redfish(it) if it.endpoint.starts_with("https:") => ("https", 443),
            Protocol::Redfish(_) => ("http", 80),
        };
        let (name, port) = (address.host().to_lowercase(), address.port().unwrap_or(usual_port));
        Some(Self(format!("{protocol}://{name}:{port}")))
    }

    pub fn hosts(&self, all: &Collection<HostRecord>) -> Vec<Arc<Stored<HostRecord>>> {
        all.find(&self.term())
    }

    fn term(&self) -> String {
        format!("bmc:{self}")
    }
}

impl fmt::Display for BmcId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Lets [`BmcId::hosts`] find the host.
pub fn term(host: &HostRecord) -> Option<String> {
    BmcId::of(host).map(|bmc| bmc.term())
}

/// All that it takes to call a BMC.
#[derive(Clone)]
pub struct Login {
    address: Address,
    pub credentials: Credentials,
    trust: Trust,
}

impl Login {
    /// With credentials that the BMC may never have accepted.
    pub fn unproven(host: &HostRecord, secrets: &Secrets) -> Result<Self, String> {
        Ok(Self {
            credentials: secrets.access(host).map_err(|error| error.to_string())?.credentials,
            address: host.address().parse::<Address>().map_err(|error| error.to_string())?,
            trust: secrets.trust(host)?,
        })
    }

    /// With the host's own connector, the session and the queue are the host's too.
    pub fn open(&self, connector: &Connector) -> Bmc {
        Bmc::new(connector, &self.address, self.credentials.clone(), self.trust.clone())
    }
}

/// Why a host's BMC is not called.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("the host is paused")]
    Paused,
    #[error("the host is detached")]
    Detached,
    #[error("the gateway has not sent the host yet")]
    Unsent,
    #[error("the BMC has not accepted the host's credentials")]
    Unregistered,
    #[error("{0}")]
    Unusable(String),
}

impl State {
    /// Whether the host may be acted for at all.
    pub fn check_managed(&self, host: &HostRecord) -> Result<(), Obstacle> {
        if host.spec.paused {
            Err(Obstacle::Paused)
        } else if host.spec.detach.is_some() {
            Err(Obstacle::Detached)
        } else if host.is_from_kubernetes() && !self.heard.is_current(host) {
            Err(Obstacle::Unsent)
        } else {
            Ok(())
        }
    }

    /// The host's failure, unless something has changed since that it will try at once.
    pub fn standing_failure<'a>(&self, host: &'a HostRecord) -> Option<&'a Failure> {
        let failure = host.work.failure.as_ref()?;
        (failure.inputs == Secrets::of(host, &self.secrets).inputs(host)).then_some(failure)
    }

    /// Whether it would be disturbed. A job that has failed and awaits its next attempt is not.
    pub fn is_using_bmc(&self, host: &HostRecord) -> bool {
        let is_awaited = |it: &Failure| it.retry_at.is_none_or(|at| SystemTime::now() < at);
        host.holds_bmc()
            && (host.held_for().is_some() || !self.standing_failure(host).is_some_and(is_awaited))
    }

    /// Only credentials that the BMC has accepted, since others could lock the account.
    pub fn login(&self, host: &HostRecord) -> Result<Login, Obstacle> {
        self.check_managed(host)?;
        let secrets = Secrets::of(host, &self.secrets);
        let access = secrets.access(host).map_err(|error| Obstacle::Unusable(error.to_string()))?;
        if !host.may_call_bmc() || host.work.verified != Some(access.stamp) {
            return Err(Obstacle::Unregistered);
        }
        Login::unproven(host, &secrets).map_err(Obstacle::Unusable)
    }
}

#[cfg(test)]
mod tests {
    use rackwright_proto::inventory::v1 as api;

    use super::*;

    fn id(address: &str) -> BmcId {
        let mut host = HostRecord::default();
        host.spec.bmc = Some(api::Bmc { address: address.into(), ..Default::default() });
        BmcId::of(&host).unwrap()
    }

    #[test]
    fn systems_of_one_bmc_share_its_id() {
        let first = id("redfish://BMC.test/redfish/v1/Systems/1");
        assert_eq!(first, id("idrac-virtualmedia+https://bmc.test:443/redfish/v1/Systems/2"));
        assert_ne!(first, id("redfish://bmc.test:8443/redfish/v1/Systems/1"));
        assert_eq!(id("bmc.test"), id("ipmi://bmc.test:623"));
    }
}
