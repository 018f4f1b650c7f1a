//! Records to encrypted bytes and back.
//!
//! Every record is sealed, so no kind can leak a secret by oversight. The bytes are a format
//! number, a nonce, and MessagePack under AES-256-GCM. The kind and key are authenticated too, so
//! one row cannot stand in for another.

use std::io;
use std::path::Path;

use rackwright_mesh::files;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SystemRandom, generate};

use crate::{Error, Key, Record};

const FORMAT: u8 = 1;

pub struct StoreKey(LessSafeKey);

impl StoreKey {
    /// A new key, as the text of a key file.
    pub fn generate_text() -> Result<String, Error> {
        Ok(hex::encode(random::<32>()?) + "\n")
    }

    /// Reads a key file, making it on first use.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let make = || Self::generate_text().map(String::into_bytes).map_err(io::Error::other);
        let text = files::read_or_create(path, make)
            .map_err(|cause| Error::File { path: path.to_owned(), cause: cause.into() })?;
        let bytes = hex::decode(text.trim_ascii()).map_err(|_| Error::MalformedKey)?;
        UnboundKey::new(&AES_256_GCM, &bytes)
            .map(LessSafeKey::new)
            .map(Self)
            .map_err(|_| Error::MalformedKey)
    }

    pub(crate) fn seal<T: Record>(&self, key: &Key, record: &T) -> Result<Vec<u8>, Error> {
        let mut body =
            rmp_serde::to_vec_named(record).map_err(|cause| encoding::<T>(key, cause))?;
        let nonce = random::<NONCE_LEN>()?;
        self.0
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                place::<T>(key),
                &mut body,
            )
            .map_err(|cause| encoding::<T>(key, cause))?;
        Ok([&[FORMAT], &nonce[..], &body].concat())
    }

    pub(crate) fn unseal<T: Record>(&self, key: &Key, sealed: &mut [u8]) -> Result<T, Error> {
        let Some(([FORMAT, nonce @ ..], body)) =
            sealed.split_first_chunk_mut::<{ 1 + NONCE_LEN }>()
        else {
            return Err(encoding::<T>(key, "its format is unknown to this release"));
        };
        let plain = self
            .0
            .open_in_place(Nonce::assume_unique_for_key(*nonce), place::<T>(key), body)
            .map_err(|_| Error::WrongKey { kind: T::KIND, key: key.clone() })?;
        rmp_serde::from_slice(plain).map_err(|cause| encoding::<T>(key, cause))
    }
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    Ok(generate(&SystemRandom::new()).map_err(|_| Error::NoRandomness)?.expose())
}

fn place<T: Record>(key: &Key) -> Aad<String> {
    Aad::from(format!("{}/{key}", T::KIND))
}

fn encoding<T: Record>(key: &Key, cause: impl ToString) -> Error {
    Error::Encoding { kind: T::KIND, key: key.clone(), cause: cause.to_string() }
}
