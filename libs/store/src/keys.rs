//! The key file: one key a line. The first seals, and all open.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use parking_lot::RwLock;
use rackwright_mesh::files;
use ring::aead::{AES_256_GCM, LessSafeKey, UnboundKey};
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};

use crate::Error;

/// The keys of a key file.
#[derive(Clone)]
pub struct StoreKey {
    path: PathBuf,
    ring: Arc<RwLock<Arc<Ring>>>,
}

#[derive(Clone)]
pub(crate) struct Cipher {
    pub fingerprint: String,
    pub key: Arc<LessSafeKey>,
}

pub(crate) struct Ring {
    /// Never empty.
    pub listed: Vec<Cipher>,
    /// Gone from the file. They still open, so that a hasty edit loses nothing.
    pub withdrawn: Vec<Cipher>,
}

impl StoreKey {
    /// A new key, as the text of a key file.
    pub fn generate_text() -> Result<String, Error> {
        Ok(hex::encode(random::<32>()?) + "\n")
    }

    /// Reads a key file, making it on first use.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let make = || Self::generate_text().map(String::into_bytes).map_err(io::Error::other);
        files::read_or_create(path, make).map_err(Error::file(path))?;
        Self::read(path)
    }

    /// Reads a key file that must be there.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let ring = Ring { listed: read(path)?, withdrawn: Vec::new() };
        Ok(Self { path: path.into(), ring: Arc::new(Arc::new(ring).into()) })
    }

    /// Names for the keys that give nothing away, in the file's order.
    pub fn fingerprints(&self) -> Vec<String> {
        self.ring().listed.iter().map(|it| it.fingerprint.clone()).collect()
    }

    /// After an error the keys are as they were.
    pub(crate) fn reload(&self) -> Result<(), Error> {
        let mut ring = self.ring.write();
        let listed = read(&self.path)?;
        let is_gone = |old: &&Cipher| listed.iter().all(|it| it.fingerprint != old.fingerprint);
        let withdrawn = ring.all().filter(is_gone).cloned().collect();
        *ring = Arc::new(Ring { listed, withdrawn });
        Ok(())
    }

    pub(crate) fn ring(&self) -> Arc<Ring> {
        self.ring.read().clone()
    }
}

impl Ring {
    pub fn all(&self) -> impl Iterator<Item = &Cipher> {
        self.listed.iter().chain(&self.withdrawn)
    }
}

fn read(path: &Path) -> Result<Vec<Cipher>, Error> {
    let text = fs::read(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Error::NoKey(path.into()),
        _ => Error::file(path)(cause),
    })?;
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).zip(1..);
    let malformed = |line| Error::MalformedKey { path: path.into(), line };
    let ciphers: Vec<_> = lines
        .filter(|(text, _)| !text.is_empty() && !text.starts_with(b"#"))
        .map(|(text, line)| cipher(text).ok_or_else(|| malformed(line)))
        .collect::<Result<_, _>>()?;
    if ciphers.is_empty() { Err(malformed(1)) } else { Ok(ciphers) }
}

fn cipher(digits: &[u8]) -> Option<Cipher> {
    let key = UnboundKey::new(&AES_256_GCM, &hex::decode(digits).ok()?).ok()?;
    let hash = digest(&SHA256, &digits.to_ascii_lowercase());
    Some(Cipher {
        fingerprint: hex::encode(&hash.as_ref()[..6]),
        key: LessSafeKey::new(key).into(),
    })
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    Ok(generate(&SystemRandom::new()).map_err(|_| Error::NoRandomness)?.expose())
}
