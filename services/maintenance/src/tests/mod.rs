//! The schedule and the windows' plan, run against a model of a fleet.

mod budgets;
mod company;
mod faults;
mod forecast;
mod model;
mod owners;
mod peers;
mod pools;
mod properties;
mod restarts;
mod windows;
