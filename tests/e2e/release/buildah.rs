//! Buildah with a store of its own, needing no daemon and no registry.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{finish, on_path};
use crate::support::{Run, tool};

/// What the Dockerfile and the test run in the image, besides what they put there.
const BASE_PROGRAMS: [&str; 5] = ["id", "qemu-img", "sh", "sha256sum", "stat"];

pub struct Buildah {
    home: PathBuf,
}

impl Buildah {
    pub fn within(directory: &Path) -> Self {
        let home = directory.join("buildah");
        fs::create_dir(&home).unwrap();
        let place = home.display();
        let storage = format!(
            "[storage]\ndriver = 'vfs'\nrunroot = '{place}/run'\ngraphroot = '{place}/store'\n\
             rootless_storage_path = '{place}/store'\n"
        );
        fs::write(home.join("storage.conf"), storage).unwrap();
        Self { home }
    }

    /// For a program that runs buildah.
    pub fn configure(&self, run: Run) -> Run {
        run.env("CONTAINERS_STORAGE_CONF", self.home.join("storage.conf"))
            .env("BUILDAH_ISOLATION", "chroot")
    }

    /// Makes an image of a few programs and their libraries, and returns its name.
    pub async fn base_from_this_machine(&self) -> String {
        let (root, name) = (self.home.join("base"), "localhost/base");
        let copy = |from: &Path, to: PathBuf| {
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::copy(from, to).unwrap();
        };
        for program in BASE_PROGRAMS {
            copy(&on_path(program), root.join("bin").join(program));
        }
        let linked = BASE_PROGRAMS.map(on_path);
        let ldd = tool("ldd", linked).arg(env!("CARGO_BIN_EXE_rackwright")).succeeds().await;
        let libraries = ldd.split_whitespace().filter(|it| !it.ends_with(':'));
        for library in libraries.filter_map(|it| it.strip_prefix('/')) {
            copy(&Path::new("/").join(library), root.join(library));
        }
        tool("mkdir", ["-m", "1777"]).arg(root.join("tmp")).succeeds().await;
        tool("chmod", ["-R", "a+rX"]).arg(&root).succeeds().await;

        let container = self.command(["from", "scratch"]).succeeds().await;
        self.command(["copy", container.trim()]).arg(&root).arg("/").succeeds().await;
        self.command(["commit", "--rm", container.trim(), name]).succeeds().await;
        name.into()
    }

    /// Empties the store first, so that all that the container has comes from the archive.
    pub async fn container_from(&self, archive: &Path) -> Container<'_> {
        self.command(["rmi", "--all"]).succeeds().await;
        let (source, name) = (format!("oci-archive:{}", archive.display()), "rackwright");
        finish(self.command(["from", "--name", name, &source])).await;
        Container { buildah: self, name }
    }

    fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.configure(tool("buildah", arguments))
    }
}

pub struct Container<'a> {
    buildah: &'a Buildah,
    name: &'static str,
}

impl Container<'_> {
    pub async fn image(&self) -> Value {
        self.buildah.command(["inspect", self.name]).json().await
    }

    /// As the image's user, in the image's environment.
    pub fn run(&self, command: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.buildah.command(["run", self.name, "--"]).args(command)
    }

    /// Without root, only buildah can delete what the image's user wrote.
    pub async fn remove(self) {
        self.buildah.command(["rm", self.name]).succeeds().await;
    }
}
