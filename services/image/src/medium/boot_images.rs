//! The directory that scripts/build-boot-image writes.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;

use super::disc::Loader;
use super::{Architecture, INITRD_NAME, KERNEL_NAME, Platform, Template, ipxe};

/// Tells an agent that has no token where to ask for its config.
const CONFIG_ARGUMENT: &str = "rackwright.config_url";

#[derive(Default)]
pub struct BootImages {
    images: HashMap<Platform, BootImage>,
    ipxe_programs: HashMap<String, Bytes>,
}

pub struct BootImage {
    pub loader: Loader,
    pub template: Template,
}

impl BootImages {
    /// Reads the images in `directory`, and writes their templates.
    pub fn read(directory: &Path, templates_dir: &Path, config_url: &str) -> Result<Self> {
        let mut found = Self::default();
        for (architecture, directory) in architectures(directory) {
            found.add(architecture, &directory, templates_dir, config_url)?;
        }
        let ipxe = directory.join("ipxe");
        for name in Architecture::ALL.map(|architecture| format!("{}.efi", architecture.name())) {
            if ipxe.join(&name).exists() {
                let program = read(&ipxe, &name).context("cannot use the boot image's iPXE")?;
                found.ipxe_programs.insert(name, program.into());
            }
        }
        Ok(found)
    }

    fn add(
        &mut self,
        architecture: Architecture,
        directory: &Path,
        templates_dir: &Path,
        config_url: &str,
    ) -> Result<()> {
        let mut add = || {
            let arguments = format!("{} {CONFIG_ARGUMENT}={config_url}", cmdline(directory)?);
            let (kernel, initrd) = (read(directory, KERNEL_NAME)?, read(directory, INITRD_NAME)?);
            for (platform, loader) in loaders(architecture, directory)? {
                let template =
                    Template::build(&loader, &kernel, &initrd, &arguments, templates_dir)?;
                self.images.insert(platform, BootImage { loader, template });
            }
            anyhow::Ok(())
        };
        add().with_context(|| format!("cannot use the boot image in {}", directory.display()))
    }

    /// The error says how to get the image.
    pub fn get(&self, platform: Platform) -> Result<&BootImage, String> {
        self.images.get(&platform).ok_or_else(|| match self.images.is_empty() {
            true => "the image service has no boot image (set --boot-image)".into(),
            false => format!(
                "the image service has no boot image for {platform} \
                 (add it with scripts/build-boot-image)"
            ),
        })
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.images.values().map(|image| &image.template)
    }

    pub fn ipxe_program(&self, name: &str) -> Option<Bytes> {
        self.ipxe_programs.get(name).cloned()
    }
}

/// Reads the files as a start does, but writes no template. Returns the platforms that they boot.
pub fn check_boot_image(directory: &Path) -> Result<Vec<String>> {
    let mut platforms = Vec::new();
    for (architecture, directory) in architectures(directory) {
        cmdline(&directory)?;
        read(&directory, KERNEL_NAME)?;
        read(&directory, INITRD_NAME)?;
        let loaders = loaders(architecture, &directory)?;
        platforms.extend(loaders.iter().map(|(platform, _)| platform.to_string()));
    }
    Ok(platforms)
}

/// Where the files of each are. Those of x86 may be missing only if there is an image for Arm.
fn architectures(directory: &Path) -> impl Iterator<Item = (Architecture, PathBuf)> {
    let arm = directory.join(Architecture::Aarch64.name());
    let has_x86 = !arm.exists() || directory.join(KERNEL_NAME).exists();
    let x86 = has_x86.then(|| (Architecture::X86_64, directory.to_owned()));
    x86.into_iter().chain(arm.exists().then_some((Architecture::Aarch64, arm)))
}

fn loaders(architecture: Architecture, directory: &Path) -> Result<Vec<(Platform, Loader)>> {
    let program = read(directory, "bootloader.efi")?;
    let uefi = Loader::SystemdBoot { architecture, program };
    let mut loaders = vec![(Platform::Uefi(architecture), uefi)];
    if architecture == Architecture::X86_64 && directory.join("isolinux.bin").exists() {
        let (program, core_module) =
            (read(directory, "isolinux.bin")?, read(directory, "ldlinux.c32")?);
        loaders.push((Platform::Bios, Loader::Isolinux { program, core_module }));
    }
    Ok(loaders)
}

fn cmdline(directory: &Path) -> Result<String> {
    let text = fs::read_to_string(directory.join("cmdline")).context("cannot read cmdline")?;
    let line = text.trim();
    ensure!(!line.contains(['\n', '\r']), "cmdline has more than one line");
    ipxe::check_inert(line).map_err(|cause| anyhow!("cmdline {cause}"))?;
    Ok(line.into())
}

fn read(directory: &Path, name: &str) -> Result<Vec<u8>> {
    let bytes = fs::read(directory.join(name)).with_context(|| format!("cannot read {name}"))?;
    ensure!(!bytes.is_empty(), "{name} is empty");
    Ok(bytes)
}
