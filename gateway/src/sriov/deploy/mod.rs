//! What the operator config deploys. It runs beside the other SR-IOV work, started from lib.rs.

mod keys;

pub use keys::signing_keys;
