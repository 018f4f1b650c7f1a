//! The client's commands.

pub mod apply;
pub mod bmc;
pub mod check;
pub mod claim;
pub mod crds;
pub mod decide;
pub mod delete;
pub mod describe;
pub mod diff;
mod direct_bmc;
pub mod doctor;
mod files;
pub mod get;
pub mod history;
pub mod import;
pub mod logs;
pub mod plan;
pub mod power;
pub mod preflight;
pub mod probe;
pub mod retry;
pub mod rollout;
pub mod store;
pub mod token;
pub mod wait;
