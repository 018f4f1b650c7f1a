//! The client's commands.

pub mod apply;
pub mod check;
pub mod crds;
pub mod delete;
pub mod describe;
mod files;
pub mod get;
pub mod power;
pub mod probe;
pub mod retry;
pub mod wait;
