//! A client of the MOC cloud agent, which runs Azure Stack HCI's virtual machines.
//!
//! A [`Ticket`] is traded for a [`Credential`], with which an [`Agent`] reads and writes each
//! [`Resource`]. The files in `proto` have the agent's paths and numbers, and only the fields in use.

mod agent;
mod credential;
mod error;
mod resource;
#[cfg(test)]
mod tests;
mod ticket;
pub mod wire;

pub use agent::{Address, Agent, CORRELATION_HEADER};
pub use credential::{Credential, RENEWAL_EXTENSION};
pub use error::Error;
pub use resource::Resource;
pub use ticket::Ticket;
