//! Changing the password in a secret on every BMC that uses it.
//!
//! ```text
//! requested -> changing -> changed -> done
//!     |            |          |
//!     |            |          the origin moves nextPassword to password
//!     |            for each BMC: log in, save "sent", send, log in with the new one
//!     the origin writes nextPassword
//! ```
//!
//! Both passwords stay in the secret until a login has proved that every BMC has the new one. What
//! is saved about each BMC only spares it refused logins: without it, both are tried.

mod controller;
mod plan;
mod reason;
mod record;
#[cfg(test)]
mod tests;

pub use controller::{login_hosts, other_user, start};
pub use reason::is_passing_reason;
pub use record::Rotation;
