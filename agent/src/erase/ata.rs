//! SECURITY ERASE UNIT, through SCSI's ATA PASS-THROUGH.
//!
//! A disk erases itself only while it has a password, and drops that when it is done. If power
//! fails in between, it comes back locked. So the password is fixed, and [`recover`] removes it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::{Controller, Protocol, Transfer};

/// No secret: the manual names it, for whoever finds a disk locked.
const PASSWORD: &[u8] = b"rackwright";
const USUAL_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
enum Command {
    Identify = 0xec,
    SetPassword = 0xf1,
    Unlock = 0xf2,
    ErasePrepare = 0xf3,
    EraseUnit = 0xf4,
    DisablePassword = 0xf6,
}

/// Word 128 of what a disk says of itself.
#[derive(Clone, Copy)]
struct Security(u8);

impl Security {
    const SUPPORTED: u8 = 1;
    const HAS_PASSWORD: u8 = 1 << 1;
    const LOCKED: u8 = 1 << 2;
    const FROZEN: u8 = 1 << 3;
    const OUT_OF_ATTEMPTS: u8 = 1 << 4;
    const ENHANCED_ERASE: u8 = 1 << 5;

    fn read(controller: &mut dyn Controller) -> Result<Self> {
        ensure!(controller.protocol() == Protocol::Ata, "it is not an ATA disk");
        let mut words = [0; 512];
        send(controller, Command::Identify, Transfer::FromDisk(&mut words), USUAL_LIMIT)?;
        let bits = words[2 * 128];
        Ok(Self(if bits & Self::SUPPORTED == 0 { 0 } else { bits }))
    }

    fn is(self, bit: u8) -> bool {
        self.0 & bit != 0
    }
}

#[derive(Clone, Copy)]
pub struct SecureErase {
    /// Also reaches the sectors that the disk has retired.
    enhanced: bool,
}

impl SecureErase {
    /// Changes nothing. The error says why the disk cannot erase itself.
    pub fn offered_by(controller: &mut dyn Controller) -> Result<Self> {
        let security = Security::read(controller)?;
        ensure!(security.is(Security::SUPPORTED), "it lacks the security commands");
        ensure!(!security.is(Security::FROZEN), "the host's firmware has frozen its security");
        ensure!(!security.is(Security::HAS_PASSWORD), "somebody has given it a password");
        ensure!(!security.is(Security::OUT_OF_ATTEMPTS), "it takes no password until it restarts");
        Ok(Self { enhanced: security.is(Security::ENHANCED_ERASE) })
    }

    /// Whatever the outcome of the erase, the disk is then without a password, or this is an error.
    pub fn run(self, controller: &mut dyn Controller, limit: Duration) -> Result<Result<()>> {
        let erased = self.erase(controller, limit);
        recover(controller)?;
        let is_free = !Security::read(controller)?.is(Security::HAS_PASSWORD);
        ensure!(is_free, "it keeps the password that was set to erase it");
        Ok(erased)
    }

    fn erase(self, controller: &mut dyn Controller, limit: Duration) -> Result<()> {
        send_password(controller, Command::SetPassword)?;
        send(controller, Command::ErasePrepare, Transfer::None, USUAL_LIMIT)?;
        let mut block = password_block();
        block[0] = u8::from(self.enhanced) << 1;
        send(controller, Command::EraseUnit, Transfer::ToDisk(&block), limit)
    }
}

/// Removes the password of an unfinished erase, and tells whether there was one. Fails only if the
/// disk stays locked.
pub fn recover(controller: &mut dyn Controller) -> Result<bool> {
    // Some RAID controllers show ATA disks, but pass no commands on to them.
    let Ok(security) = Security::read(controller) else { return Ok(false) };
    if security.is(Security::LOCKED) {
        send_password(controller, Command::Unlock)
            .context("it is locked with a password that is not Rackwright's")?;
    }
    Ok(security.is(Security::HAS_PASSWORD)
        && !security.is(Security::FROZEN)
        && send_password(controller, Command::DisablePassword).is_ok())
}

/// A first word of 0 means the user's password, and not the master's.
fn password_block() -> [u8; 512] {
    let mut block = [0; 512];
    block[2..][..PASSWORD.len()].copy_from_slice(PASSWORD);
    block
}

fn send_password(controller: &mut dyn Controller, command: Command) -> Result<()> {
    send(controller, command, Transfer::ToDisk(&password_block()), USUAL_LIMIT)
}

fn send(
    controller: &mut dyn Controller,
    command: Command,
    data: Transfer<'_>,
    limit: Duration,
) -> Result<()> {
    const PASS_THROUGH_16: u8 = 0x85;
    // The flags give the direction, and say that the count is of 512-byte blocks.
    let (protocol, flags, count) = match data {
        Transfer::None => (3, 0, 0),
        Transfer::FromDisk(_) => (4, 0b1110, 1),
        Transfer::ToDisk(_) => (5, 0b0110, 1),
    };
    let mut block = [0; 16];
    block[..3].copy_from_slice(&[PASS_THROUGH_16, protocol << 1, flags]);
    (block[6], block[13], block[14]) = (count, 0x40, command as u8);
    controller.scsi(block, data, limit).with_context(|| format!("ATA command {command:?} failed"))
}
