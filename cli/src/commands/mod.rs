//! The client's commands.

pub mod apply;
mod apply_bios;
mod apply_chart;
mod apply_host;
mod apply_machine;
mod apply_node;
mod apply_sriov;
pub mod bmc;
pub mod check;
pub mod claim;
pub mod crds;
pub mod decide;
pub mod delete;
pub mod describe;
pub mod diff;
mod files;
pub mod get;
pub mod history;
pub mod import;
pub mod logs;
pub mod power;
pub mod preflight;
pub mod probe;
pub mod retry;
pub mod rollout;
pub mod token;
pub mod wait;
