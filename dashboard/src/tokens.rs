//! The two login tokens.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rackwright_mesh::files;

/// Logins are not rate-limited, so a token must be too long to guess.
const SHORTEST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Viewer,
    Admin,
}

pub struct Tokens {
    viewer: String,
    admin: String,
}

impl Tokens {
    pub fn open(directory: &Path) -> Result<Self> {
        let viewer = read(&directory.join("viewer.token"))?;
        let admin = read(&directory.join("admin.token"))?;
        ensure!(viewer != admin, "the two tokens in {} must differ", directory.display());
        Ok(Self { viewer, admin })
    }

    pub fn of(&self, access: Access) -> &str {
        match access {
            Access::Viewer => &self.viewer,
            Access::Admin => &self.admin,
        }
    }

    pub fn check(&self, offered: &str) -> Option<Access> {
        let offered = digest(offered.trim());
        [Access::Viewer, Access::Admin].into_iter().find(|it| digest(self.of(*it)) == offered)
    }
}

/// Digests compare in constant time, whatever the lengths of the secrets.
pub fn digest(secret: &str) -> blake3::Hash {
    blake3::hash(secret.as_bytes())
}

pub fn random_secret() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

fn read(path: &Path) -> Result<String> {
    let content = files::read_or_create(path, || Ok((random_secret()? + "\n").into_bytes()))
        .with_context(|| format!("cannot read or create {}", path.display()))?;
    let token = String::from_utf8_lossy(&content).trim().to_owned();
    ensure!(
        token.len() >= SHORTEST && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{} must hold at least {SHORTEST} ASCII characters and no spaces; delete it to get a new \
         token",
        path.display()
    );
    Ok(token)
}
