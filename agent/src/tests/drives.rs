//! Controllers that follow the NVMe and ATA specifications, on files.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::{Controller, NvmeCommand, Protocol, Transfer};

#[derive(Clone, Default)]
pub struct Firmware {
    pub nvme: Option<Nvme>,
    pub ata: Option<Ata>,
    pub discards: bool,
    pub temper: Temper,
    /// The erase commands that it got, with their settings.
    pub erases: Vec<u32>,
}

/// What it does when told to erase itself.
#[derive(Clone, Copy, Default)]
pub enum Temper {
    #[default]
    Obeys,
    Refuses,
    Pretends,
}

#[derive(Clone, Default)]
pub struct Nvme {
    pub format_attributes: u8,
    /// Namespace 2 exists, but no controller has it attached.
    pub has_detached_namespace: bool,
}

#[derive(Clone, Default)]
pub struct Ata {
    pub password: Option<Vec<u8>>,
    pub locked: bool,
    pub frozen: bool,
    pub last_command: u8,
}

impl Firmware {
    pub fn nvme(format_attributes: u8, has_detached_namespace: bool) -> Self {
        Self { nvme: Some(Nvme { format_attributes, has_detached_namespace }), ..Self::default() }
    }

    pub fn ata(ata: Ata) -> Self {
        Self { ata: Some(ata), ..Self::default() }
    }

    fn erase(&mut self, file: &File, area: Range<u64>, settings: u32) -> io::Result<()> {
        self.erases.push(settings);
        match self.temper {
            Temper::Obeys => {
                file.write_all_at(&vec![0; (area.end - area.start) as usize], area.start)
            }
            Temper::Refuses => Err(aborted()),
            Temper::Pretends => Ok(()),
        }
    }
}

pub struct FileDrive {
    pub file: File,
    pub firmware: Arc<Mutex<Firmware>>,
}

impl FileDrive {
    fn all(&self) -> Range<u64> {
        0..self.file.metadata().unwrap().len()
    }
}

fn aborted() -> io::Error {
    io::Error::other("command aborted")
}

impl Controller for FileDrive {
    fn protocol(&self) -> Protocol {
        match &*self.firmware.lock() {
            Firmware { nvme: Some(_), .. } => Protocol::Nvme { namespace: 1 },
            Firmware { ata: Some(_), .. } => Protocol::Ata,
            _ => Protocol::Other,
        }
    }

    fn nvme_admin(&mut self, command: NvmeCommand, reply: &mut [u8]) -> io::Result<()> {
        let mut firmware = self.firmware.lock();
        let nvme = firmware.nvme.clone().unwrap();
        match (command.opcode, command.namespace, command.dword10) {
            // Format 19 with its metadata inline, and protection of type 1 at the front.
            (6, 1, 0) => (reply[26], reply[29]) = (0b011_0011, 0b1001),
            (6, 0, 1) => (reply[256], reply[524]) = (0b1010, nvme.format_attributes),
            (6, 0, 2) => reply[0] = 1,
            (6, 0, 0x10) => (reply[0], reply[4]) = (1, 2 * u8::from(nvme.has_detached_namespace)),
            (0x80, 1, settings) => firmware.erase(&self.file, self.all(), settings)?,
            _ => panic!("unexpected {command:?}"),
        }
        Ok(())
    }

    fn scsi(&mut self, command: [u8; 16], data: Transfer<'_>, _: Duration) -> io::Result<()> {
        let mut firmware = self.firmware.lock();
        let ata = firmware.ata.as_mut().unwrap();
        let before = std::mem::replace(&mut ata.last_command, command[14]);
        match (&command[..3], command[14], data) {
            ([0x85, 0x08, 0x0e], 0xec, Transfer::FromDisk(words)) => {
                let bits = [true, ata.password.is_some(), ata.locked, ata.frozen, false, true];
                words[256] = (0..).zip(bits).map(|(bit, is_set)| u8::from(is_set) << bit).sum();
            }
            _ if ata.frozen => return Err(aborted()),
            ([0x85, 0x06, 0], 0xf3, Transfer::None) => {}
            ([0x85, 0x0a, 0x06], code, Transfer::ToDisk(block)) => {
                let given: Vec<_> =
                    block[2..34].iter().copied().take_while(|&it| it != 0).collect();
                let is_right = ata.password.as_ref() == Some(&given);
                match code {
                    0xf1 if !ata.locked => ata.password = Some(given),
                    0xf2 if is_right => ata.locked = false,
                    0xf6 if is_right && !ata.locked => ata.password = None,
                    0xf4 if is_right && before == 0xf3 => {
                        firmware.erase(&self.file, self.all(), block[0].into())?;
                        firmware.ata = Some(Ata::default());
                    }
                    _ => return Err(aborted()),
                }
            }
            _ => panic!("unexpected {command:x?}"),
        }
        Ok(())
    }

    fn can_discard(&self) -> bool {
        self.firmware.lock().discards
    }

    fn discard(&mut self, area: Range<u64>) -> io::Result<()> {
        self.firmware.lock().erase(&self.file, area, 0)
    }
}
