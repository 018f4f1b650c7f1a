//! Where everything goes in a bootable ISO.
//!
//! ```text
//! For UEFI, El Torito names                  For a legacy BIOS, it names
//! └ efiboot.img (FAT)                        ├ isolinux/isolinux.bin
//!   ├ EFI/BOOT/BOOT*.EFI, loader/            ├ isolinux/{ldlinux.c32, isolinux.cfg}
//!   └ vmlinuz, initrd.img, host.img          └ vmlinuz, initrd.img, host.img
//! ```
//!
//! `host.img` is the slot: a second initrd, all zeros until a host's config is laid over it.

use std::ops::Range;

use super::Architecture;
use crate::volume::{File, fat, iso};

pub const KERNEL_NAME: &str = "vmlinuz";
pub const INITRD_NAME: &str = "initrd.img";
const SLOT_NAME: &str = "host.img";
pub const SLOT_SIZE: usize = 256 << 10;
const LABEL: &str = "RACKWRIGHT";

#[derive(Debug, thiserror::Error)]
#[error("the kernel and initrd do not fit on a medium of under 2 GiB")]
pub struct TooLarge;

pub enum Loader {
    SystemdBoot { architecture: Architecture, program: Vec<u8> },
    Isolinux { program: Vec<u8>, core_module: Vec<u8> },
}

/// What it does not mention is zero.
pub struct Disc {
    pub size: u64,
    /// The file systems and the loader, by offset.
    pub structures: Vec<(u64, Vec<u8>)>,
    pub kernel: Range<u64>,
    pub initrd_offset: u64,
    pub slot_offset: u64,
}

impl Disc {
    pub fn lay_out(
        loader: &Loader,
        kernel_size: u64,
        initrd_size: u64,
        arguments: &str,
    ) -> Result<Self, TooLarge> {
        let mut own_files = loader.files(arguments);
        let linux = [
            (KERNEL_NAME, kernel_size),
            // The kernel finds the next archive only on a 4-byte boundary, and not every loader pads.
            (INITRD_NAME, initrd_size.checked_next_multiple_of(4).ok_or(TooLarge)?),
            (SLOT_NAME, SLOT_SIZE as u64),
        ];
        let sizes = own_files.iter().map(|(path, bytes)| (*path, bytes.len() as u64)).chain(linux);
        let files = sizes.map(|(path, size)| Some(File { path, size: size.try_into().ok()? }));
        let files = files.collect::<Option<Vec<_>>>().ok_or(TooLarge)?;

        let (size, mut structures, offsets) = match loader {
            Loader::SystemdBoot { .. } => {
                let partition = fat::layout(&files).ok_or(TooLarge)?;
                let size = partition.size.try_into().map_err(|_| TooLarge)?;
                let disc =
                    iso::layout(LABEL, &[File { path: "efiboot.img", size }], iso::Boot::Efi);
                let start = disc.offsets[0];
                let offsets = partition.offsets.iter().map(|offset| start + offset).collect();
                (disc.size, vec![(0, disc.head), (start, partition.head)], offsets)
            }
            Loader::Isolinux { .. } => {
                let disc = iso::layout(LABEL, &files, iso::Boot::Bios);
                iso::fill_boot_info_table(&mut own_files[0].1, disc.offsets[0]);
                (disc.size, vec![(0, disc.head)], disc.offsets)
            }
        };
        let [kernel, initrd_offset, slot_offset] = [0, 1, 2].map(|n| offsets[own_files.len() + n]);
        structures.extend(offsets.into_iter().zip(own_files).map(|(at, (_, bytes))| (at, bytes)));
        Ok(Self {
            size,
            structures,
            kernel: kernel..kernel + kernel_size,
            initrd_offset,
            slot_offset,
        })
    }
}

impl Loader {
    /// The program comes first.
    fn files(&self, arguments: &str) -> [(&'static str, Vec<u8>); 3] {
        match self {
            Self::SystemdBoot { architecture, program } => {
                let path = match architecture {
                    Architecture::X86_64 => "EFI/BOOT/BOOTX64.EFI",
                    Architecture::Aarch64 => "EFI/BOOT/BOOTAA64.EFI",
                };
                let entry = format!(
                    "title Rackwright agent\nlinux /{KERNEL_NAME}\ninitrd /{INITRD_NAME}\n\
                     initrd /{SLOT_NAME}\noptions {arguments}\n"
                );
                [
                    (path, program.clone()),
                    ("loader/loader.conf", b"default agent.conf\ntimeout 0\neditor no\n".into()),
                    ("loader/entries/agent.conf", entry.into()),
                ]
            }
            Self::Isolinux { program, core_module } => {
                let config = format!(
                    "default agent\nprompt 0\nnoescape 1\nlabel agent\nlinux /{KERNEL_NAME}\n\
                     initrd /{INITRD_NAME},/{SLOT_NAME}\nappend {arguments}\n"
                );
                let mut program = program.clone();
                program.resize(program.len().next_multiple_of(iso::SECTOR), 0);
                [
                    ("isolinux/isolinux.bin", program),
                    ("isolinux/ldlinux.c32", core_module.clone()),
                    ("isolinux/isolinux.cfg", config.into()),
                ]
            }
        }
    }
}
