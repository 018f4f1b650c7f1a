//! The inventory service: hosts, their BMCs, power, inspection and provisioning.
