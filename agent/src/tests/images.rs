use std::fs;

use tempfile::{NamedTempFile, TempDir};

use super::tool;
use crate::disk::MIB;

pub const IMAGE_SIZE: u64 = 12 * MIB;
pub const USER_DATA: &str = "#cloud-config\nhostname: n1\n";

/// Has a program work on a file, which is named last.
pub fn made_by(command: &str, input: &str, content: Vec<u8>) -> Vec<u8> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    tool(&format!("{command} {}", file.path().display()), input);
    fs::read(&file).unwrap()
}

pub fn zeros(size: u64) -> Vec<u8> {
    vec![0; size as usize]
}

/// Noise, after a blank first MiB.
pub fn blank() -> Vec<u8> {
    let mut image = zeros(IMAGE_SIZE);
    fastrand::Rng::with_seed(1).fill(&mut image[MIB as usize..]);
    image
}

pub fn partitioned(script: &str) -> Vec<u8> {
    made_by("sfdisk --quiet --no-reread --no-tell-kernel", script, blank())
}

pub fn gpt() -> Vec<u8> {
    partitioned("label: gpt\n1M,2M,U\n3M,8M\n")
}

pub fn mbr() -> Vec<u8> {
    partitioned("label: dos\n1M,10M,83,*\n")
}

pub fn gpt_for_4k_sectors() -> Vec<u8> {
    made_by("fdisk -b 4096", "g\nn\n\n\n+8M\nw\n", blank())
}

pub fn put(image: &mut [u8], offset: u64, bytes: &[u8]) {
    image[offset as usize..][..bytes.len()].copy_from_slice(bytes);
}

pub fn config_drive() -> Vec<u8> {
    let directory = TempDir::new().unwrap();
    let latest = directory.path().join("openstack/latest");
    fs::create_dir_all(&latest).unwrap();
    fs::write(latest.join("user_data"), USER_DATA).unwrap();
    fs::write(latest.join("meta_data.json"), "{}").unwrap();
    let command =
        format!("xorriso -as mkisofs -J -R -V config-2 {} -o", directory.path().display());
    made_by(&command, "", Vec::new())
}
