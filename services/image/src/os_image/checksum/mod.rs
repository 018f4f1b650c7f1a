//! Digests, and the files that list them.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// From weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Algorithm {
    Md5,
    Sha256,
    Sha512,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Md5 => "MD5",
            Self::Sha256 => "SHA-256",
            Self::Sha512 => "SHA-512",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checksum {
    pub algorithm: Algorithm,
    /// In lower case.
    pub hex: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ListError {
    #[error("it lists no MD5, SHA-256 or SHA-512 checksum for {0:?}")]
    Unlisted(String),
    #[error("the checksum type is {declared}, but it lists {listed} for {name:?}")]
    OtherAlgorithm { name: String, declared: Algorithm, listed: Algorithm },
    #[error("it lists different checksums for {0:?}")]
    Ambiguous(String),
}

impl Checksum {
    pub fn from_hex(text: &str) -> Option<Self> {
        let algorithm = match text.len() {
            32 => Algorithm::Md5,
            64 => Algorithm::Sha256,
            128 => Algorithm::Sha512,
            _ => return None,
        };
        let hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
        hex.then(|| Self { algorithm, hex: text.to_ascii_lowercase() })
    }

    /// Finds the checksum of the file `name`: of the `declared` algorithm, or else the strongest.
    pub fn from_list(
        list: &[u8],
        name: &str,
        declared: Option<Algorithm>,
    ) -> Result<Self, ListError> {
        // This knows UTF-16 by its byte-order mark. Files joined with `cat` have one mark each.
        let (text, ..) = encoding_rs::UTF_8.decode(list);
        let lines: Vec<_> = text
            .split(['\r', '\n', '\u{feff}'])
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .collect();
        let mut found: Vec<_> = lines
            .iter()
            .filter_map(|line| entry(line))
            .map(|(path, checksum)| (path.trim_start_matches("./"), checksum))
            .filter(|(path, _)| path.rsplit('/').next() == Some(name))
            .collect();
        if found.iter().any(|(path, _)| *path == name) {
            found.retain(|(path, _)| *path == name);
        }
        if let [lone] = lines[..] {
            // `sha256sum` calls its standard input "-".
            found.extend(
                Self::from_hex(lone.trim_end_matches([' ', '*', '-'])).map(|it| (name, it)),
            );
        }

        let name = name.to_owned();
        let Some(listed) = found.iter().map(|(_, checksum)| checksum.algorithm).max() else {
            return Err(ListError::Unlisted(name));
        };
        let declared = declared.unwrap_or(listed);
        let (fitting, others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(_, checksum)| checksum.algorithm == declared);
        let Some((_, checksum)) = fitting.first() else {
            return Err(ListError::OtherAlgorithm { name, declared, listed });
        };
        // A namesake in another folder may be another file, unless it has the same checksum.
        let paths: HashSet<_> = fitting.iter().map(|(path, _)| path).collect();
        let is_certain = fitting.iter().all(|(_, other)| other == checksum)
            && others.iter().all(|(path, _)| paths.contains(path));
        if is_certain { Ok(checksum.clone()) } else { Err(ListError::Ambiguous(name)) }
    }
}

/// Reads `<hex>  [*]<name>` or `SHA256 (<name>) = <hex>`.
fn entry(line: &str) -> Option<(&str, Checksum)> {
    if let Some((first, name)) = line.split_once([' ', '\t'])
        && let Some(checksum) = Checksum::from_hex(first)
    {
        let name = name.trim_start();
        return Some((name.strip_prefix('*').unwrap_or(name), checksum));
    }
    let (label, rest) = line.split_once('(')?;
    let (name, hex) = rest.rsplit_once(')')?;
    let checksum = Checksum::from_hex(hex.trim_start().strip_prefix('=')?.trim_start())?;
    // Other algorithms have digests of the same lengths.
    let labels: &[_] = match checksum.algorithm {
        Algorithm::Md5 => &["MD5"],
        Algorithm::Sha256 => &["SHA256", "SHA2-256"],
        Algorithm::Sha512 => &["SHA512", "SHA2-512"],
    };
    labels.contains(&label.trim_end()).then_some((name, checksum))
}
