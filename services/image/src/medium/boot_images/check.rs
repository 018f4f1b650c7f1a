//! A look at the directory that writes no template.

use std::path::Path;

use anyhow::Result;

use super::{Architecture, INITRD_NAME, KERNEL_NAME, cmdline, loaders, read};

/// Reads the files as a start does, and returns the platforms that they boot.
pub fn check_boot_image(directory: &Path) -> Result<Vec<String>> {
    let arm = directory.join(Architecture::Aarch64.name());
    let has_x86 = !arm.exists() || directory.join(KERNEL_NAME).exists();
    let images = [
        has_x86.then_some((Architecture::X86_64, directory)),
        arm.exists().then_some((Architecture::Aarch64, arm.as_path())),
    ];
    let mut platforms = Vec::new();
    for (architecture, directory) in images.into_iter().flatten() {
        cmdline(directory)?;
        read(directory, KERNEL_NAME)?;
        read(directory, INITRD_NAME)?;
        let loaders = loaders(architecture, directory)?;
        platforms.extend(loaders.iter().map(|(platform, _)| platform.to_string()));
    }
    Ok(platforms)
}
