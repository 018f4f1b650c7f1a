//! Claims, budgets, drains and windows.

mod clusters;
mod commands;
mod drain;
mod fleet;
mod nvidia;
mod one_window;
mod removals;
mod repairman;
mod repairman_site;
mod sriov;
