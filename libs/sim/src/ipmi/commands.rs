//! What the BMC does for a user who is logged in.

use std::time::UNIX_EPOCH;

use rackwright_bmc::ipmi::message::{Command, Message, code};

use crate::boot::BootOverride;
use crate::{Fault, Health, Power, RedfishWrite, Server};

const USER_ID: u8 = 2;
const BOOT_FLAGS: u8 = 5;

/// The data of the reply, or its completion code.
pub fn run(server: &Server, request: &Message) -> Result<Vec<u8>, u8> {
    let note = |write| server.update(|state| state.counts.note(write));
    match (request.command, &request.data[..]) {
        (Command::SET_PRIVILEGE, &[level]) => return Ok(vec![level]),
        (Command::CLOSE_SESSION, _) => {}
        (Command::DEVICE_ID, _) => return Ok(vec![0x20, 1, 1, 0, 0x02, 0x84, 0, 0, 0, 0, 0]),
        (Command::SYSTEM_GUID, _) => return Ok(guid(server).into()),
        (Command::SESSION_INFO, _) => return Ok(vec![1, 8, 1, USER_ID, 4, 0x11]),
        (Command::CHASSIS_STATUS, _) => {
            let is_on = matches!(server.status().power, Power::On | Power::PoweringOff);
            return Ok(vec![is_on.into(), 0, 0]);
        }
        (Command::CHASSIS_CONTROL, &[control]) => {
            let (write, act): (_, fn(&Server)) = match control {
                0 | 5 => (RedfishWrite::PowerOff, Server::power_off),
                1 => (RedfishWrite::PowerOn, Server::power_on),
                2 | 3 if server.status().power == Power::Off => return Err(code::WRONG_STATE),
                2 | 3 => (RedfishWrite::Restart, Server::restart),
                _ => return Err(code::INVALID_FIELD),
            };
            note(write);
            let is_ignored = control == 5 && server.has(Fault::IgnoresShutdown);
            if !is_ignored && !server.has(Fault::LiesAboutPower) {
                act(server);
            }
        }
        (Command::SET_BOOT_OPTION, &[BOOT_FLAGS, flags, device, ..]) => {
            note(RedfishWrite::SetBoot);
            server.state().boot = boot_override(flags, device)?;
        }
        (Command::SET_BOOT_OPTION, _) => {}
        (Command::SET_PASSWORD, [user, 2, padded @ ..]) if user & 0x3f == USER_ID => {
            let password = str::from_utf8(padded).map_err(|_| code::INVALID_FIELD)?;
            server.set_password(password.trim_end_matches('\0'));
            note(RedfishWrite::ChangePassword);
        }
        (Command::COLD_RESET, _) => server.restart_bmc_soon(),
        (Command::LOG_ENTRY, &[_, _, low, high, ..]) => {
            return log_entry(server, u16::from_le_bytes([low, high]).max(1));
        }
        _ => return Err(code::INVALID_COMMAND),
    }
    Ok(Vec::new())
}

/// The system's UUID as SMBIOS stores it.
pub fn guid(server: &Server) -> [u8; 16] {
    uuid::Uuid::parse_str(&server.uuid()).expect("an identity's UUID is valid").to_bytes_le()
}

fn boot_override(flags: u8, device: u8) -> Result<BootOverride, u8> {
    Ok(BootOverride {
        target: match device & 0x3c {
            0x00 => "None",
            0x04 => "Pxe",
            0x08 => "Hdd",
            0x14 => "Cd",
            _ => return Err(code::INVALID_FIELD),
        },
        enabled: match flags & 0xc0 {
            0xc0 => "Continuous",
            0x80 => "Once",
            _ => "Disabled",
        },
        mode: if flags & 0x20 == 0 { "Legacy" } else { "UEFI" },
    })
}

/// The log holds no words over IPMI: trouble shows as a temperature, and the rest as a system event.
fn log_entry(server: &Server, id: u16) -> Result<Vec<u8>, u8> {
    let log = server.log();
    let record = log.get(usize::from(id) - 1).ok_or(code::NOT_PRESENT)?;
    let next = if usize::from(id) < log.len() { id + 1 } else { u16::MAX };
    let seconds = record.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as u32;
    let (sensor, class, offset) = match record.health {
        Health::Ok => (0x12, 0x6f, 0x00),
        Health::Warning => (0x01, 0x01, 0x07),
        Health::Critical => (0x01, 0x01, 0x09),
    };
    let event = [0x20, 0, 4, sensor, 1, class, offset, 0xff, 0xff];
    Ok([&next.to_le_bytes()[..], &id.to_le_bytes(), &[2], &seconds.to_le_bytes(), &event].concat())
}
