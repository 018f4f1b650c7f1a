//! A spec, checked.

use percent_encoding::percent_decode_str;
use rackwright_proto::image::v1::{ChecksumType, ImageFormat, OsImageSpec};
use url::Url;

use super::checksum::{Algorithm, Checksum};
use super::oci::Artifact;
use super::sniff::Format;

const LONGEST_URL: usize = 8192;
/// Keeps the whole URL within the 255 bytes or so that a BMC may have room for.
const LONGEST_SERVED_NAME: usize = 96;

#[derive(Clone)]
pub struct Source {
    pub url: Url,
    pub purpose: Purpose,
    pub expected: Expected,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// With the format that the spec gives, if any.
    Disk(Option<Format>),
    Firmware,
}

#[derive(Clone)]
pub enum Expected {
    /// Only firmware may have no checksum.
    Anything,
    Given(Checksum),
    Listed {
        file: Url,
        algorithm: Option<Algorithm>,
    },
    /// The registry gives the digest. As in Ironic, a checksum in the spec plays no part.
    InRegistry(Artifact),
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The spec makes no sense.
    #[error("{field}: {cause}")]
    Invalid { field: &'static str, cause: String },
    /// The spec is sound, but cannot lead to an image.
    #[error("{0}")]
    Unusable(String),
}

pub fn invalid(field: &'static str, cause: impl Into<String>) -> Refusal {
    Refusal::Invalid { field, cause: cause.into() }
}

impl Source {
    pub fn of(spec: &OsImageSpec) -> Result<Self, Refusal> {
        let url = parse_url("spec.url", &spec.url, &["http", "https", "oci"])?;
        let purpose = purpose(spec)?;
        let expected = match purpose {
            _ if url.scheme() == "oci" => Expected::InRegistry(Artifact::new(
                &url,
                &spec.registry_config,
                &spec.architecture,
            )?),
            Purpose::Firmware if spec.checksum.is_empty() => Expected::Anything,
            _ => expected(spec)?,
        };
        Ok(Self { url, purpose, expected })
    }
}

fn purpose(spec: &OsImageSpec) -> Result<Purpose, Refusal> {
    Ok(match spec.format.try_into().map_err(|_| invalid("spec.format", "is unknown"))? {
        ImageFormat::Unspecified => Purpose::Disk(None),
        ImageFormat::Raw => Purpose::Disk(Some(Format::Raw)),
        ImageFormat::Qcow2 => Purpose::Disk(Some(Format::Qcow2)),
        ImageFormat::Vdi => Purpose::Disk(Some(Format::Vdi)),
        ImageFormat::Vmdk => Purpose::Disk(Some(Format::Vmdk)),
        ImageFormat::Firmware => Purpose::Firmware,
        ImageFormat::LiveIso => {
            return Err(Refusal::Unusable("a live ISO is booted from its own URL".into()));
        }
    })
}

fn expected(spec: &OsImageSpec) -> Result<Expected, Refusal> {
    let declared = spec.checksum_type.try_into();
    let algorithm = match declared.map_err(|_| invalid("spec.checksum_type", "is unknown"))? {
        ChecksumType::Unspecified | ChecksumType::Auto => None,
        ChecksumType::Md5 => Some(Algorithm::Md5),
        ChecksumType::Sha256 => Some(Algorithm::Sha256),
        ChecksumType::Sha512 => Some(Algorithm::Sha512),
    };
    if spec.checksum.contains("://") {
        let file = parse_url("spec.checksum", &spec.checksum, &["http", "https"])?;
        return Ok(Expected::Listed { file, algorithm });
    }
    let checksum = Checksum::from_hex(spec.checksum.trim()).ok_or_else(|| {
        invalid("spec.checksum", "must be 32, 64 or 128 hex digits, or the URL of a checksum file")
    })?;
    match algorithm {
        Some(declared) if declared != checksum.algorithm => Err(invalid(
            "spec.checksum_type",
            format!("is {declared}, but the checksum has the length of {}", checksum.algorithm),
        )),
        _ => Ok(Expected::Given(checksum)),
    }
}

fn parse_url(field: &'static str, text: &str, schemes: &[&str]) -> Result<Url, Refusal> {
    if text.len() > LONGEST_URL {
        return Err(invalid(field, "is over the limit of 8 KiB"));
    }
    let url = Url::parse(text).map_err(|cause| invalid(field, format!("is not a URL: {cause}")))?;
    if !schemes.contains(&url.scheme()) {
        return Err(invalid(field, format!("its scheme must be one of {}", schemes.join(", "))));
    }
    Ok(url)
}

pub fn file_name(url: &Url) -> String {
    let name = url.path().rsplit('/').next().unwrap_or_default();
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}

/// The file's name, in characters that need no escaping. A long one keeps its end, because BMCs go
/// by the extension.
pub fn served_name(url: &Url) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' };
    let name: String = file_name(url).chars().map(safe).collect();
    match name[name.len().saturating_sub(LONGEST_SERVED_NAME)..].trim_start_matches('.') {
        "" => "firmware.bin".into(),
        name => name.into(),
    }
}

/// The URL without the parts that may be secret.
pub fn redact(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

pub fn redact_spec(spec: &OsImageSpec) -> OsImageSpec {
    let shown = |text: &str| match Url::parse(text) {
        Ok(url) if url.has_host() => redact(&url),
        _ if Checksum::from_hex(text.trim()).is_some() => text.to_owned(),
        _ => String::new(),
    };
    OsImageSpec {
        url: shown(&spec.url),
        checksum: shown(&spec.checksum),
        checksum_type: spec.checksum_type,
        format: spec.format,
        registry_config: Default::default(),
        architecture: spec.architecture.clone(),
    }
}
