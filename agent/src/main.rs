//! `/init` of the boot image, and the agent on a running node.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rackwright_agent::node;

/// Rackwright's agent on hosts.
///
/// As /init of the boot image, which scripts/build-boot-image builds, it inspects, writes and
/// cleans a host's disks. It does that nowhere else.
#[derive(Parser)]
#[command(name = "rackwright-agent", version)]
enum Command {
    /// Configure this node's NICs as the network service orders
    Node(node::Options),
    /// Apply the layout that was left for this boot; the units of systemd mode run this
    ApplySaved {
        /// How far the boot has come
        #[arg(long)]
        phase: node::Phase,
        #[command(flatten)]
        host: node::HostOptions,
    },
    /// Become a program in another root
    #[command(hide = true)]
    Enter { root: PathBuf, program: String, arguments: Vec<String> },
}

fn main() -> ExitCode {
    // The kernel passes on arguments that it does not know, so as init there are no options.
    let Err(_not_init) = rackwright_agent::init::boot();
    let outcome = match Command::parse() {
        Command::Node(options) => node::run(options),
        Command::ApplySaved { phase, host } => node::apply_saved(&host, phase),
        Command::Enter { root, program, arguments } => {
            match node::enter(&root, &program, &arguments) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return node::NOT_INSTALLED.into();
                }
                Err(error) => Err(error.into()),
            }
        }
    };
    if let Err(error) = outcome {
        eprintln!("rackwright-agent: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
