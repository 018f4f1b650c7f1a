//! `/init` of the boot image.

use std::process::ExitCode;

const HELP: &str = "\
Inspects, writes and cleans a host's disks for Rackwright.

It runs only as /init of the boot image, which scripts/build-boot-image builds.

Usage: rackwright-agent --help | --version";

fn main() -> ExitCode {
    // The kernel passes on arguments that it does not know, so as init there are no options.
    let Err(refusal) = rackwright_agent::init::boot();
    match std::env::args_os().nth(1).as_ref().and_then(|argument| argument.to_str()) {
        Some("-h" | "--help") => println!("{HELP}"),
        Some("-V" | "--version") => println!("rackwright-agent {}", env!("CARGO_PKG_VERSION")),
        _ => {
            eprintln!("rackwright-agent: {refusal}; see --help");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
