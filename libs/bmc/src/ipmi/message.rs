//! IPMI commands, and the messages that carry them.

const BMC: u8 = 0x20;
const CONSOLE: u8 = 0x81;

const CHASSIS: u8 = 0x00;
const APPLICATION: u8 = 0x06;
const STORAGE: u8 = 0x0a;

/// A network function and a command number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command(u8, u8);

impl Command {
    pub const CHASSIS_STATUS: Self = Self(CHASSIS, 0x01);
    pub const CHASSIS_CONTROL: Self = Self(CHASSIS, 0x02);
    pub const SET_BOOT_OPTION: Self = Self(CHASSIS, 0x08);
    pub const DEVICE_ID: Self = Self(APPLICATION, 0x01);
    pub const COLD_RESET: Self = Self(APPLICATION, 0x02);
    pub const SYSTEM_GUID: Self = Self(APPLICATION, 0x37);
    pub const LOGIN_CAPABILITIES: Self = Self(APPLICATION, 0x38);
    pub const SET_PRIVILEGE: Self = Self(APPLICATION, 0x3b);
    pub const CLOSE_SESSION: Self = Self(APPLICATION, 0x3c);
    pub const SESSION_INFO: Self = Self(APPLICATION, 0x3d);
    pub const SET_PASSWORD: Self = Self(APPLICATION, 0x47);
    pub const LOG_ENTRY: Self = Self(STORAGE, 0x43);

    pub fn is_write(self) -> bool {
        [Self::CHASSIS_CONTROL, Self::SET_BOOT_OPTION, Self::COLD_RESET, Self::SET_PASSWORD]
            .contains(&self)
    }
}

/// Completion codes.
pub mod code {
    pub const OK: u8 = 0x00;
    pub const BUSY: u8 = 0xc0;
    pub const INVALID_COMMAND: u8 = 0xc1;
    pub const TIMEOUT: u8 = 0xc3;
    pub const OUT_OF_SPACE: u8 = 0xc4;
    pub const NOT_PRESENT: u8 = 0xcb;
    pub const INVALID_FIELD: u8 = 0xcc;
    pub const INITIALISING: u8 = 0xd2;
    pub const INSUFFICIENT_PRIVILEGE: u8 = 0xd4;
    pub const WRONG_STATE: u8 = 0xd5;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub command: Command,
    pub is_reply: bool,
    /// Six bits, which pair a reply with its request.
    pub sequence: u8,
    /// A reply's starts with its completion code.
    pub data: Vec<u8>,
}

impl Message {
    pub fn request(command: Command, sequence: u8, data: &[u8]) -> Self {
        Self { command, is_reply: false, sequence: sequence & 0x3f, data: data.to_vec() }
    }

    pub fn reply(&self, code: u8, data: &[u8]) -> Self {
        Self { is_reply: true, data: [&[code], data].concat(), ..*self }
    }

    pub fn answers(&self, request: &Self) -> bool {
        self.is_reply && (self.command, self.sequence) == (request.command, request.sequence)
    }

    pub fn encode(&self) -> Vec<u8> {
        let (to, from) = if self.is_reply { (CONSOLE, BMC) } else { (BMC, CONSOLE) };
        let head = [to, (self.command.0 | u8::from(self.is_reply)) << 2];
        let body = [&[from, self.sequence << 2, self.command.1], &self.data[..]].concat();
        [&head[..], &[checksum(&head)], &body, &[checksum(&body)]].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (head, body) = bytes.split_first_chunk::<3>()?;
        let [_, sequence, command, data @ .., _] = body else { return None };
        let function = head[1] >> 2;
        (checksum(head) == 0 && checksum(body) == 0).then(|| Self {
            command: Command(function & !1, *command),
            is_reply: function & 1 == 1,
            sequence: sequence >> 2,
            data: data.to_vec(),
        })
    }
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_sub(*byte))
}
