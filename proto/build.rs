//! Compiles the protobuf files without `protoc`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Messages that hold secrets, and get a `Debug` of their own in `redact.rs`.
const SECRET_BEARING: [&str; 27] = [
    ".rackwright.agent.v1.BootConfig",
    ".rackwright.agent.v1.CheckInRequest",
    ".rackwright.agent.v1.Download",
    ".rackwright.chart.v1.Dependency",
    ".rackwright.chart.v1.MissingDependency",
    ".rackwright.chart.v1.ModuleSpec",
    ".rackwright.chart.v1.ReleaseSpec",
    ".rackwright.chart.v1.Repository",
    ".rackwright.firmware.v1.AssignmentSpec",
    ".rackwright.firmware.v1.BiosIntentSpec",
    ".rackwright.firmware.v1.Update",
    ".rackwright.hardware.v1.BiosReading",
    ".rackwright.image.v1.BootMediumSpec",
    ".rackwright.image.v1.BootMediumStatus",
    ".rackwright.image.v1.ConfigDriveSpec",
    ".rackwright.image.v1.OsImageSpec",
    ".rackwright.image.v1.Ramdisk",
    ".rackwright.inventory.v1.Secret",
    ".rackwright.machine.v1.ClusterSpec",
    ".rackwright.machine.v1.LoginSpec",
    ".rackwright.machine.v1.VirtualMachineSpec",
    ".rackwright.maintenance.v1.ClusterSpec",
    ".rackwright.network.v1.IssueNodeTokenResponse",
    ".rackwright.network.v1.ReportNodeRequest",
    ".rackwright.network.v1.WatchOrdersRequest",
    ".rackwright.rollout.v1.ModelFirmware",
    ".rackwright.rollout.v1.RolloutSpec",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rackwright");
    let mut files = Vec::new();
    collect_files(Path::new("rackwright"), &mut files)?;
    files.sort();

    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_imports(true).include_source_info(true).open_files(files)?;
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;

    tonic_prost_build::configure()
        .btree_map(".")
        .skip_debug(SECRET_BEARING)
        .include_file("packages.rs")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}

fn collect_files(directory: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            collect_files(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "proto") {
            files.push(path);
        }
    }
    Ok(())
}
