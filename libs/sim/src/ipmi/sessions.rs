//! The BMC's side of the RMCP+ login, and the sessions that come of it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rackwright_bmc::ipmi::cipher::{Exchange, Keys, Suite, proves, random};
use rackwright_bmc::ipmi::message::{Command, Message, code};
use rackwright_bmc::ipmi::packet::{self, Kind, Packet, field, word};

use super::commands;
use crate::Server;

const IDLE_LIMIT: Duration = Duration::from_secs(60);
const ADMINISTRATOR: u8 = 4;
/// Channel 1, with named users and IPMI 2.0 only.
const CAPABILITIES: [u8; 8] = [1, 0x80, 0x04, 0x02, 0, 0, 0, 0];

const NO_RESOURCES: u8 = 0x01;
const UNKNOWN_NAME: u8 = 0x0d;
const WRONG_PROOF: u8 = 0x0f;
const NO_SUCH_SUITE: u8 = 0x11;

/// By the BMC's ID.
#[derive(Default)]
pub struct Sessions(HashMap<u32, Session>);

struct Session {
    exchange: Exchange,
    /// Once the login is complete.
    keys: Option<Keys>,
    replies: u32,
    used: Instant,
}

impl Sessions {
    pub fn answer(&mut self, server: &Server, datagram: &[u8]) -> Option<Vec<u8>> {
        self.0.retain(|_, session| session.used.elapsed() < IDLE_LIMIT);
        if let Some(message) = packet::decode_old(datagram) {
            return Some(packet::encode_old(&before_login(message)?));
        }
        if let id @ 1.. = Packet::session_of(datagram)? {
            return self.in_session(server, id, datagram);
        }
        let Packet { kind, payload, .. } = Packet::decode(datagram, None)?;
        let (console_id, outcome) = match kind {
            Kind::MESSAGE => {
                return Some(Packet::outside_session(kind, before_login(&payload)?).encode(None));
            }
            Kind::OPEN_SESSION => (word(&payload, 4)?, self.open(server, &payload)?),
            Kind::RAKP_1 | Kind::RAKP_3 => {
                let id = word(&payload, 4)?;
                let session = self.0.get_mut(&id)?;
                let console_id = session.exchange.console_id;
                let outcome = match kind {
                    Kind::RAKP_1 => session.challenge(server, &payload)?,
                    _ => session.confirm(server, &payload)?,
                };
                if outcome.is_err() {
                    self.0.remove(&id);
                }
                (console_id, outcome)
            }
            _ => return None,
        };
        let (status, rest) = outcome.map_or_else(|status| (status, Vec::new()), |rest| (0, rest));
        let privilege = if kind == Kind::OPEN_SESSION { ADMINISTRATOR } else { 0 };
        let reply = [&[payload[0], status, privilege, 0], &console_id.to_le_bytes(), &rest[..]];
        Some(Packet::outside_session(kind.reply(), reply.concat()).encode(None))
    }

    fn open(&mut self, server: &Server, request: &[u8]) -> Option<Result<Vec<u8>, u8>> {
        let (console_id, proposal) = (word(request, 4)?, request.get(8..)?);
        let Some(suite) = Suite::BEST_FIRST.into_iter().find(|it| it.is_named_by(proposal)) else {
            return Some(Err(NO_SUCH_SUITE));
        };
        // A request that comes again takes no second slot.
        let known = self.0.iter().find(|(_, it)| it.exchange.console_id == console_id);
        let known = known.filter(|(_, it)| it.keys.is_none()).map(|(id, _)| *id);
        if known.is_none() && self.0.len() >= server.site().options.session_slots {
            return Some(Err(NO_RESOURCES));
        }
        let bmc_id = known.unwrap_or_else(|| fastrand::u32(1..));
        self.0.entry(bmc_id).or_insert_with(|| {
            let exchange = Exchange {
                suite,
                console_id,
                bmc_id,
                console_nonce: [0; 16],
                bmc_nonce: random(),
                guid: commands::guid(server),
                user: Vec::new(),
            };
            Session { exchange, keys: None, replies: 0, used: Instant::now() }
        });
        Some(Ok([&bmc_id.to_le_bytes(), &suite.proposal()[..]].concat()))
    }

    fn in_session(&mut self, server: &Server, id: u32, datagram: &[u8]) -> Option<Vec<u8>> {
        let session = self.0.get_mut(&id)?;
        let keys = session.keys.as_ref()?;
        let request = Message::decode(&Packet::decode(datagram, Some(keys))?.payload)?;
        let reply = match commands::run(server, &request) {
            Ok(data) => request.reply(code::OK, &data),
            Err(code) => request.reply(code, &[]),
        };
        (session.replies, session.used) = (session.replies + 1, Instant::now());
        let packet = Packet {
            kind: Kind::MESSAGE,
            session: session.exchange.console_id,
            sequence: session.replies,
            payload: reply.encode(),
        };
        let datagram = packet.encode(Some(keys));
        if request.command == Command::CLOSE_SESSION {
            self.0.remove(&id);
        }
        Some(datagram)
    }
}

impl Session {
    fn challenge(&mut self, server: &Server, claim: &[u8]) -> Option<Result<Vec<u8>, u8>> {
        let [role, _, _, length] = field(claim, 24)?;
        let name = claim.get(28..28 + usize::from(length))?;
        if name != server.username().as_bytes() {
            return Some(Err(UNKNOWN_NAME));
        }
        let exchange = &mut self.exchange;
        exchange.console_nonce = field(claim, 8)?;
        exchange.user = [&[role, length], name].concat();
        let proof = exchange.bmc_proof(server.password().as_bytes());
        Some(Ok([&exchange.bmc_nonce, &exchange.guid, &proof[..]].concat()))
    }

    fn confirm(&mut self, server: &Server, answer: &[u8]) -> Option<Result<Vec<u8>, u8>> {
        let password = server.password().into_bytes();
        if !proves(answer.get(8..)?, &self.exchange.console_proof(&password)) {
            return Some(Err(WRONG_PROOF));
        }
        self.keys = Some(self.exchange.keys(&password));
        Some(Ok(self.exchange.confirmation(&password)))
    }
}

fn before_login(message: &[u8]) -> Option<Vec<u8>> {
    let request = Message::decode(message)?;
    let reply = match request.command {
        Command::LOGIN_CAPABILITIES => request.reply(code::OK, &CAPABILITIES),
        _ => request.reply(code::INVALID_COMMAND, &[]),
    };
    Some(reply.encode())
}
