//! BMC addresses and a Redfish client.

mod address;

pub use address::{Address, AddressError, BootMethod, Protocol, RedfishAddress};
