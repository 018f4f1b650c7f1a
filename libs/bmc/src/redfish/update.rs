//! BIOS settings and firmware updates.

use std::collections::BTreeMap;

use rackwright_proto::hardware::v1::{BiosAttribute, BiosChange, FirmwareReading, UpdateTask};

use super::system::System;
use crate::error::{Error, ErrorKind};

/// A firmware file that the BMC, or this client on its behalf, can download.
#[derive(Clone)]
pub struct FirmwareImage {
    /// An unguessable URL that ends in the file's own name.
    pub url: String,
    pub size_bytes: u64,
}

fn unsupported<T>() -> Result<T, Error> {
    Err(Error::new(ErrorKind::Unsupported, "this client does not handle firmware yet"))
}

impl System {
    pub async fn firmware(&self, _with_pending: bool) -> Result<FirmwareReading, Error> {
        unsupported()
    }
    pub async fn bios_registry(&self) -> Result<BTreeMap<String, BiosAttribute>, Error> {
        unsupported()
    }
    pub async fn stage_bios(&self, _changes: &[BiosChange]) -> Result<(), Error> {
        unsupported()
    }
    pub async fn update_tasks(&self) -> Result<Vec<String>, Error> {
        unsupported()
    }
    pub async fn start_update(
        &self,
        _component: &str,
        _image: &FirmwareImage,
    ) -> Result<Option<String>, Error> {
        unsupported()
    }
    pub async fn update_task(&self, _task: &str) -> Result<UpdateTask, Error> {
        unsupported()
    }
    pub async fn restart_bmc(&self) -> Result<(), Error> {
        unsupported()
    }
}
