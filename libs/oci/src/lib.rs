//! What all clients of OCI registries share. It makes no request: whom to trust, and how to word a
//! failure, is up to each service.
//!
//! ```text
//! host       what a registry is called, and where it answers
//! login      the logins in a Docker config
//! challenge  from a registry's 401 to a token
//! zstd       layers and images of many frames
//! ```

mod challenge;
mod host;
mod login;
mod zstd;

pub use challenge::{Challenge, granted_token};
pub use host::{api_host, is_loopback, registry_name};
pub use login::{Entry, Login, read_docker_config};
pub use zstd::Zstd;
