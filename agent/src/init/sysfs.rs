//! Reads the kernel's file systems, where an attribute that a device lacks is just not there.

use std::path::Path;
use std::str::FromStr;
use std::{fs, io};

/// An attribute without its padding; empty if it cannot be read.
pub fn text(path: impl AsRef<Path>) -> String {
    trimmed(&fs::read(path).unwrap_or_default())
}

pub fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_matches(|c: char| c.is_whitespace() || c == '\0').to_owned()
}

pub fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path).parse().ok()
}

/// The names in a directory, in the order in which the kernel hands them out: sdz before sdaa.
pub fn names(directory: impl AsRef<Path>) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
    let mut names = fs::read_dir(directory)?.map(name).collect::<io::Result<Vec<String>>>()?;
    names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    Ok(names)
}

pub fn base_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The bus or class of a device's directory, such as "pci"; empty if it has none.
pub fn subsystem(device: &Path) -> String {
    base_name(&fs::read_link(device.join("subsystem")).unwrap_or_default()).to_owned()
}

/// The number in a name such as "host3", given "host".
pub fn numbered(name: &str, prefix: &str) -> Option<u32> {
    name.strip_prefix(prefix)?.parse().ok()
}
