//! BMC addresses and a Redfish client.
//!
//! ```text
//! Connector ── HTTP clients, and the passwords that were refused
//!   └─ account ── (endpoint, credentials, trust): one session, one request queue
//!        └─ System ── one server: power, boot, virtual media, inventory, firmware, RAID, events
//! ```
//!
//! Two rules hold throughout. A failed read is never taken for "absent" or "off", and a write
//! whose outcome is unknown is not sent again before the BMC has been asked what happened.

mod address;
mod bmc;
mod error;
mod fence;
pub mod ipmi;
mod redfish;
mod settings;
#[cfg(test)]
mod tests;

pub use address::{Address, AddressError, BootMethod, Protocol, RedfishAddress};
pub use bmc::Bmc;
pub use error::{Error, ErrorKind};
pub use fence::Fence;
pub use redfish::boot::{BootMode, BootSource, Persistence};
pub use redfish::connector::Connector;
pub use redfish::events::{EventSubscription, Subscribed};
pub use redfish::power::{Health, Power, Reading, Reset};
pub use redfish::probe::{AuthMethod, Capabilities, Manager, MediaSlot, Overview};
pub use redfish::raid::RaidProgress;
pub use redfish::system::System;
pub use redfish::update::FirmwareImage;
pub use redfish::vault::{KeptSession, SessionVault, login_digest};
pub use settings::{Credentials, Settings, Trust};
