//! BMC addresses and a Redfish client.
