//! The Redfish client, in three layers.

// HTTP: one request, one reply.
mod channel;
pub(crate) mod fault;
mod metrics;
mod network_error;
mod redact;
mod tls;
mod tls_sessions;
mod transport;
mod upload;

// The protocol: sessions, retries, resources, collections, ETags and tasks.
mod account;
mod collection;
mod holds;
mod messages;
mod queue;
mod quirks;
mod resource;
mod retry;
mod session;
pub(crate) mod vault;
mod write;

// What can be done with a system. A new feature is another `impl System` in a file of its own.
mod bios;
mod bios_registry;
pub(crate) mod boot;
pub(crate) mod connector;
mod dell;
mod discovery;
mod event_log;
pub(crate) mod events;
mod firmware;
mod inventory;
mod media;
mod parts;
mod password;
pub(crate) mod power;
pub(crate) mod probe;
pub(crate) mod raid;
mod secure_boot;
pub(crate) mod system;
pub(crate) mod update;
mod update_task;
