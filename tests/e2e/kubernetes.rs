//! The gateway against a real API server, with each part in a process of its own.

mod bootstrap;
mod collector;
mod firmware;
mod lifecycle;
mod losses;
mod orders;
mod secrets;
mod site;
mod uninstall;
