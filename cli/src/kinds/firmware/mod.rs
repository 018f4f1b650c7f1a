//! The kinds of the firmware service.

mod components;
mod fleet;
mod pair;
mod policy;
mod schema;
mod settings;

pub use components::FIRMWARE_COMPONENTS;
pub use fleet::{FIRMWARE, Standing};
pub use policy::UPDATE_POLICY;
pub use schema::FIRMWARE_SCHEMA;
pub use settings::FIRMWARE_SETTINGS;
