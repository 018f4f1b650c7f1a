//! The plan, run against a model of a server, with the clock in the test's hands.

mod adoption;
mod gates;
mod interruptions;
mod lifecycle;
mod power;
mod windows;
mod world;
