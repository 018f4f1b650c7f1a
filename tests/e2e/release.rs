//! `scripts/release`: the archive, and the container image as buildah builds it.

mod buildah;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::Command;
use tokio::time::timeout;

use self::buildah::Buildah;
use crate::qemu::boot_image;
use crate::support::{Run, tool};

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const REGISTRY: &str = "registry.example:5000/mirror";
/// Compressing a debug binary is slow on a loaded machine.
const PATIENCE: Duration = Duration::from_mins(15);

#[tokio::test]
async fn the_image_runs_as_non_root_and_the_archive_runs_the_demo_without_the_checkout() {
    let directory = TempDir::new().unwrap();
    let [binary, out] = ["rackwright", "out"].map(|name| directory.path().join(name));
    // Its symbols are half of what there is to compress.
    tool("strip", [env!("CARGO_BIN_EXE_rackwright"), "-o"]).arg(&binary).succeeds().await;
    let buildah = Buildah::within(directory.path());
    let base = buildah.base_from_this_machine().await;

    let build = release(&binary, &out).args(["--registry", REGISTRY, "--engine", "buildah"]);
    let build = build.args(["--base", &base, "--packages", "", "--helm"]).arg(on_path("helm"));
    finish(buildah.configure(build)).await;
    let checked = shell("cd \"$1\" && sha256sum --check SHA256SUMS").arg(&out).succeeds().await;
    assert_eq!(checked.lines().count(), 3, "{checked}");

    let saved = out.join(format!("rackwright-{VERSION}-image.oci.tar"));
    let container = buildah.container_from(&saved).await;
    let image = container.image().await;
    let name = format!("{REGISTRY}/rackwright:{VERSION}");
    assert_eq!(image["FromImage"], name);
    let entrypoint = image["OCIv1"]["config"]["Entrypoint"][0].as_str().unwrap();
    let version = container.run([entrypoint, "--version"]).succeeds().await;
    assert_eq!(version.trim(), format!("rackwright {VERSION}"));
    let inside = |line: &str| container.run(["sh", "-ec", line]).succeeds();
    let seen = inside(
        "id -u; id -g; test ! -w /usr/local/bin/rackwright
         rackwright pki init /tmp/pki; stat -c 'key of %u' /tmp/pki/admin/tls.key
         rackwright-agent --version; helm version --short; qemu-img --version
         sha256sum <$RACKWRIGHT_BOOT_IMAGE/initrd.img; test -r $RACKWRIGHT_BOOT_IMAGE/ipxe/x86_64.efi",
    )
    .await;
    assert!(seen.starts_with("65532\n65532\n"), "{seen}");
    let initrd = shell("sha256sum <\"$1\"/initrd.img").arg(boot_image()).succeeds().await;
    for expected in ["key of 65532", "rackwright-agent ", "\nv4.", "qemu-img version", &initrd] {
        assert!(seen.contains(expected), "no {expected:?} in {seen}");
    }
    container.remove().await;

    let demo = finish(script("check-install").arg("archive").arg(archive(&out))).await;
    assert!(demo.contains("2 hosts changed"), "{demo}");
}

#[tokio::test]
async fn an_archive_is_reproducible_and_its_manifests_name_the_registry() {
    let directory = TempDir::new().unwrap();
    let [first, second, tree] = ["first", "second", "tree"].map(|name| directory.path().join(name));
    let binary = stand_in(directory.path(), VERSION);
    let pack = |out: &Path| {
        let run = release(&binary, out).args(["--engine", "none", "--registry", REGISTRY]);
        run.env("SOURCE_DATE_EPOCH", "1000000000")
    };
    let sums = pack(&first).succeeds().await;
    assert_eq!(sums.lines().count(), 2, "{sums}");
    assert_eq!(pack(&second).env("TZ", "Asia/Tokyo").succeeds().await, sums);

    fs::create_dir(&tree).unwrap();
    let unpack = tool("tar", ["--strip-components=1", "-xf"]).arg(archive(&first));
    unpack.arg("-C").arg(&tree).succeeds().await;
    for file in ["LICENSE", "bin/rackwright-agent", "deploy/third-party-images.txt", "docs/cli.md"]
    {
        assert!(fs::metadata(tree.join(file)).unwrap().len() > 0, "{file}");
    }
    let manifests = tool("kustomize", ["build"]).arg(tree.join("deploy")).succeeds().await;
    let images = manifests.lines().filter_map(|line| line.trim().strip_prefix("image: "));
    let images: Vec<_> = images.collect();
    let name = format!("{REGISTRY}/rackwright:{VERSION}");
    assert!(images.len() >= 10 && images.iter().all(|it| *it == name), "{images:?}");
}

#[tokio::test]
async fn bad_input_is_named_and_leaves_nothing() {
    let directory = TempDir::new().unwrap();
    let (out, older) = (directory.path().join("out"), stand_in(directory.path(), "0.0.1"));
    let release = |out: &Path| release(&older, out).args(["--engine", "none"]);
    for (run, cause) in [
        (release(&out), "is rackwright 0.0.1"),
        (release(&out).args(["--registry", "https://me:secret@a.example"]), "no scheme"),
        (release(&out).arg("--boot-image").arg(directory.path()), "it has no vmlinuz"),
        (release(&out).arg("--helm").arg(directory.path()), "is not a program"),
        (release(&out).args(["--engine", "steam"]), "not steam"),
        (release(directory.path()), "is not an empty directory"),
    ] {
        let error = run.fails().await;
        assert!(error.contains(cause) && error.lines().count() == 1, "{error}");
        assert!(!error.contains("secret") && !out.exists(), "{error}");
    }
}

fn script(name: &str) -> Run {
    tool(&format!("{PROJECT}/scripts/{name}"), [""; 0])
}

fn shell(line: &str) -> Run {
    tool("sh", ["-ec", line, "sh"])
}

fn release(binary: &Path, out: &Path) -> Run {
    let run = script("release").arg("--snapshot").arg("--binary").arg(binary);
    run.arg("--boot-image").arg(boot_image()).arg(out)
}

fn archive(out: &Path) -> PathBuf {
    out.join(format!("rackwright-{VERSION}-linux-x86_64.tar.gz"))
}

fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).map(|it| it.join(program)).find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{program} is missing; scripts/test installs it"))
}

/// A program that packs in no time.
fn stand_in(directory: &Path, version: &str) -> PathBuf {
    let file = directory.join("stand-in");
    fs::write(&file, format!("#!/bin/sh\necho rackwright {version}\n")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file
}

/// Like [`Run::succeeds`], for what may outlast its deadline.
async fn finish(run: Run) -> String {
    let mut command = Command::from(run.command());
    let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(PATIENCE, running).await.expect("it ends in time").unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout.into_owned()
}
