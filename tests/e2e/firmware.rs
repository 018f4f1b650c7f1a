//! BIOS settings and firmware updates.

mod bad_input;
mod crashes;
mod live;
mod preparing;
mod recordings;
pub mod site;
