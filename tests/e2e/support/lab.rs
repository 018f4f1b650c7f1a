//! A simulated rack in the test's own process, with all that it takes to provision it.

use std::path::Path;

use rackwright_sim::{FileServer, OsImage, Rack, RackOptions, write_boot_image};
use tempfile::TempDir;

pub struct Lab {
    pub rack: Rack,
    /// Serves `image` as [`Lab::IMAGE_FILE`].
    pub files: FileServer,
    pub image: OsImage,
    boot_image: TempDir,
}

impl Lab {
    pub const IMAGE_FILE: &str = "os.raw";

    pub async fn start(hosts: usize) -> Self {
        Self::with(RackOptions { hosts, ..RackOptions::default() }).await
    }

    pub async fn with(options: RackOptions) -> Self {
        let (files, boot_image) = (FileServer::start().await.unwrap(), TempDir::new().unwrap());
        let image = OsImage::generate(Self::IMAGE_FILE).unwrap();
        files.put(Self::IMAGE_FILE, image.bytes.clone());
        write_boot_image(&boot_image).unwrap();
        Self { rack: Rack::start(options).await.unwrap(), files, image, boot_image }
    }

    /// The stand-in boot image.
    pub fn boot_image(&self) -> &Path {
        self.boot_image.path()
    }

    pub fn image_url(&self) -> String {
        self.files.url(Self::IMAGE_FILE)
    }

    /// `spec.image` as YAML, to follow the manifests of one server.
    pub fn image_yaml(&self) -> String {
        format!("  image:\n    url: {}\n    checksum: {}\n", self.image_url(), self.image.sha256)
    }

    /// The Secret and the BareMetalHost of every server, each asking for the image.
    pub fn manifests_with_image(&self) -> String {
        self.rack.hosts().iter().map(|host| host.manifests() + &self.image_yaml()).collect()
    }
}
