//! The plan, run against a model of a server, with the clock in the test's hands.

mod assignments;
mod faults;
mod forecasts;
mod machine;
mod peers;
mod refreshes;
mod settings;
mod updates;
mod windows;
mod world;
