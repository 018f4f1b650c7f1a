//! The service's loops, with faults at each step. It watches nothing, so no event can be dropped.

mod expiry;
mod images;
mod world;
