//! `oci://REGISTRY/REPOSITORY[:TAG][@DIGEST]`

use std::fmt;

use rackwright_oci::api_host;
use url::Url;

use crate::os_image::checksum::{Algorithm, Checksum};

#[derive(Clone)]
pub struct Reference {
    /// With its port, if the URL has one.
    pub registry: String,
    pub repository: String,
    pub version: Version,
}

#[derive(Clone)]
pub enum Version {
    Tag(String),
    Digest(Checksum),
}

impl Reference {
    pub fn parse(url: &Url) -> Result<Self, &'static str> {
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("an oci URL takes no credentials or query: use a pull secret");
        }
        let host = url.host_str().ok_or("names no registry")?;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let path = url.path().trim_start_matches('/');
        let (name, digest) = path.split_once('@').map_or((path, None), |it| (it.0, Some(it.1)));
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        if !repository.split('/').all(is_word) || !is_word(tag) {
            return Err("must be oci://REGISTRY/REPOSITORY, and then :TAG or @DIGEST");
        }
        let version = match digest {
            Some(digest) => Version::Digest(parse_digest(digest).ok_or("has a malformed digest")?),
            None => Version::Tag(tag.into()),
        };
        Ok(Self {
            registry: api_host(&(host.to_owned() + &port)),
            repository: repository.into(),
            version,
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => f.write_str(tag),
            Self::Digest(digest) => f.write_str(&show_digest(digest)),
        }
    }
}

pub fn parse_digest(text: &str) -> Option<Checksum> {
    let checksum = Checksum::from_hex(text.split_once(':')?.1)?;
    (checksum.algorithm != Algorithm::Md5 && show_digest(&checksum) == text).then_some(checksum)
}

pub fn show_digest(digest: &Checksum) -> String {
    let algorithm = digest.algorithm.to_string().replace('-', "").to_lowercase();
    format!("{algorithm}:{}", digest.hex)
}

fn is_word(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    !text.is_empty() && !text.starts_with('.') && text.chars().all(is_allowed)
}
