//! The datagrams of RMCP+, in either direction.

use super::cipher::{Keys, proves};

const RMCP_HEADER: [u8; 4] = [0x06, 0x00, 0xff, 0x07];
const FORMAT_1_5: u8 = 0x00;
const FORMAT_2_0: u8 = 0x06;
const ENCRYPTED_AND_SIGNED: u8 = 0xc0;
const NEXT_HEADER: u8 = 0x07;
const HEADER_BYTES: usize = 12;

/// What a packet carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u8);

impl Kind {
    pub const MESSAGE: Self = Self(0x00);
    pub const OPEN_SESSION: Self = Self(0x10);
    pub const RAKP_1: Self = Self(0x12);
    pub const RAKP_3: Self = Self(0x14);

    /// The kind that answers a step of the login.
    pub fn reply(self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    pub kind: Kind,
    /// The receiver's ID for the session, or 0 outside one.
    pub session: u32,
    pub sequence: u32,
    pub payload: Vec<u8>,
}

impl Packet {
    pub fn outside_session(kind: Kind, payload: Vec<u8>) -> Self {
        Self { kind, session: 0, sequence: 0, payload }
    }

    pub fn encode(&self, keys: Option<&Keys>) -> Vec<u8> {
        let (flags, payload) = match keys {
            Some(keys) => (ENCRYPTED_AND_SIGNED, keys.encrypt(&self.payload)),
            None => (0, self.payload.clone()),
        };
        let mut body = vec![FORMAT_2_0, flags | self.kind.0];
        body.extend(self.session.to_le_bytes());
        body.extend(self.sequence.to_le_bytes());
        body.extend((payload.len() as u16).to_le_bytes());
        body.extend(payload);
        if let Some(keys) = keys {
            let padding = (body.len() + 2).next_multiple_of(4) - body.len() - 2;
            body.resize(body.len() + padding, 0xff);
            body.extend([padding as u8, NEXT_HEADER]);
            body.extend(keys.check_code(&body));
        }
        [&RMCP_HEADER, &body[..]].concat()
    }

    /// With keys, only a packet that is encrypted and signed with them is read.
    pub fn decode(datagram: &[u8], keys: Option<&Keys>) -> Option<Self> {
        let body = body(datagram, FORMAT_2_0)?;
        let (header, rest) = body.split_first_chunk::<HEADER_BYTES>()?;
        let payload = rest.get(..usize::from(u16::from_le_bytes([header[10], header[11]])))?;
        let payload = match (header[1] & ENCRYPTED_AND_SIGNED, keys) {
            (0, None) => payload.to_vec(),
            (ENCRYPTED_AND_SIGNED, Some(keys)) => {
                let trailer = (rest.len() - payload.len()).checked_sub(keys.suite.check_bytes())?;
                let (signed, code) = body.split_at(HEADER_BYTES + payload.len() + trailer);
                proves(code, &keys.check_code(signed)).then(|| keys.decrypt(payload))??
            }
            _ => return None,
        };
        Some(Self {
            kind: Kind(header[1] & !ENCRYPTED_AND_SIGNED),
            session: word(header, 2)?,
            sequence: word(header, 6)?,
            payload,
        })
    }

    /// Tells which keys a datagram needs.
    pub fn session_of(datagram: &[u8]) -> Option<u32> {
        word(body(datagram, FORMAT_2_0)?, 2)
    }
}

/// A message outside any session in the format of IPMI 1.5, which every BMC answers.
pub fn encode_old(message: &[u8]) -> Vec<u8> {
    [&RMCP_HEADER, &[FORMAT_1_5][..], &[0; 8], &[message.len() as u8], message].concat()
}

pub fn decode_old(datagram: &[u8]) -> Option<&[u8]> {
    let (length, message) = body(datagram, FORMAT_1_5)?.get(9..)?.split_first()?;
    message.get(..usize::from(*length))
}

/// The little-endian number that starts at `at`.
pub fn word(bytes: &[u8], at: usize) -> Option<u32> {
    field(bytes, at).map(u32::from_le_bytes)
}

pub fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn body(datagram: &[u8], format: u8) -> Option<&[u8]> {
    let ([version, _, _, class], body) = datagram.split_first_chunk()?;
    let is_ipmi = [*version, *class] == [RMCP_HEADER[0], RMCP_HEADER[3]];
    (is_ipmi && body.first() == Some(&format)).then_some(body)
}
