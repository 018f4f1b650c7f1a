//! The gateway against a real API server, with each part in a process of its own.

mod adoption;
mod bootstrap;
mod cluster_api;
mod collector;
mod firmware;
mod handover;
mod lifecycle;
mod losses;
mod observe;
mod orders;
mod rollouts;
mod rotation;
mod secrets;
mod site;
mod smaller_kinds;
mod uninstall;
