//! What a simulated BMC makes of a file. Any file is an image; its first line may say more.

use hyper::StatusCode;
use ring::digest::{Context, SHA256};

use super::Component;
use crate::redfish::Refusal;

const HEAD_BYTES: usize = 256;
const DIGEST_BYTES_IN_A_VERSION: usize = 4;

pub(crate) struct Image {
    pub version: String,
    /// What its first line says that it is for.
    declared: Option<Component>,
    /// What its name suggests.
    suggested: Option<Component>,
    corrupt: bool,
}

/// Takes in a file piece by piece, and keeps little of it.
pub(crate) struct ImageReader {
    head: Vec<u8>,
    digest: Context,
}

impl ImageReader {
    pub fn new() -> Self {
        Self { head: Vec::new(), digest: Context::new(&SHA256) }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(HEAD_BYTES - self.head.len()));
        self.digest.update(bytes);
    }

    pub fn finish(self, file_name: &str) -> Image {
        let head = String::from_utf8_lossy(&self.head);
        let words = || head.lines().next().unwrap_or_default().split_whitespace();
        let field = |key| words().find_map(|word| word.strip_prefix(key));
        let stated = field("version=").filter(|version| !version.is_empty());
        let digest = self.digest.finish();
        let by_digest = || hex::encode(&digest.as_ref()[..DIGEST_BYTES_IN_A_VERSION]);
        Image {
            version: stated.or(version_in(file_name)).map_or_else(by_digest, String::from),
            declared: field("component=").and_then(|name| name.parse().ok()),
            suggested: component_in(file_name),
            corrupt: self.head.is_empty() || words().any(|word| word == "corrupt"),
        }
    }
}

impl Image {
    /// The part that it goes to, if it is fit for any.
    pub fn verify(&self, target: Option<Component>) -> Result<Component, Refusal> {
        let text = match (self.declared, target) {
            _ if self.corrupt => "The image's signature is not valid.".into(),
            (Some(own), Some(target)) if own != target => {
                format!("The image is for the {own}, not the {target}.")
            }
            (own, _) => return Ok(own.or(target).or(self.suggested).unwrap_or(Component::Bios)),
        };
        Err(Refusal::new(StatusCode::BAD_REQUEST, "Update.1.0.VerificationFailed", text))
    }
}

/// The `2.1.0` of `bios-2.1.0.bin`.
fn version_in(file_name: &str) -> Option<&str> {
    let numbers = file_name.split(|c: char| !c.is_ascii_digit() && c != '.');
    numbers.map(|number| number.trim_matches('.')).find(|number| number.contains('.'))
}

fn component_in(file_name: &str) -> Option<Component> {
    let name = file_name.to_ascii_lowercase();
    name.split(|c: char| !c.is_ascii_alphabetic()).find_map(|word| match word {
        "bmc" | "idrac" | "ilo" | "xcc" => Some(Component::Bmc),
        "nic" | "network" => Some(Component::Nic),
        _ => None,
    })
}
