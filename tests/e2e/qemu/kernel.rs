//! The modules of the boot image's kernel, from the package that scripts/build-boot-image unpacked.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::tool;

/// The files of the named modules and of all that they need, in an order in which they load.
pub async fn module_files(boot_image: &Path, names: &[&str]) -> Vec<PathBuf> {
    let (package, mut files) = (package_of(boot_image), Vec::new());
    for name in names {
        add_module(&package, name, &mut files).await;
    }
    files
}

/// A package has no index for modprobe.
async fn add_module(package: &Path, name: &str, files: &mut Vec<PathBuf>) {
    let pattern = format!("{}.ko*", name.replace(['-', '_'], "[-_]"));
    let found = tool("find", [package]).args(["-name", &pattern]).succeeds().await;
    let file = found.lines().next().unwrap_or_else(|| panic!("{package:?} has no module {name}"));
    if files.contains(&file.into()) {
        return;
    }
    let needs = tool("modinfo", ["-F", "depends", file]).succeeds().await;
    for need in needs.trim().split_terminator(',') {
        Box::pin(add_module(package, need, files)).await;
    }
    files.push(file.into());
}

fn package_of(boot_image: &Path) -> PathBuf {
    let kernel = fs::read(boot_image.join("vmlinuz"))
        .unwrap_or_else(|error| panic!("{boot_image:?} is no boot image: {error}"));
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("boot-image-cache");
    let has_kernel = |package: &PathBuf| {
        entries(&package.join("boot")).any(|file| fs::read(file).is_ok_and(|it| it == kernel))
    };
    entries(&cache).find(has_kernel).unwrap_or_else(|| {
        panic!("{cache:?} lacks the kernel of {boot_image:?}; run scripts/build-boot-image")
    })
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path())
}
