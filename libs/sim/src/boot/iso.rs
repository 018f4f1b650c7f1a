//! Follows an ISO as UEFI firmware and a boot loader do: El Torito catalog, EFI file system,
//! loader entry, initramfs.
//!
//! The parsers are blocking and the medium is remote. So they run over the blocks fetched so far,
//! and start again whenever they touch one that is missing. A few rounds do, and no thread waits.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom, Write};

use prost::Message;
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::BootConfig;

use super::machine::seek_target;
use super::media::{FetchError, MediaClient};

const BLOCK_BYTES: u64 = 64 << 10;
/// 4 MiB: more than the structures of any medium of the agent.
const MAX_BLOCKS: usize = 64;
const CD_SECTOR_BYTES: u64 = 2048;
const BOOT_RECORD_SECTOR: u32 = 17;
const PLATFORM_EFI: u8 = 0xef;
const BOOTABLE: u8 = 0x88;

pub(super) enum Medium {
    Agent(Box<BootConfig>),
    Other { lacks: String },
}

pub(super) async fn examine(client: &MediaClient, url: &str) -> Result<Medium, FetchError> {
    let mut image = Fetched::default();
    while image.blocks.len() < MAX_BLOCKS {
        let result = find_config(&mut image);
        let Some(block) = image.missing.take() else {
            return Ok(match result {
                Ok(config) => Medium::Agent(Box::new(config)),
                Err(error) => Medium::Other { lacks: error.to_string() },
            });
        };
        let bytes = client.read(url, block * BLOCK_BYTES, BLOCK_BYTES as usize).await?;
        image.blocks.insert(block, bytes);
    }
    Ok(Medium::Other { lacks: "no boot config is within reach".into() })
}

fn find_config(image: &mut Fetched) -> io::Result<BootConfig> {
    let start = efi_image_sector(image).map_err(within("El Torito"))?;
    // The catalog's sector count is too narrow for large images; the file system knows its size.
    let volume = fatfs::FileSystem::new(image.view(start), fatfs::FsOptions::new())
        .map_err(within("EFI file system"))?;
    let root = volume.root_dir();
    let open = |path: &str| root.open_file(path).map_err(within(path));

    open("EFI/BOOT/BOOTX64.EFI")?;
    let mut entry = String::new();
    for file in root.open_dir("loader/entries").map_err(within("loader/entries"))?.iter() {
        let file = file?;
        if file.is_file() && file.file_name().to_ascii_lowercase().ends_with(".conf") {
            file.to_file().read_to_string(&mut entry)?;
            break;
        }
    }
    let values = |key: &'static str| {
        let settings = entry.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
        settings.filter(move |(name, _)| *name == key).map(|(_, value)| value.trim())
    };
    open(values("linux").next().ok_or_else(|| io::Error::other("no loader entry has a kernel"))?)?;
    let initrds = values("initrd").map(open).collect::<io::Result<Vec<_>>>()?;
    let last = initrds.into_iter().next_back();
    config_in(last.ok_or_else(|| io::Error::other("the loader entry has no initrd"))?)
        .map_err(within("last initrd"))
}

fn efi_image_sector(image: &mut Fetched) -> io::Result<u32> {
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
            BOOTABLE if platform == PLATFORM_EFI => return Ok(little_endian(&entry[8..])),
            _ => {}
        }
    }
    Err(io::Error::other("no EFI entry"))
}

fn config_in(mut archive: impl Read) -> io::Result<BootConfig> {
    loop {
        let mut file = cpio::NewcReader::new(archive)?;
        if file.entry().is_trailer() {
            return Err(io::Error::other(format!("no {BOOT_CONFIG_PATH}")));
        }
        if file.entry().name().trim_start_matches(['.', '/']) == BOOT_CONFIG_PATH {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(BootConfig::decode(&*bytes)?);
        }
        archive = file.finish()?;
    }
}

fn little_endian(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

fn within(part: &str) -> impl Fn(io::Error) -> io::Error + use<> {
    let part = part.to_owned();
    move |error| io::Error::other(format!("{part}: {error}"))
}

/// The blocks of an image that have been fetched, and the first that was asked for in vain.
#[derive(Default)]
struct Fetched {
    blocks: HashMap<u64, Vec<u8>>,
    missing: Option<u64>,
}

impl Fetched {
    fn view(&mut self, sector: u32) -> View<'_> {
        View { image: self, start: u64::from(sector) * CD_SECTOR_BYTES, position: 0 }
    }

    fn sector(&mut self, sector: u32) -> io::Result<[u8; CD_SECTOR_BYTES as usize]> {
        let mut bytes = [0; _];
        self.view(sector).read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

/// An image from some sector on.
struct View<'a> {
    image: &'a mut Fetched,
    start: u64,
    position: u64,
}

impl Read for View<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let offset = self.start + self.position;
        let Some(block) = self.image.blocks.get(&(offset / BLOCK_BYTES)) else {
            self.image.missing.get_or_insert(offset / BLOCK_BYTES);
            return Err(io::ErrorKind::WouldBlock.into());
        };
        let len = block.get((offset % BLOCK_BYTES) as usize..).unwrap_or_default().read(buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for View<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = seek_target(to, self.position, None)?;
        Ok(self.position)
    }
}

/// `fatfs` asks for this even to read.
impl Write for View<'_> {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
