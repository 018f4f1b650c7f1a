//! Builds boot media.

use std::io::{Cursor, Write};

use prost::Message;
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::BootConfig;

const SECTOR: usize = 2048;

/// A medium of the agent, without the file `omitted`.
pub fn agent_iso(config: &BootConfig, omitted: &str) -> Vec<u8> {
    let members = [("etc/other", b"first".to_vec()), (BOOT_CONFIG_PATH, config.encode_to_vec())];
    let members = members.into_iter().filter(|(name, _)| *name != omitted);
    let members = members.map(|(name, bytes)| (cpio::NewcBuilder::new(name), Cursor::new(bytes)));
    let mut overlay = cpio::write_cpio(members, Vec::new()).unwrap();
    overlay.resize(overlay.len() + 4096, 0);
    let entry = "title Agent\nlinux  /vmlinuz\ninitrd /initrd.img\ninitrd\t/overlay.cpio\n";
    let files = [
        ("EFI/BOOT/BOOTX64.EFI", b"loader".to_vec()),
        ("loader/entries/agent.conf", entry.into()),
        ("vmlinuz", vec![1; 1 << 20]),
        ("initrd.img", vec![2; 1 << 20]),
        ("overlay.cpio", overlay),
    ];

    let mut fat = vec![0; 4 << 20];
    fatfs::format_volume(Cursor::new(&mut fat), fatfs::FormatVolumeOptions::new()).unwrap();
    let volume = fatfs::FileSystem::new(Cursor::new(&mut fat), fatfs::FsOptions::new()).unwrap();
    for dir in ["EFI", "EFI/BOOT", "loader", "loader/entries"] {
        volume.root_dir().create_dir(dir).unwrap();
    }
    for (path, bytes) in files.iter().filter(|(path, _)| *path != omitted) {
        volume.root_dir().create_file(path).unwrap().write_all(bytes).unwrap();
    }
    volume.unmount().unwrap();

    let mut iso = vec![0; 21 * SECTOR];
    let record = &mut iso[17 * SECTOR..];
    record[..30].copy_from_slice(b"\0CD001\x01EL TORITO SPECIFICATION");
    record[71] = 19;
    let catalog = &mut iso[19 * SECTOR..];
    catalog[..2].copy_from_slice(&[1, 0xef]);
    catalog[28..30].copy_from_slice(&0u16.wrapping_sub(0xef01).wrapping_sub(0xaa55).to_le_bytes());
    catalog[30..32].copy_from_slice(&[0x55, 0xaa]);
    // Bootable, at sector 21, with a sector count of 0.
    catalog[32] = 0x88;
    catalog[40] = 21;
    [iso, fat].concat()
}
