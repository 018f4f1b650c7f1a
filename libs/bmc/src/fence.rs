//! The last word on whether a write may leave.

use std::sync::Arc;

use crate::{Error, ErrorKind};

/// Asked before each write, after any wait in the BMC's queue and again before each repeat.
/// Reads, logins and logouts pass. The default lets everything pass.
#[derive(Clone, Default)]
pub struct Fence(Option<Arc<dyn Fn() -> bool + Send + Sync>>);

impl Fence {
    pub fn new(may_write: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(may_write)))
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.0.as_ref().is_none_or(|may_write| may_write()) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Busy, "the write was not sent: this replica has lost the host"))
    }
}
