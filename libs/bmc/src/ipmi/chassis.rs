//! Power and the boot device.

use super::Controller;
use super::link::{ONCE, REPEATEDLY};
use super::message::Command;
use super::packet::field;
use super::session::{Session, too_short};
use crate::{BootMode, BootSource, Error, ErrorKind, Persistence, Power, Reading, Reset};

const KEEP_FLAGS_PAST_A_MINUTE: [u8; 2] = [3, 0x08];
const BOOT_FLAGS: u8 = 5;
const VALID: u8 = 0x80;
const PERSISTENT: u8 = 0x40;
const UEFI: u8 = 0x20;
/// Its IANA enterprise numbers.
const SUPERMICRO: [u32; 2] = [10876, 47488];

impl Controller {
    pub async fn read(&self) -> Result<Reading, Error> {
        let power = self.in_session(|session| async move { session.power().await }).await?;
        Ok(Reading { path: String::new(), power, health: None })
    }

    pub async fn reset(&self, reset: Reset) -> Result<(), Error> {
        // A second soft-off would be a second press of the power button.
        let (control, patience, goal) = match reset {
            Reset::HardOff => (0, REPEATEDLY, Some(Power::Off)),
            Reset::On => (1, REPEATEDLY, Some(Power::On)),
            Reset::HardRestart => (3, ONCE, None),
            Reset::SoftOff => (5, ONCE, Some(Power::Off)),
            Reset::SoftRestart => {
                return Err(Error::new(ErrorKind::Unsupported, "IPMI has no graceful restart"));
            }
        };
        self.in_session(|session| async move {
            // Some BMCs refuse to be asked for the state that they are in.
            if Some(session.power().await.map_err(Error::preliminary)?) == goal {
                return Ok(());
            }
            let reply = session.send(patience, Command::CHASSIS_CONTROL, &[control]).await?;
            reply.data("change the power").map(drop)
        })
        .await
    }

    /// Never promises more than one boot: many BMCs accept a lasting choice and then forget it.
    pub async fn set_boot(
        &self,
        source: &BootSource,
        persistence: Persistence,
        mode: BootMode,
    ) -> Result<Persistence, Error> {
        let flags = VALID
            | if persistence == Persistence::Continuous { PERSISTENT } else { 0 }
            | if mode == BootMode::Uefi { UEFI } else { 0 };
        self.in_session(|session| async move {
            let device = match source {
                BootSource::Pxe => 0x04,
                BootSource::Disk if mode == BootMode::Uefi && session.is_supermicro().await? => {
                    0x24
                }
                BootSource::Disk => 0x08,
                BootSource::Cd => 0x14,
                BootSource::Http(_) => {
                    return Err(Error::new(ErrorKind::Unsupported, "IPMI has no HTTP boot"));
                }
            };
            // Some BMCs refuse this, and the host is powered on well within a minute anyway.
            session.send(REPEATEDLY, Command::SET_BOOT_OPTION, &KEEP_FLAGS_PAST_A_MINUTE).await?;
            let option = [BOOT_FLAGS, flags, device, 0, 0, 0];
            session.ask("set the boot device", Command::SET_BOOT_OPTION, &option).await?;
            Ok(Persistence::Once)
        })
        .await
    }
}

impl Session {
    async fn power(&self) -> Result<Power, Error> {
        let status = self.ask("tell the power state", Command::CHASSIS_STATUS, &[]).await?;
        let is_on = status.first().ok_or_else(too_short)? & 1 == 1;
        Ok(if is_on { Power::On } else { Power::Off })
    }

    async fn is_supermicro(&self) -> Result<bool, Error> {
        let device = self.ask("name its maker", Command::DEVICE_ID, &[]).await?;
        let [low, middle, high] = field(&device, 6).ok_or_else(too_short)?;
        Ok(SUPERMICRO.contains(&u32::from_le_bytes([low, middle, high & 0x0f, 0])))
    }
}
