//! Computing a checksum.

use md5::{Digest, Md5};
use ring::digest::{Context, SHA256, SHA512};

use super::checksum::{Algorithm, Checksum};

pub struct Hasher {
    algorithm: Algorithm,
    state: HashState,
}

enum HashState {
    Md5(Md5),
    Sha(Box<Context>),
}

impl Hasher {
    pub fn new(algorithm: Algorithm) -> Self {
        let state = match algorithm {
            Algorithm::Md5 => HashState::Md5(Md5::new()),
            Algorithm::Sha256 => HashState::Sha(Context::new(&SHA256).into()),
            Algorithm::Sha512 => HashState::Sha(Context::new(&SHA512).into()),
        };
        Self { algorithm, state }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.state {
            HashState::Md5(md5) => md5.update(bytes),
            HashState::Sha(sha) => sha.update(bytes),
        }
    }

    pub fn finish(self) -> Checksum {
        let hex = match self.state {
            HashState::Md5(md5) => hex::encode(md5.finalize()),
            HashState::Sha(sha) => hex::encode(sha.finish()),
        };
        Checksum { algorithm: self.algorithm, hex }
    }
}
