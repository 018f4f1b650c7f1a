//! What a login Secret holds.

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use tonic::metadata::AsciiMetadataValue;

const LARGEST_DOCUMENT: usize = 64 << 10;

#[derive(Clone)]
pub struct Ticket {
    pub identity: String,
    /// The agent's authority, in PEM.
    pub authority: String,
    pub(crate) token: AsciiMetadataValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    name: String,
    token: String,
    certificate: String,
}

impl Ticket {
    /// No error quotes the document, since it holds the token.
    pub fn read(document: &[u8]) -> Result<Self> {
        ensure!(document.len() <= LARGEST_DOCUMENT, "the login is over the limit of 64 KiB");
        let Document { name, token, certificate } = serde_saphyr::from_reader(document)
            .map_err(|_| anyhow!("the login is not YAML with a name, a token and a certificate"))?;
        for (field, value) in [("name", &name), ("token", &token), ("certificate", &certificate)] {
            ensure!(!value.trim().is_empty(), "the login has no {field}");
        }
        let authority = decode_pem(&certificate)
            .context("the login's certificate is not base64 of a certificate in PEM")?;
        let mut token: AsciiMetadataValue =
            token.trim().parse().context("the login's token has characters that no token has")?;
        token.set_sensitive(true);
        Ok(Self { identity: name, authority, token })
    }
}

/// The agent wraps most certificates in a second layer of base64.
pub(crate) fn decode_pem(encoded: &str) -> Option<String> {
    let pem = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>()).ok()?;
    x509_parser::pem::parse_x509_pem(&pem).ok()?.1.parse_x509().ok()?;
    String::from_utf8(pem).ok()
}
