//! One server's BMC, whichever protocol it speaks.

use rackwright_proto::hardware::v1::LogEntry;
use secrecy::SecretString;

use crate::ipmi::Controller;
use crate::{
    Address, BootMode, BootSource, Connector, Credentials, Error, ErrorKind, Persistence, Protocol,
    Reading, Reset, System, Trust,
};

/// What both protocols can do. The methods behave as those of [`System`].
pub struct Bmc(Link);

enum Link {
    Redfish(System),
    Ipmi(Controller),
}

macro_rules! on_either {
    ($bmc:ident.$method:ident($($argument:expr),*)) => {
        match &$bmc.0 {
            Link::Redfish(system) => system.$method($($argument),*).await,
            Link::Ipmi(controller) => controller.$method($($argument),*).await,
        }
    };
}

impl Bmc {
    /// Sends nothing yet.
    pub fn new(
        connector: &Connector,
        address: &Address,
        credentials: Credentials,
        trust: Trust,
    ) -> Self {
        Self(match address.protocol() {
            Protocol::Redfish(address) => {
                Link::Redfish(connector.system(address, credentials, trust))
            }
            Protocol::Ipmi { port, privilege } => {
                let fence = connector.fence.clone();
                Link::Ipmi(Controller::new(address.host(), *port, privilege, credentials, fence))
            }
        })
    }

    /// For everything that only Redfish has.
    pub fn redfish(&self) -> Result<&System, Error> {
        match &self.0 {
            Link::Redfish(system) => Ok(system),
            Link::Ipmi(_) => Err(Error::new(
                ErrorKind::Unsupported,
                "IPMI cannot do this; it takes a Redfish address",
            )),
        }
    }

    pub async fn read(&self) -> Result<Reading, Error> {
        on_either!(self.read())
    }

    pub async fn reset(&self, reset: Reset) -> Result<(), Error> {
        on_either!(self.reset(reset))
    }

    pub async fn set_boot(
        &self,
        source: &BootSource,
        persistence: Persistence,
        mode: BootMode,
    ) -> Result<Persistence, Error> {
        on_either!(self.set_boot(source, persistence, mode))
    }

    pub async fn event_log(&self, limit: usize) -> Result<Vec<LogEntry>, Error> {
        on_either!(self.event_log(limit))
    }

    pub async fn change_password(&self, password: &SecretString) -> Result<(), Error> {
        on_either!(self.change_password(password))
    }

    pub async fn restart_bmc(&self) -> Result<(), Error> {
        on_either!(self.restart_bmc())
    }

    /// What identifies the machine where the BMC lists no MACs, which is with IPMI.
    pub async fn system_uuid(&self) -> Result<Option<String>, Error> {
        match &self.0 {
            Link::Redfish(_) => Ok(None),
            Link::Ipmi(controller) => controller.system_uuid().await,
        }
    }

    pub async fn close(self) {
        if let Link::Redfish(system) = self.0 {
            system.close().await;
        }
    }
}
