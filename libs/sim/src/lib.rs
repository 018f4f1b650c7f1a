//! Simulated servers behind real Redfish.
