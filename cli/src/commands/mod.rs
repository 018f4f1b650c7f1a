//! The client's commands.

pub mod apply;
pub mod check;
pub mod claim;
pub mod crds;
pub mod decide;
pub mod delete;
pub mod describe;
mod files;
pub mod get;
pub mod history;
pub mod power;
pub mod probe;
pub mod retry;
pub mod wait;
