//! Commands for a disk's own controller, beyond reading and writing.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::time::Duration;

/// The way to one disk's controller. By default it understands nothing.
pub trait Controller: Send {
    fn protocol(&self) -> Protocol {
        Protocol::Other
    }

    /// Runs an NVMe admin command, which fills `reply`. A status other than success is an error.
    fn nvme_admin(&mut self, _command: NvmeCommand, _reply: &mut [u8]) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Runs a SCSI command. A status other than GOOD is an error.
    fn scsi(
        &mut self,
        _command: [u8; 16],
        _data: Transfer<'_>,
        _limit: Duration,
    ) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn can_discard(&self) -> bool {
        false
    }

    fn discard(&mut self, _area: Range<u64>) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}

/// The commands that a disk understands.
#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Nvme {
        namespace: u32,
    },
    /// Wrapped in SCSI commands.
    Ata,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NvmeCommand {
    pub opcode: u8,
    pub namespace: u32,
    pub dword10: u32,
    pub limit: Duration,
}

/// The data of a SCSI command.
pub enum Transfer<'a> {
    None,
    FromDisk(&'a mut [u8]),
    ToDisk(&'a [u8]),
}

pub struct NoController;

impl Controller for NoController {}
