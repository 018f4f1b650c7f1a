//! The plan, run against a model of a server, with the clock in the test's hands.

mod assignments;
mod forecasts;
mod interruptions;
mod refreshes;
mod settings;
mod updates;
mod windows;
mod world;
