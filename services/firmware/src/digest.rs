//! Short stand-ins for what is only ever compared.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use ring::digest::{Context, SHA256};

/// Tells lists of texts apart, also in the store.
pub fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut context = Context::new(&SHA256);
    for text in texts {
        context.update(&(text.len() as u64).to_be_bytes());
        context.update(text.as_bytes());
    }
    hex::encode(&context.finish().as_ref()[..16])
}

/// Holds for this process only.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
