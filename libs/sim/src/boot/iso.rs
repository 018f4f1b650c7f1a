//! Follows an ISO as firmware and a boot loader do: from the El Torito catalog, by systemd-boot's
//! entry under UEFI or ISOLINUX's under a legacy BIOS, to the initramfs.

use std::io::{self, Read};

use super::Boot;
use super::fetched::Fetched;
use super::system::System;

const PRIMARY_DESCRIPTOR_SECTOR: u32 = 16;
const BOOT_RECORD_SECTOR: u32 = 17;
const ROOT_RECORD_OFFSET: usize = 156;
const PLATFORM_PC: u8 = 0;
const PLATFORM_EFI: u8 = 0xef;
const BOOTABLE: u8 = 0x88;

/// A file that cannot be followed counts as another's live system, so that tests need no real one.
/// An error means that the firmware goes on to its next boot device.
pub(super) async fn load(boot: &Boot, url: &str) -> Result<System, String> {
    let other = |lacks: String| Ok(System::Other { lacks });
    let follow = |image: &mut Fetched| follow(image, boot.uefi);
    match Fetched::parse(&boot.server.site().media_client, url, follow).await? {
        Some(Ok(system)) => Ok(system),
        Some(Err(Stop::Unbootable(cause))) => Err(cause.into()),
        Some(Err(Stop::Unknown(error))) => other(error.to_string()),
        None => other("no boot config is within reach".into()),
    }
}

enum Stop {
    Unbootable(&'static str),
    Unknown(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Unknown(error)
    }
}

fn follow(image: &mut Fetched, uefi: bool) -> Result<System, Stop> {
    let wanted = if uefi { PLATFORM_EFI } else { PLATFORM_PC };
    match boot_entry(image, wanted).map_err(within("El Torito"))? {
        Some(sector) if uefi => follow_systemd_boot(image, sector),
        Some(sector) => Ok(follow_isolinux(image, sector)?),
        None if uefi => Err(Stop::Unbootable("it needs a legacy BIOS")),
        None => Err(Stop::Unbootable("it needs UEFI")),
    }
}

/// The sector of the boot image for a platform.
fn boot_entry(image: &mut Fetched, wanted: u8) -> io::Result<Option<u32>> {
    let record = image.sector(BOOT_RECORD_SECTOR)?;
    if !record.starts_with(b"\0CD001\x01EL TORITO SPECIFICATION") {
        return Err(io::Error::other("no boot record"));
    }
    let catalog = image.sector(little_endian(&record[71..]))?;
    let words = catalog[..32].chunks(2).map(|word| u16::from_le_bytes([word[0], word[1]]));
    if catalog[0] != 1 || catalog[30..32] != [0x55, 0xaa] || words.fold(0, u16::wrapping_add) != 0 {
        return Err(io::Error::other("the catalog's validation entry is wrong"));
    }
    let mut platform = 0;
    for entry in catalog.chunks(32) {
        match entry[0] {
            // The validation entry and section headers name the platform of what follows.
            0x01 | 0x90 | 0x91 => platform = entry[1],
            BOOTABLE if platform == wanted => return Ok(Some(little_endian(&entry[8..]))),
            _ => {}
        }
    }
    Ok(None)
}

fn follow_systemd_boot(image: &mut Fetched, sector: u32) -> Result<System, Stop> {
    // The catalog's sector count is too narrow for large images; the file system knows its size.
    let volume = fatfs::FileSystem::new(image.view(sector), fatfs::FsOptions::new())
        .map_err(within("EFI file system"))?;
    let root = volume.root_dir();
    let open = |path: &str| root.open_file(path).map_err(within(path));

    if let Err(error) = open("EFI/BOOT/BOOTX64.EFI") {
        let is_for_arm = open("EFI/BOOT/BOOTAA64.EFI").is_ok();
        return Err(if is_for_arm { Stop::Unbootable("it is for arm64") } else { error.into() });
    }
    let mut entry = String::new();
    for file in root.open_dir("loader/entries").map_err(within("loader/entries"))?.iter() {
        let file = file?;
        if file.is_file() && file.file_name().to_ascii_lowercase().ends_with(".conf") {
            file.to_file().read_to_string(&mut entry)?;
            break;
        }
    }
    let (last_initrd, arguments) = follow_entry(&entry, "options", open)?;
    Ok(System::linux(arguments, last_initrd))
}

fn follow_isolinux(image: &mut Fetched, sector: u32) -> io::Result<System> {
    if Extent::of(image, "isolinux/isolinux.bin")?.sector != sector {
        return Err(io::Error::other("the boot entry is not ISOLINUX"));
    }
    Extent::of(image, "isolinux/ldlinux.c32")?;
    let mut entry = String::new();
    Extent::of(image, "isolinux/isolinux.cfg")?.reader(image).read_to_string(&mut entry)?;
    let (last_initrd, arguments) = follow_entry(&entry, "append", |path| Extent::of(image, path))?;
    Ok(System::linux(arguments, last_initrd.reader(image)))
}

/// Opens the files that a loader's entry names. Returns the last initrd and the kernel's arguments.
fn follow_entry<'a, F>(
    entry: &'a str,
    arguments_key: &'static str,
    mut open: impl FnMut(&str) -> io::Result<F>,
) -> io::Result<(F, &'a str)> {
    let values = |key: &'static str| {
        let settings = entry.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
        settings.filter(move |(name, _)| *name == key).map(|(_, value)| value.trim())
    };
    open(values("linux").next().ok_or_else(|| io::Error::other("no loader entry has a kernel"))?)?;
    let initrds = values("initrd").flat_map(|list| list.split(',')).map(open);
    let last = initrds.collect::<io::Result<Vec<_>>>()?.pop();
    let last = last.ok_or_else(|| io::Error::other("the loader entry has no initrd"))?;
    Ok((last, values(arguments_key).next().unwrap_or_default()))
}

/// A file or directory of ISO 9660.
struct Extent {
    sector: u32,
    size: u32,
}

impl Extent {
    /// Looks in the first sector of each directory on the way.
    fn of(image: &mut Fetched, path: &str) -> io::Result<Self> {
        let descriptor = image.sector(PRIMARY_DESCRIPTOR_SECTOR)?;
        let mut extent = Self::in_record(&descriptor[ROOT_RECORD_OFFSET..]);
        for name in path.trim_start_matches('/').split('/') {
            let child = Self::in_directory(&image.sector(extent.sector)?, name);
            extent = child.ok_or_else(|| io::Error::other(format!("no {path}")))?;
        }
        Ok(extent)
    }

    fn in_directory(mut records: &[u8], name: &str) -> Option<Self> {
        loop {
            let (record, rest) = records.split_at_checked((*records.first()?).into())?;
            let identifier = record.get(33..33 + usize::from(*record.get(32)?))?;
            let plain = identifier.strip_suffix(b";1").unwrap_or(identifier);
            if plain.strip_suffix(b".").unwrap_or(plain).eq_ignore_ascii_case(name.as_bytes()) {
                return Some(Self::in_record(record));
            }
            records = rest;
        }
    }

    fn in_record(record: &[u8]) -> Self {
        Self { sector: little_endian(&record[2..]), size: little_endian(&record[10..]) }
    }

    fn reader(self, image: &mut Fetched) -> impl Read {
        image.view(self.sector).take(self.size.into())
    }
}

fn little_endian(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

fn within(part: &str) -> impl Fn(io::Error) -> io::Error + use<> {
    let part = part.to_owned();
    move |error| io::Error::other(format!("{part}: {error}"))
}
