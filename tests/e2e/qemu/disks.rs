//! What is on the guest's disks, made with other people's tools.

use std::env;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rackwright_sim::Disk;
use tempfile::TempDir;

use super::kernel;
use crate::support::tool;

/// What `init.sh` prints when it is done.
pub const LAST_WORDS: &str = "[end of config drive]";

const IMAGE_BYTES: u64 = 24 << 20;
const LOADER_ENTRY: &str = "linux /vmlinuz\ninitrd /initrd.img\noptions console=ttyS0 quiet\n";

/// A raw GPT image that boots the boot image's kernel, and prints its config drive.
pub async fn operating_system(boot_image: &Path) -> Vec<u8> {
    system_with(boot_image, &[], "").await
}

/// The same, for a mirror of a virtio and an NVMe disk.
pub async fn operating_system_for_raid(boot_image: &Path) -> Vec<u8> {
    system_with(boot_image, &["virtio_pci", "virtio_blk", "raid1"], include_str!("mirror.sh")).await
}

/// `preparation` runs once the modules are loaded.
async fn system_with(boot_image: &Path, modules: &[&str], preparation: &str) -> Vec<u8> {
    let directory = TempDir::new().unwrap();
    let root = directory.path().join("root");
    put(&root.join("prepare.sh"), preparation);
    let (image, files) = (directory.path().join("os.raw"), directory.path().join("files"));
    put(&files.join("initrd.img"), initrd(boot_image, &root, modules).await);
    put(&files.join("vmlinuz"), fs::read(boot_image.join("vmlinuz")).unwrap());
    put(&files.join("EFI/BOOT/BOOTX64.EFI"), fs::read(boot_image.join("bootloader.efi")).unwrap());
    put(&files.join("loader/entries/os.conf"), LOADER_ENTRY);

    File::create(&image).unwrap().set_len(IMAGE_BYTES).unwrap();
    tool("sgdisk", ["--new=1:1M:+22M", "--typecode=1:ef00"]).arg(&image).succeeds().await;
    let kibibytes = (22 << 10).to_string();
    tool("mkfs.vfat", ["-F16", "--offset=2048"]).arg(&image).arg(kibibytes).succeeds().await;
    let partition = format!("{}@@1M", image.display());
    let sources = ["EFI", "loader", "vmlinuz", "initrd.img"].map(|name| files.join(name));
    tool("mcopy", ["-s", "-i", &partition]).args(sources).arg("::").succeeds().await;
    fs::read(image).unwrap()
}

/// A file of the config drive, as that operating system printed it.
pub fn printed_file<'a>(console: &'a str, name: &str) -> &'a str {
    let rest = console.split_once(&format!("[{name}]\n")).map(|(_, rest)| rest);
    let content = rest.and_then(|rest| rest.split_once(&format!("[end of {name}]")));
    content.unwrap_or_else(|| panic!("the guest did not print {name}")).0
}

/// Leaves a partition table, and no zeros where cleaning would write them.
pub async fn fill_with_data(disk: &Disk) {
    disk.write(0, &vec![0xda; disk.size_bytes() as usize]).unwrap();
    tool("sgdisk", ["--largest-new=1"]).arg(disk.file().unwrap()).succeeds().await;
}

async fn initrd(boot_image: &Path, root: &Path, modules: &[&str]) -> Vec<u8> {
    put_program(&root.join("init"), include_bytes!("init.sh"));
    let modules = kernel::module_files(boot_image, &[&["nvme", "isofs"], modules].concat()).await;
    for (position, file) in modules.iter().enumerate() {
        let name = format!("modules/{position:02}-{}", file.file_name().unwrap().display());
        put(&root.join(name), fs::read(file).unwrap());
    }
    pack_with_busybox(root).await
}

/// An initrd of the files under `root`, and /busybox.
pub async fn pack_with_busybox(root: &Path) -> Vec<u8> {
    let path = env::var_os("PATH").unwrap();
    let busybox = env::split_paths(&path).find_map(|it| fs::read(it.join("busybox")).ok());
    let busybox = busybox.expect("busybox is on the PATH; scripts/test installs busybox-static");
    put_program(&root.join("busybox"), &busybox);
    let archive = root.with_extension("cpio");
    let names = tool("find", [root]).args(["-mindepth", "1", "-printf", "%P\n"]).succeeds().await;
    let cpio = tool("cpio", ["-o", "-H", "newc", "-D"]).arg(root).arg("-O").arg(&archive);
    cpio.stdin(names).succeeds().await;
    fs::read(archive).unwrap()
}

pub fn put_program(file: &Path, content: &[u8]) {
    put(file, content);
    fs::set_permissions(file, Permissions::from_mode(0o755)).unwrap();
}

pub fn put(file: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}
