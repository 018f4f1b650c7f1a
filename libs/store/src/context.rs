//! What a launcher hands to a service.

use std::path::PathBuf;

use rackwright_mesh::{Security, Tasks};

use crate::Store;

#[derive(Clone)]
pub struct Context {
    /// A directory that only this replica of the service uses.
    pub data_dir: PathBuf,
    pub store: Store,
    /// The service's own identity.
    pub security: Security,
    pub tasks: Tasks,
}
