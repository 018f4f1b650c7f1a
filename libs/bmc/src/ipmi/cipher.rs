//! The key exchange (RAKP) and the keys of a session, for either side of it.

use aes::Aes128;
use cbc::cipher::block_padding::NoPadding;
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use ring::hmac;
use subtle::ConstantTimeEq;

const BLOCK: usize = 16;

/// The cipher suites that both authenticate and encrypt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    /// Suite 17.
    Sha256,
    /// Suite 3.
    Sha1,
}

impl Suite {
    pub const BEST_FIRST: [Self; 2] = [Self::Sha256, Self::Sha1];

    /// Its algorithms, as an Open Session request proposes them.
    pub fn proposal(self) -> Vec<u8> {
        let algorithms = match self {
            Self::Sha256 => [3, 4, 1],
            Self::Sha1 => [1, 1, 1],
        };
        (0..).zip(algorithms).flat_map(|(kind, number)| [kind, 0, 0, 8, number, 0, 0, 0]).collect()
    }

    /// Whether `proposal` names its algorithms. The other bytes differ between implementations.
    pub fn is_named_by(self, proposal: &[u8]) -> bool {
        let numbers = |bytes: &[u8]| [4, 12, 20].map(|at| bytes.get(at).map(|byte| byte & 0x3f));
        numbers(proposal) == numbers(&self.proposal())
    }

    /// The length of a truncated HMAC.
    pub fn check_bytes(self) -> usize {
        match self {
            Self::Sha256 => 16,
            Self::Sha1 => 12,
        }
    }

    fn sign(self, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        };
        hmac::sign(&hmac::Key::new(algorithm, key), &parts.concat()).as_ref().to_vec()
    }
}

/// What both sides know after RAKP 2.
#[derive(Clone)]
pub struct Exchange {
    pub suite: Suite,
    pub console_id: u32,
    pub bmc_id: u32,
    pub console_nonce: [u8; 16],
    pub bmc_nonce: [u8; 16],
    pub guid: [u8; 16],
    /// The role, the length of the user name, and the name.
    pub user: Vec<u8>,
}

impl Exchange {
    /// In RAKP 2.
    pub fn bmc_proof(&self, password: &[u8]) -> Vec<u8> {
        let ids = [self.console_id, self.bmc_id].map(u32::to_le_bytes).concat();
        let parts = [&ids[..], &self.console_nonce, &self.bmc_nonce, &self.guid, &self.user];
        self.suite.sign(password, &parts)
    }

    /// In RAKP 3.
    pub fn console_proof(&self, password: &[u8]) -> Vec<u8> {
        self.suite.sign(password, &[&self.bmc_nonce, &self.console_id.to_le_bytes(), &self.user])
    }

    /// In RAKP 4.
    pub fn confirmation(&self, password: &[u8]) -> Vec<u8> {
        let parts = [&self.console_nonce[..], &self.bmc_id.to_le_bytes(), &self.guid];
        let mut code = self.suite.sign(&self.session_key(password), &parts);
        code.truncate(self.suite.check_bytes());
        code
    }

    pub fn keys(&self, password: &[u8]) -> Keys {
        let session_key = self.session_key(password);
        let derive = |constant| self.suite.sign(&session_key, &[&[constant; 20]]);
        let mut secrecy = [0; BLOCK];
        secrecy.copy_from_slice(&derive(2)[..BLOCK]);
        Keys { suite: self.suite, integrity: derive(1), secrecy }
    }

    fn session_key(&self, password: &[u8]) -> Vec<u8> {
        self.suite.sign(password, &[&self.console_nonce, &self.bmc_nonce, &self.user])
    }
}

#[derive(Clone)]
pub struct Keys {
    pub suite: Suite,
    integrity: Vec<u8>,
    secrecy: [u8; BLOCK],
}

impl Keys {
    pub(super) fn check_code(&self, bytes: &[u8]) -> Vec<u8> {
        let mut code = self.suite.sign(&self.integrity, &[bytes]);
        code.truncate(self.suite.check_bytes());
        code
    }

    pub(super) fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        let padding = (BLOCK - 1 - plain.len() % BLOCK) as u8;
        let mut text: Vec<u8> = plain.iter().copied().chain(1..=padding).chain([padding]).collect();
        let (iv, length) = (random::<BLOCK>(), text.len());
        cbc::Encryptor::<Aes128>::new(&self.secrecy.into(), &iv.into())
            .encrypt_padded::<NoPadding>(&mut text, length)
            .expect("the text is padded to whole blocks");
        [&iv, &text[..]].concat()
    }

    pub(super) fn decrypt(&self, payload: &[u8]) -> Option<Vec<u8>> {
        let (iv, text) = payload.split_first_chunk::<BLOCK>()?;
        let mut text = text.to_vec();
        cbc::Decryptor::<Aes128>::new(&self.secrecy.into(), &(*iv).into())
            .decrypt_padded::<NoPadding>(&mut text)
            .ok()?;
        let padding = usize::from(text.pop()?);
        text.truncate(text.len().checked_sub(padding)?);
        Some(text)
    }
}

/// Whether `received` starts with `code`. Some BMCs send more of an HMAC than they should.
pub fn proves(received: &[u8], code: &[u8]) -> bool {
    received.get(..code.len()).is_some_and(|received| received.ct_eq(code).into())
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a random source");
    bytes
}
