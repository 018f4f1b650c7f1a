//! The plan against a model of the fleet, its services and the gateway.

mod changes;
mod failures;
mod fleet;
mod input;
mod interruptions;
mod waves;
mod world;
