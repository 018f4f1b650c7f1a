//! Records to encrypted bytes and back.
//!
//! Every record is sealed, so no kind can leak a secret by oversight. The bytes are a format
//! number, a nonce, and MessagePack under AES-256-GCM. The kind and key are authenticated too, so
//! one row cannot stand in for another.

use ring::aead::{Aad, NONCE_LEN, Nonce};

use crate::keys::random;
use crate::{Error, Key, Record, StoreKey};

const FORMAT: u8 = 1;

pub(crate) struct Opened {
    pub plain: Vec<u8>,
    pub is_under_first_key: bool,
}

impl StoreKey {
    pub(crate) fn seal<T: Record>(&self, key: &Key, record: &T) -> Result<Vec<u8>, Error> {
        let plain = rmp_serde::to_vec_named(record).map_err(|it| encoding(T::KIND, key, it))?;
        self.encrypt(T::KIND, key, plain)
    }

    pub(crate) fn unseal<T: Record>(&self, key: &Key, sealed: &[u8]) -> Result<T, Error> {
        // Another replica may have seen a new key file a moment sooner.
        let opened = self.decrypt(T::KIND, key, sealed).or_else(|error| {
            self.reload().map_err(|_| error).and_then(|()| self.decrypt(T::KIND, key, sealed))
        })?;
        rmp_serde::from_slice(&opened.plain).map_err(|cause| encoding(T::KIND, key, cause))
    }

    pub(crate) fn encrypt(
        &self,
        kind: &str,
        key: &Key,
        mut body: Vec<u8>,
    ) -> Result<Vec<u8>, Error> {
        let nonce = random::<NONCE_LEN>()?;
        let unique = Nonce::assume_unique_for_key(nonce);
        (self.ring().listed[0].key)
            .seal_in_place_append_tag(unique, place(kind, key), &mut body)
            .map_err(|cause| encoding(kind, key, cause))?;
        Ok([&[FORMAT], &nonce[..], &body].concat())
    }

    pub(crate) fn decrypt(&self, kind: &str, key: &Key, sealed: &[u8]) -> Result<Opened, Error> {
        let Some(([FORMAT, nonce @ ..], body)) = sealed.split_first_chunk::<{ 1 + NONCE_LEN }>()
        else {
            return Err(encoding(kind, key, "its format is unknown to this release"));
        };
        for (index, cipher) in self.ring().all().enumerate() {
            let (mut plain, nonce) = (body.to_vec(), Nonce::assume_unique_for_key(*nonce));
            if let Ok(opened) = cipher.key.open_in_place(nonce, place(kind, key), &mut plain) {
                let length = opened.len();
                plain.truncate(length);
                return Ok(Opened { plain, is_under_first_key: index == 0 });
            }
        }
        Err(Error::WrongKey { kind: kind.into(), key: key.clone() })
    }
}

fn place(kind: &str, key: &Key) -> Aad<String> {
    Aad::from(format!("{kind}/{key}"))
}

fn encoding(kind: &str, key: &Key, cause: impl ToString) -> Error {
    Error::Encoding { kind: kind.into(), key: key.clone(), cause: cause.to_string() }
}
