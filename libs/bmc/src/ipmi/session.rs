//! Logging in, and sending commands.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use super::cipher::{Exchange, Keys, Suite, proves, random};
use super::link::{BRIEFLY, Link, Patience, REPEATEDLY};
use super::message::{Command, Message, code};
use super::packet::{self, Kind, Packet, field, word};
use crate::{Credentials, Error, ErrorKind, Fence};

pub const LONGEST_PASSWORD: usize = 20;
const LONGEST_NAME: usize = 16;
const PRIVILEGES: [&str; 5] = ["CALLBACK", "USER", "OPERATOR", "ADMINISTRATOR", "OEM"];
const LOOK_UP_BY_NAME: u8 = 0x10;
const THIS_CHANNEL_WITH_2_0_DATA: u8 = 0x8e;
const INVALID_CHECK_VALUE: u8 = 0x0f;
const BUSY_PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(5)];

/// Credentials that IPMI can carry.
pub struct Login<'a> {
    name: &'a [u8],
    password: &'a SecretString,
    privilege: u8,
}

impl<'a> Login<'a> {
    pub fn new(credentials: &'a Credentials, privilege: &str) -> Result<Self, Error> {
        let Credentials { username, password } = credentials;
        if username.len() > LONGEST_NAME || password.expose_secret().len() > LONGEST_PASSWORD {
            return Err(Error::new(
                ErrorKind::Unauthorized,
                "an IPMI user name has at most 16 bytes, and a password at most 20",
            ));
        }
        let level = (1..).zip(PRIVILEGES).find(|(_, name)| name.eq_ignore_ascii_case(privilege));
        let Some((privilege, _)) = level else {
            let known = PRIVILEGES.join(", ");
            let message = format!("the privilegelevel {privilege:?} is not one of {known}");
            return Err(Error::new(ErrorKind::Refused, message));
        };
        Ok(Self { name: username.as_bytes(), password, privilege })
    }
}

pub struct Session {
    link: Link,
    fence: Fence,
    keys: Keys,
    console_id: u32,
    bmc_id: u32,
    packets: AtomicU32,
    requests: AtomicU8,
}

impl Session {
    pub async fn open(
        link: Link,
        login: &Login<'_>,
        known: Option<Suite>,
        fence: Fence,
    ) -> Result<Self, Error> {
        let exchange = log_in(&link, login, known).await.map_err(Error::preliminary)?;
        Ok(Self {
            link,
            fence,
            keys: exchange.keys(login.password.expose_secret().as_bytes()),
            console_id: exchange.console_id,
            bmc_id: exchange.bmc_id,
            packets: AtomicU32::new(1),
            requests: AtomicU8::new(1),
        })
    }

    pub fn suite(&self) -> Suite {
        self.keys.suite
    }

    /// A session starts with a user's privilege, whatever it was opened for.
    pub async fn raise_privilege(&self, login: &Login<'_>) -> Result<(), Error> {
        let reply = self.send(REPEATEDLY, Command::SET_PRIVILEGE, &[login.privilege]).await;
        match reply.map_err(Error::preliminary)?.code {
            code::OK => Ok(()),
            _ => Err(login_failure(0x0a)),
        }
    }

    /// Returns the data of a successful reply. `what` completes "the BMC did not".
    pub async fn ask(&self, what: &str, command: Command, data: &[u8]) -> Result<Vec<u8>, Error> {
        self.send(REPEATEDLY, command, data).await?.data(what)
    }

    /// Asks again while the BMC says that it has no time for the command.
    pub async fn send(
        &self,
        patience: Patience,
        command: Command,
        data: &[u8],
    ) -> Result<Reply, Error> {
        for pause in BUSY_PAUSES {
            let reply = self.send_one(patience, command, data).await?;
            if !matches!(reply.code, code::BUSY | code::OUT_OF_SPACE | code::INITIALISING) {
                return Ok(reply);
            }
            tokio::time::sleep(pause).await;
        }
        self.send_one(patience, command, data).await
    }

    pub async fn close(&self) {
        let id = self.bmc_id.to_le_bytes();
        if let Err(error) = self.send_one(BRIEFLY, Command::CLOSE_SESSION, &id).await {
            tracing::debug!(%error, "an IPMI session is left to expire");
        }
    }

    async fn send_one(
        &self,
        patience: Patience,
        command: Command,
        data: &[u8],
    ) -> Result<Reply, Error> {
        let request =
            Message::request(command, self.requests.fetch_add(1, Ordering::Relaxed), data);
        let question = || {
            // Each copy has a number of its own, or the BMC would drop it as a replay.
            let sequence = self.packets.fetch_add(1, Ordering::Relaxed);
            Packet {
                kind: Kind::MESSAGE,
                session: self.bmc_id,
                sequence,
                payload: request.encode(),
            }
            .encode(Some(&self.keys))
        };
        let answer = |datagram: &[u8]| {
            let packet = Packet::decode(datagram, Some(&self.keys)).filter(|packet| {
                (packet.kind, packet.session) == (Kind::MESSAGE, self.console_id)
            })?;
            Reply::to(&request, &packet.payload)
        };
        let fence = command.is_write().then_some(&self.fence);
        self.link.ask_behind(fence, patience, question, answer).await
    }
}

pub struct Reply {
    pub code: u8,
    data: Vec<u8>,
}

impl Reply {
    fn to(request: &Message, bytes: &[u8]) -> Option<Self> {
        let message = Message::decode(bytes).filter(|message| message.answers(request))?;
        let (code, data) = message.data.split_first()?;
        Some(Self { code: *code, data: data.to_vec() })
    }

    pub fn data(self, what: &str) -> Result<Vec<u8>, Error> {
        let (kind, cause) = match self.code {
            code::OK => return Ok(self.data),
            code::BUSY | code::OUT_OF_SPACE | code::INITIALISING => (ErrorKind::Busy, "it is busy"),
            code::TIMEOUT => (ErrorKind::Busy, "it timed out"),
            code::INVALID_COMMAND => (ErrorKind::Unsupported, "it lacks the command"),
            code::INSUFFICIENT_PRIVILEGE => {
                (ErrorKind::Unauthorized, "the privilege level is too low")
            }
            code::WRONG_STATE => (ErrorKind::Refused, "its present state forbids that"),
            _ => (ErrorKind::Refused, "it refused"),
        };
        let message = format!("the BMC did not {what}: {cause} (IPMI code {:#04x})", self.code);
        Err(Error::new(kind, message).with_unknown_outcome(self.code == code::TIMEOUT))
    }
}

pub fn too_short() -> Error {
    Error::new(ErrorKind::Protocol, "an IPMI reply of the BMC is too short")
}

async fn log_in(link: &Link, login: &Login<'_>, known: Option<Suite>) -> Result<Exchange, Error> {
    require_version_2(link, login).await?;
    // What a BMC advertises can mislead, so each suite is simply tried.
    let first = known.unwrap_or(Suite::BEST_FIRST[0]);
    let second = if first == Suite::Sha256 { Suite::Sha1 } else { Suite::Sha256 };
    match exchange_keys(link, login, first).await {
        // Some BMCs meet a suite that they lack with silence.
        Err(error) if matches!(error.kind(), ErrorKind::Protocol | ErrorKind::Unreachable) => {
            exchange_keys(link, login, second).await
        }
        outcome => outcome,
    }
}

async fn require_version_2(link: &Link, login: &Login<'_>) -> Result<(), Error> {
    let data = [THIS_CHANNEL_WITH_2_0_DATA, login.privilege];
    let request = Message::request(Command::LOGIN_CAPABILITIES, 0, &data);
    let question = || packet::encode_old(&request.encode());
    let answer = |datagram: &[u8]| Reply::to(&request, packet::decode_old(datagram)?);
    match link.ask(REPEATEDLY, question, answer).await? {
        Reply { code: code::OK, data } if data.get(3).is_some_and(|bits| bits & 0x02 != 0) => {
            Ok(())
        }
        Reply { code: code::OK | code::INVALID_FIELD, .. } => {
            Err(Error::new(ErrorKind::Protocol, "the BMC does not speak IPMI 2.0"))
        }
        refusal => refusal.data("offer a login").map(drop),
    }
}

async fn exchange_keys(link: &Link, login: &Login<'_>, suite: Suite) -> Result<Exchange, Error> {
    let password = login.password.expose_secret().as_bytes();
    let console_id = u32::from_le_bytes(random()).max(1);
    let proposal = [&[0, login.privilege, 0, 0], &console_id.to_le_bytes(), &suite.proposal()[..]];
    let opened = login_step(link, Kind::OPEN_SESSION, proposal.concat(), console_id).await?;
    let bmc_id = word(&opened, 8).ok_or_else(too_short)?;
    if !suite.is_named_by(&opened[12..]) {
        return Err(login_failure(0x11));
    }

    let (role, name_length) = (LOOK_UP_BY_NAME | login.privilege, login.name.len() as u8);
    let console_nonce = random();
    let head = |status| [[0, status, 0, 0], bmc_id.to_le_bytes()].concat();
    let claim = [&head(0)[..], &console_nonce, &[role, 0, 0, name_length], login.name].concat();
    let challenge = login_step(link, Kind::RAKP_1, claim, console_id).await?;
    let exchange = Exchange {
        suite,
        console_id,
        bmc_id,
        console_nonce,
        bmc_nonce: field(&challenge, 8).ok_or_else(too_short)?,
        guid: field(&challenge, 24).ok_or_else(too_short)?,
        user: [&[role, name_length], login.name].concat(),
    };
    if !proves(&challenge[40..], &exchange.bmc_proof(password)) {
        // This frees the slot that the BMC has set aside.
        let farewell = Packet::outside_session(Kind::RAKP_3, head(INVALID_CHECK_VALUE));
        link.tell(&farewell.encode(None)).await?;
        return Err(login_failure(INVALID_CHECK_VALUE));
    }

    let proof = [head(0), exchange.console_proof(password)].concat();
    let confirmed = login_step(link, Kind::RAKP_3, proof, console_id).await?;
    if !proves(&confirmed[8..], &exchange.confirmation(password)) {
        return Err(Error::new(
            ErrorKind::Unauthorized,
            "the BMC derives other session keys; it has a BMC key (Kg), which has to be unset",
        ));
    }
    Ok(exchange)
}

/// Returns a successful reply, which has at least 8 bytes.
async fn login_step(
    link: &Link,
    kind: Kind,
    mut payload: Vec<u8>,
    console_id: u32,
) -> Result<Vec<u8>, Error> {
    // A failure need not name the session, so the tag tells it from that of an earlier attempt.
    let [tag] = random();
    payload[0] = tag;
    let datagram = Packet::outside_session(kind, payload).encode(None);
    let answer = |datagram: &[u8]| {
        let Packet { payload, .. } =
            Packet::decode(datagram, None).filter(|packet| packet.kind == kind.reply())?;
        match payload[..] {
            [echo, 0, ..] if echo == tag && word(&payload, 4) == Some(console_id) => {
                Some(Ok(payload))
            }
            [echo, status @ 1..=u8::MAX, ..] if echo == tag => Some(Err(login_failure(status))),
            _ => None,
        }
    };
    link.ask(REPEATEDLY, || datagram.clone(), answer).await?
}

fn login_failure(status: u8) -> Error {
    let (kind, cause) = match status {
        0x01 | 0x0b => (ErrorKind::Busy, "the BMC has no free IPMI session"),
        0x02 | 0x08 => (ErrorKind::Busy, "the BMC dropped the IPMI session during the login"),
        0x09 | 0x0a => (
            ErrorKind::Unauthorized,
            "the BMC denies the user this privilege level; add ?privilegelevel=OPERATOR to the \
             address, or raise the user's limit",
        ),
        0x0c | 0x0d => (ErrorKind::Unauthorized, "the BMC refused the user name"),
        INVALID_CHECK_VALUE => {
            (ErrorKind::Unauthorized, "the BMC has another password for the user")
        }
        _ => (ErrorKind::Protocol, "the BMC accepts neither IPMI cipher suite 17 nor 3"),
    };
    Error::new(kind, format!("{cause} (RMCP+ status {status:#04x})"))
}
