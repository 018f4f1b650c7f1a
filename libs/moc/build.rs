//! Compiles the protobuf files without `protoc`.

use std::error::Error;

const FILES: [&str; 10] = [
    "moc/cloudagent/compute/virtual_machine.proto",
    "moc/cloudagent/group/group.proto",
    "moc/cloudagent/network/load_balancer.proto",
    "moc/cloudagent/network/network_interface.proto",
    "moc/cloudagent/network/virtual_network.proto",
    "moc/cloudagent/security/identity.proto",
    "moc/cloudagent/security/key_vault.proto",
    "moc/cloudagent/security/secret.proto",
    "moc/cloudagent/storage/virtual_hard_disk.proto",
    "moc/common/admin/version.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    tonic_prost_build::configure()
        .skip_debug([".moc.cloudagent.compute.Guest", ".moc.cloudagent.security.Secret"])
        .include_file("packages.rs")
        .compile_fds(protox::compile(FILES, ["proto"])?)?;
    Ok(())
}
