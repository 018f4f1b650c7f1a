//! ISO 9660 (ECMA-119), with Joliet and Rock Ridge names and an optional El Torito entry.

use super::{Directory, File, Layout, Node, directories, put};

pub const SECTOR: usize = 2048;
const FIRST_DESCRIPTOR: u32 = 16;
/// Readers fetch 64 KiB at a time, and some fail when the last fetch is short.
const SECTORS_PER_READ: u32 = 32;
/// 1 January 2000, in the form of a directory record and that of a volume descriptor.
const RECORD_TIME: [u8; 7] = [100, 1, 1, 0, 0, 0, 0];
const VOLUME_TIME: &[u8; 17] = b"2000010100000000\0";
const NO_TIME: &[u8; 17] = b"0000000000000000\0";
const PLATFORM_PC: u8 = 0;
const PLATFORM_EFI: u8 = 0xef;

#[derive(Clone, Copy)]
pub enum Boot {
    None,
    /// The last file is an EFI system partition.
    Efi,
    /// The first file is a program for a legacy BIOS.
    Bios,
}

pub fn layout(label: &str, files: &[File], boot: Boot) -> Layout {
    let tree = directories(files);
    let mut next = FIRST_DESCRIPTOR;
    let mut take = |sectors: u32| {
        next += sectors;
        next - sectors
    };
    let is_bootable = !matches!(boot, Boot::None);
    let primary = take(1);
    let boot_record = take(is_bootable.into());
    let (supplementary, terminator) = (take(1), take(1));
    let catalog = take(is_bootable.into());
    let hierarchies = [(Names::Primary, primary), (Names::Joliet, supplementary)]
        .map(|(names, descriptor)| (names, descriptor, take(2), take(tree.len() as u32)));
    let first_file = take(0);
    let extents: Vec<_> =
        files.iter().map(|file| take(file.size.div_ceil(SECTOR as u32))).collect();
    let sectors = next.next_multiple_of(SECTORS_PER_READ);

    let mut head = vec![0; first_file as usize * SECTOR];
    let mut write = |sector: u32, bytes: &[u8]| {
        put(&mut head[sector as usize * SECTOR..][..SECTOR], 0, bytes);
    };
    for (names, descriptor, path_tables, root) in hierarchies {
        let hierarchy = Hierarchy { names, tree: &tree, files, extents: &extents, root };
        write(descriptor, &hierarchy.descriptor(label, sectors, path_tables));
        write(path_tables, &hierarchy.path_table(u32::to_le_bytes, u16::to_le_bytes));
        write(path_tables + 1, &hierarchy.path_table(u32::to_be_bytes, u16::to_be_bytes));
        for index in 0..tree.len() {
            write(root + index as u32, &hierarchy.directory(index));
        }
    }
    write(terminator, &blank_descriptor(255));
    let entry = match boot {
        Boot::None => None,
        // The count ends at 32 MiB. UEFI reads 0 as "to the end of the medium".
        Boot::Efi => files.last().zip(extents.last()).map(|(esp, &extent)| {
            boot_catalog(PLATFORM_EFI, extent, esp.size.div_ceil(512).try_into().unwrap_or(0))
        }),
        // One sector is all that every BIOS will load. The program reads the rest of itself.
        Boot::Bios => extents.first().map(|&extent| boot_catalog(PLATFORM_PC, extent, 4)),
    };
    if let Some(entry) = entry {
        let mut record = blank_descriptor(0);
        put(&mut record, 7, b"EL TORITO SPECIFICATION");
        put(&mut record, 71, &catalog.to_le_bytes());
        write(boot_record, &record);
        write(catalog, &entry);
    }
    let bytes = |sector: u32| u64::from(sector) * SECTOR as u64;
    Layout { head, offsets: extents.into_iter().map(bytes).collect(), size: bytes(sectors) }
}

/// Tells a BIOS boot program of whole sectors where it is, as mkisofs's `-boot-info-table` does.
pub fn fill_boot_info_table(program: &mut [u8], offset: u64) {
    let words = program[64..].as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    let checksum = words.fold(0, u32::wrapping_add);
    let table = [FIRST_DESCRIPTOR, (offset / SECTOR as u64) as u32, program.len() as u32, checksum];
    program[8..64].fill(0);
    put(program, 8, table.map(u32::to_le_bytes).as_flattened());
}

/// A validation entry, and one bootable entry without emulation, of `count` times 512 bytes.
fn boot_catalog(platform: u8, extent: u32, count: u16) -> [u8; 64] {
    let mut catalog = [0; 64];
    put(&mut catalog, 0, &[0x01, platform]);
    put(&mut catalog, 30, &[0x55, 0xaa]);
    let sum = catalog.as_chunks().0.iter().map(|word| u16::from_le_bytes(*word));
    let checksum = sum.fold(0, u16::wrapping_sub);
    put(&mut catalog, 28, &checksum.to_le_bytes());

    catalog[32] = 0x88;
    put(&mut catalog, 38, &count.to_le_bytes());
    put(&mut catalog, 40, &extent.to_le_bytes());
    catalog
}

#[derive(Clone, Copy, PartialEq)]
enum Names {
    /// Upper case, with the true names in Rock Ridge entries.
    Primary,
    Joliet,
}

impl Names {
    fn text(self, text: &str) -> Vec<u8> {
        match self {
            Self::Primary => text.into(),
            Self::Joliet => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    fn identifier(self, name: &str, node: Node) -> Vec<u8> {
        let plain = name.to_ascii_uppercase().replace('-', "_");
        match (self, node) {
            (Self::Joliet, _) => self.text(name),
            (Self::Primary, Node::Directory(_)) => plain.into(),
            (Self::Primary, Node::File(_)) if name.contains('.') => (plain + ";1").into(),
            (Self::Primary, Node::File(_)) => (plain + ".;1").into(),
        }
    }
}

/// One of the two directory trees. They share the contents of the files.
struct Hierarchy<'a> {
    names: Names,
    tree: &'a [Directory<'a>],
    files: &'a [File<'a>],
    extents: &'a [u32],
    /// The sector of the root. The other directories follow, one in each sector.
    root: u32,
}

impl Hierarchy<'_> {
    fn descriptor(&self, label: &str, sectors: u32, path_tables: u32) -> [u8; SECTOR] {
        let mut block = blank_descriptor(if self.names == Names::Joliet { 2 } else { 1 });
        let space = self.names.text(" ");
        for text_fields in [8..72, 190..739, 739..776, 776..813] {
            for blank in block[text_fields].chunks_exact_mut(space.len()) {
                blank.copy_from_slice(&space);
            }
        }
        put(&mut block, 40, &self.names.text(label));
        put(&mut block, 80, &both_orders(sectors));
        if self.names == Names::Joliet {
            put(&mut block, 88, b"%/E");
        }
        // The first volume in a set of one, and its sector size.
        put(&mut block, 120, &[1, 0, 0, 1, 1, 0, 0, 1, 0, 8, 8, 0]);
        let table = self.path_table(u32::to_le_bytes, u16::to_le_bytes);
        put(&mut block, 132, &both_orders(table.len() as u32));
        put(&mut block, 140, &path_tables.to_le_bytes());
        put(&mut block, 148, &(path_tables + 1).to_be_bytes());
        put(&mut block, 156, &self.record(&[0], Node::Directory(0), &[]));
        put(&mut block, 813, &[*VOLUME_TIME, *VOLUME_TIME, *NO_TIME, *NO_TIME].concat());
        block[881] = 1;
        block
    }

    fn path_table(&self, long: fn(u32) -> [u8; 4], short: fn(u16) -> [u8; 2]) -> Vec<u8> {
        let mut table = Vec::new();
        for (index, directory) in self.tree.iter().enumerate() {
            let identifier = match index {
                0 => vec![0],
                _ => self.names.identifier(directory.name, Node::Directory(index)),
            };
            table.extend([identifier.len() as u8, 0]);
            table.extend(long(self.root + index as u32));
            table.extend(short(directory.parent as u16 + 1));
            table.extend(identifier);
            pad_to_even(&mut table);
        }
        table
    }

    fn directory(&self, index: usize) -> Vec<u8> {
        let directory = &self.tree[index];
        let (itself, parent) = (Node::Directory(index), Node::Directory(directory.parent));
        let announcement = if index == 0 { rock_ridge_announcement() } else { Vec::new() };
        let mut entries = vec![
            (vec![0], itself, [announcement, self.posix_attributes(itself)].concat()),
            (vec![1], parent, self.posix_attributes(parent)),
        ];
        for (name, &node) in &directory.children {
            let true_name = system_use(b"NM", &[&[0], name.as_bytes()]);
            let rock_ridge = [self.posix_attributes(node), true_name].concat();
            entries.push((self.names.identifier(name, node), node, rock_ridge));
        }
        entries[2..].sort_by(|a, b| a.0.cmp(&b.0));
        let records = entries.iter().flat_map(|(identifier, node, rock_ridge)| match self.names {
            Names::Primary => self.record(identifier, *node, rock_ridge),
            Names::Joliet => self.record(identifier, *node, &[]),
        });
        records.collect()
    }

    fn record(&self, identifier: &[u8], node: Node, system_use: &[u8]) -> Vec<u8> {
        let (extent, size, flags) = match node {
            Node::Directory(index) => (self.root + index as u32, SECTOR as u32, 2),
            Node::File(index) => (self.extents[index], self.files[index].size, 0),
        };
        let mut record = vec![0, 0];
        record.extend(both_orders(extent));
        record.extend(both_orders(size));
        record.extend(RECORD_TIME);
        // Not interleaved, and on volume 1.
        record.extend([flags, 0, 0, 1, 0, 0, 1, identifier.len() as u8]);
        for field in [identifier, system_use] {
            record.extend(field);
            pad_to_even(&mut record);
        }
        record[0] = record.len() as u8;
        record
    }

    fn posix_attributes(&self, node: Node) -> Vec<u8> {
        let (mode, links) = match node {
            Node::Directory(index) => {
                let below = self.tree[1..].iter().filter(|each| each.parent == index);
                (0o040_555, 2 + below.count() as u32)
            }
            Node::File(_) => (0o100_444, 1),
        };
        let root = both_orders(0);
        system_use(b"PX", &[&both_orders(mode), &both_orders(links), &root, &root])
    }
}

/// Opens the root directory, and says that its records use Rock Ridge 1.10.
fn rock_ridge_announcement() -> Vec<u8> {
    let (id, description, source) = (b"RRIP_1991A", b"ROCK RIDGE", b"IEEE P1282");
    let lengths_and_version = [id.len() as u8, description.len() as u8, source.len() as u8, 1];
    let extension = system_use(b"ER", &[&lengths_and_version, id, description, source]);
    [system_use(b"SP", &[&[0xbe, 0xef, 0]]), extension].concat()
}

fn system_use(signature: &[u8; 2], fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [signature, &[4 + body.len() as u8, 1], body.as_slice()].concat()
}

fn blank_descriptor(kind: u8) -> [u8; SECTOR] {
    let mut block = [0; SECTOR];
    block[0] = kind;
    put(&mut block, 1, b"CD001\x01");
    block
}

fn both_orders(number: u32) -> Vec<u8> {
    [number.to_le_bytes(), number.to_be_bytes()].concat()
}

fn pad_to_even(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(2), 0);
}
