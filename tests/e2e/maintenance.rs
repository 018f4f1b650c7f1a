//! Claims, budgets, drains and windows.

mod commands;
mod one_window;
mod clusters;
mod drain;
mod fleet;
mod nvidia;
mod repairman;
mod repairman_site;
