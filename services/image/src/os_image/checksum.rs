//! Digests, and the files that list them.

use std::fmt;

use md5::{Digest, Md5};
use ring::digest::{Context, SHA256, SHA512};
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
        list: &str,
        name: &str,
        declared: Option<Algorithm>,
    ) -> Result<Self, ListError> {
        let lines: Vec<_> = list
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .collect();
        let entries: Vec<_> = lines.iter().filter_map(|line| entry(line)).collect();
        let listed_as = |matches: &dyn Fn(&str) -> bool| -> Vec<_> {
            entries.iter().filter(|(path, _)| matches(path)).map(|(_, sum)| sum.clone()).collect()
        };
        let mut found = listed_as(&|path| path.trim_start_matches("./") == name);
        if found.is_empty() {
            found = listed_as(&|path| path.rsplit('/').next() == Some(name));
        }
        if let [lone] = lines[..] {
            // `sha256sum` calls its standard input "-".
            found.extend(Self::from_hex(lone.trim_end_matches([' ', '*', '-'])));
        }

        let name = name.to_owned();
        let Some(listed) = found.iter().map(|checksum| checksum.algorithm).max() else {
            return Err(ListError::Unlisted(name));
        };
        let declared = declared.unwrap_or(listed);
        found.retain(|checksum| checksum.algorithm == declared);
        found.dedup();
        match found.as_slice() {
            [] => Err(ListError::OtherAlgorithm { name, declared, listed }),
            [checksum] => Ok(checksum.clone()),
            _ => Err(ListError::Ambiguous(name)),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn find(list: &str, declared: Option<Algorithm>) -> Result<String, ListError> {
        Checksum::from_list(list, "os (1).raw", declared).map(|checksum| checksum.hex)
    }

    #[test]
    fn every_form_of_list_gives_the_same_checksum() {
        let (ours, other, md5) = ("ab".repeat(32), "cd".repeat(32), "ef".repeat(16));
        for list in [
            format!("{ours}\n"),
            format!("{ours}  -\n"),
            format!("\u{feff}# made today\r\n\r\n{}\r\n", ours.to_uppercase()),
            format!("{other}  old-os (1).raw\n{ours}  os (1).raw\n{other}  os (1).raw.xz\n"),
            format!("{ours} *os (1).raw\n#{other} *os (1).raw\n"),
            format!("{other}  arm/os (1).raw\n{ours}  ./os (1).raw\n"),
            format!("{ours}\t/build/os (1).raw"),
            format!("Hash: SHA256\n\nMD5 (os (1).raw) = {md5}\nSHA256 (os (1).raw) = {ours}\n"),
            format!("SHA3-256 (os (1).raw) = {other}\nSHA2-256(os (1).raw)= {ours}\n"),
        ] {
            assert_eq!(find(&list, None).as_ref(), Ok(&ours), "{list}");
        }
    }

    #[test]
    fn a_list_that_leaves_doubt_is_refused() {
        let (one, other) = ("ab".repeat(32), "cd".repeat(32));
        assert!(matches!(find(&format!("{one}  b.raw"), None), Err(ListError::Unlisted(_))));
        assert!(matches!(find(&format!("{one}\n{other}"), None), Err(ListError::Unlisted(_))));
        let twice = format!("{one}  a/os (1).raw\n{other}  b/os (1).raw");
        assert!(matches!(find(&twice, None), Err(ListError::Ambiguous(_))));
        assert!(matches!(find(&one, Some(Algorithm::Md5)), Err(ListError::OtherAlgorithm { .. })));
    }
}
