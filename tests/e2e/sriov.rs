//! The SR-IOV kinds, on a real API server.

mod corrections;
mod deployed;
mod mishaps;
mod objects;
mod observe;
mod replay;
