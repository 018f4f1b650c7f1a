//! The plan against a model of the fleet, its services and the gateway.

mod changes;
mod failures;
mod faults;
mod fleet;
mod input;
mod losses;
mod peers;
mod waves;
mod world;
