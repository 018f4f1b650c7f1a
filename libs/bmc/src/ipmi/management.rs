//! The BMC itself: its account, its restart, and what it knows of its machine.

use secrecy::{ExposeSecret, SecretString};
use uuid::{Uuid, Variant, uuid};

use super::Controller;
use super::link::{ONCE, REPEATEDLY};
use super::message::{Command, code};
use super::packet::field;
use super::session::{LONGEST_PASSWORD, too_short};
use crate::{Error, ErrorKind};

const THIS_SESSION: u8 = 0;
const SET: u8 = 0x02;
const SHORT_PASSWORD: usize = 16;
const IS_LONG: u8 = 0x80;
/// What boards have whose maker never filled in a UUID.
const PLACEHOLDERS: [Uuid; 4] = [
    Uuid::nil(),
    Uuid::max(),
    uuid!("03000200-0400-0500-0006-000700080009"),
    uuid!("00020003-0004-0005-0006-000700080009"),
];

impl Controller {
    pub async fn change_password(&self, password: &SecretString) -> Result<(), Error> {
        let password = password.expose_secret().as_bytes();
        let (size_flag, size) = match password.len() {
            1..=SHORT_PASSWORD => (0, SHORT_PASSWORD),
            17..=LONGEST_PASSWORD => (IS_LONG, LONGEST_PASSWORD),
            _ => return Err(Error::new(ErrorKind::Refused, "an IPMI password has 1 to 20 bytes")),
        };
        self.in_session(|session| async move {
            let about = session.ask("name the user", Command::SESSION_INFO, &[THIS_SESSION]).await;
            let [user] = field(&about.map_err(Error::preliminary)?, 3).ok_or_else(too_short)?;
            let mut order = [&[size_flag | user & 0x3f, SET], password].concat();
            order.resize(2 + size, 0);
            session.ask("take the new password", Command::SET_PASSWORD, &order).await.map(drop)
        })
        .await
    }

    pub async fn restart_bmc(&self) -> Result<(), Error> {
        self.in_session(|session| async move {
            match session.send(ONCE, Command::COLD_RESET, &[]).await {
                Ok(reply) => reply.data("restart").map(drop),
                // A BMC need not answer before it goes down.
                Err(error) if error.outcome_unknown() => Ok(()),
                Err(error) => Err(error),
            }
        })
        .await
    }

    pub async fn system_uuid(&self) -> Result<Option<String>, Error> {
        self.in_session(|session| async move {
            let reply = session.send(REPEATEDLY, Command::SYSTEM_GUID, &[]).await?;
            if matches!(reply.code, code::INVALID_COMMAND | code::NOT_PRESENT) {
                return Ok(None);
            }
            let bytes = field(&reply.data("tell the system's UUID")?, 0).ok_or_else(too_short)?;
            Ok(read_uuid(bytes).map(|uuid| uuid.to_string()))
        })
        .await
    }
}

/// Most BMCs send SMBIOS's bytes. The standard has them all reversed, which the variant betrays.
pub(super) fn read_uuid(bytes: [u8; 16]) -> Option<Uuid> {
    let readings = [Uuid::from_bytes_le(bytes), Uuid::from_u128(u128::from_le_bytes(bytes))];
    if readings.iter().any(|uuid| PLACEHOLDERS.contains(uuid)) {
        return None;
    }
    let plausible = readings.into_iter().find(|uuid| uuid.get_variant() == Variant::RFC4122);
    Some(plausible.unwrap_or(readings[0]))
}
