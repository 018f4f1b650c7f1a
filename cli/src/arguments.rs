//! The command line.

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::commands::{
    apply, bmc, check, claim, crds, decide, delete, describe, diff, doctor, get, history, import,
    logs, plan, power, preflight, probe, retry, rollout, store, token, wait,
};
use crate::launch::{dashboard, demo, gateway, pki, serve, sim, up};
use crate::output;

/// Takes servers from a BMC address to a running operating system
#[derive(Parser)]
#[command(name = "rackwright", version, max_term_width = 100)]
#[command(after_help = "A command's options may also come before its name, as in \
    `rackwright --server ADDR get hosts`. Each has a RACKWRIGHT_* variable.")]
#[allow(clippy::large_enum_variant)]
pub enum Command {
    /// Provision a simulated rack, to see how it all works
    Demo(demo::Demo),
    /// Run every service in one process
    Up(up::Up),
    /// Run one service
    #[command(subcommand)]
    Serve(serve::Serve),
    /// Carry a cluster's custom resources to the services, and their status back
    Gateway(gateway::Gateway),
    /// Serve the dashboard, for services that run elsewhere
    Dashboard(dashboard::Standalone),
    /// Make certificates for parts that run as separate processes
    #[command(subcommand)]
    Pki(pki::Pki),
    /// Back up, restore or move the stores, or change their key
    #[command(subcommand)]
    Store(store::Store),
    /// Run simulated servers behind Redfish
    Sim(sim::Sim),
    /// Print the custom resource definitions
    Crds(crds::Crds),
    /// Validate manifests, without a server
    Check(check::Check),
    /// Turn a rack's spreadsheet into manifests
    Import(import::Import),
    /// Show what applying manifests would do to each host, changing nothing
    Plan(plan::Plan),
    /// Create or change what manifests describe
    Apply(apply::Apply),
    /// Deprovision and remove hosts, or remove other objects
    Delete(delete::Delete),
    /// List or watch objects
    Get(get::Get),
    /// Show all that is known of objects
    Describe(describe::Describe),
    /// Compare the BIOS settings of two hosts
    Diff(diff::Diff),
    /// Wait until objects reach a state
    Wait(wait::Wait),
    /// Follow, pause, resume or abort a rollout
    #[command(subcommand)]
    Rollout(rollout::Rollout),
    /// Power a host on or off, or reboot it
    Power(power::Power),
    /// End a host's back-off, and let it repeat a write or erase that was interrupted
    Retry(retry::Retry),
    /// Change the passwords of BMCs, or restart one
    Bmc(bmc::Bmc),
    /// Show a host's BMC event log, and its agent's log
    Logs(logs::Logs),
    /// Wait for a node's turn, have it drained, and then run a command or reboot it
    Claim(claim::Claim),
    /// Give a claim, or a node's queued claims, the approval that a policy asks for
    Approve(decide::Order),
    /// Refuse a claim, or a node's queued claims
    Deny(decide::Justified),
    /// Let a claim pass the queue and closed hours for a while, but never a budget
    Expedite(decide::Expedite),
    /// Fail a window, which keeps its slot while its node is down
    Abort(decide::Justified),
    /// Fail a window and free its slot at once, even if its node is down
    Release(decide::Justified),
    /// Show who was granted which maintenance, when and why
    History(history::History),
    /// Print a new token for the agent of a node that is in no cluster
    Token(token::Token),
    /// Check whether each SpecialResource has drivers for another kernel, changing nothing
    Preflight(preflight::Preflight),
    /// Show what a BMC supports, changing nothing
    Probe(probe::Probe),
    /// Check certificates, stores, services, CRDs, programs and BMCs, and say how to mend them
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    Completions { shell: Shell },
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        let outcome = match self {
            Self::Demo(command) => command.run().await,
            Self::Up(command) => command.run().await,
            Self::Serve(command) => command.run().await,
            Self::Gateway(command) => command.run().await,
            Self::Dashboard(command) => command.run().await,
            Self::Pki(command) => command.run().await,
            Self::Store(command) => command.run().await,
            Self::Sim(command) => command.run().await,
            Self::Crds(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Plan(command) => return command.run().await,
            Self::Apply(command) => command.run().await,
            Self::Delete(command) => command.run().await,
            Self::Get(command) => command.run().await,
            Self::Describe(command) => command.run().await,
            Self::Diff(command) => return Ok(command.run().await),
            Self::Wait(command) => command.run().await,
            Self::Rollout(command) => command.run().await,
            Self::Power(command) => command.run().await,
            Self::Retry(command) => command.run().await,
            Self::Bmc(command) => command.run().await,
            Self::Logs(command) => command.run().await,
            Self::Claim(command) => command.run().await,
            Self::Approve(command) => command.approve().await,
            Self::Deny(command) => command.deny().await,
            Self::Expedite(command) => command.run().await,
            Self::Abort(command) => command.abort().await,
            Self::Release(command) => command.release().await,
            Self::History(command) => command.run().await,
            Self::Token(command) => command.run().await,
            Self::Preflight(command) => command.run().await,
            Self::Probe(command) => command.run().await,
            Self::Doctor(command) => return command.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "rackwright", &mut script);
                output::print_script(&script)
            }
        };
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

pub fn parse() -> Command {
    let words = command_first(env::args_os().collect());
    Command::try_parse_from(&words).unwrap_or_else(|error| {
        // Clap's code for a mistake is 2, by which a plan tells that there are changes.
        let is_plan = words.get(1).is_some_and(|command| command == "plan")
            || words.iter().any(|word| word == "--exit-code");
        if is_plan && error.use_stderr() {
            // There is nowhere left to report a failure of this.
            let _ = error.print();
            std::process::exit(1);
        }
        // Clap's own tip would be --all-namespaces.
        let is_all = matches!(error.get(ContextKind::InvalidArg), Some(ContextValue::String(it)) if it == "--all");
        let tip = match words.get(1).and_then(|command| command.to_str()) {
            Some("delete") if is_all => "delete has no --all, since deleting a host erases its disks; give names, or -l LABELS\n",
            Some("get" | "describe") if is_all => "there is no --all; give no name to see every object\n",
            _ => error.exit(),
        };
        clap::Error::raw(error.kind(), tip).exit()
    })
}

/// Moves the command's name ahead of the options that were typed before it. Global options would
/// do the same, but would show up, and be ignored, in commands that have no use for them.
fn command_first(mut words: Vec<OsString>) -> Vec<OsString> {
    let root = Command::command();
    let takes_value = |word: &str| {
        let options = root.get_subcommands().flat_map(clap::Command::get_arguments);
        options.filter(|option| option.get_action().takes_values()).any(|option| {
            option.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long))
                && !option.is_require_equals_set()
                || option.get_short().is_some_and(|short| word == format!("-{short}"))
        })
    };
    let mut at = 1;
    while let Some(option) =
        words.get(at).and_then(|word| word.to_str()).filter(|w| w.starts_with('-'))
    {
        at += if takes_value(option) { 2 } else { 1 };
    }
    if words.get(at).is_some_and(|name| root.find_subcommand(name).is_some()) {
        words[1..=at].rotate_right(1);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_has_a_variable_and_help() {
        fn walk(command: &clap::Command) -> usize {
            let options: Vec<_> = command.get_arguments().filter(|a| !a.is_positional()).collect();
            for option in &options {
                let name = format!("{} --{}", command.get_name(), option.get_long().unwrap());
                let variable = option.get_env().and_then(|variable| variable.to_str());
                assert!(variable.is_some_and(|v| v.starts_with("RACKWRIGHT_")), "{name}");
                assert!(option.get_help().is_some(), "{name}");
                let sharing = options.iter().filter(|other| other.get_env() == option.get_env());
                assert_eq!(sharing.count(), 1, "{name} shares its variable");
            }
            options.len() + command.get_subcommands().map(walk).sum::<usize>()
        }
        Command::command().debug_assert();
        assert!(walk(&Command::command()) > 100);
    }

    #[test]
    fn options_may_precede_the_command() {
        for (typed, meant) in [
            ("rw --server a:1 --insecure get bmh", "rw get --server a:1 --insecure bmh"),
            ("rw -n delete -A get bmh", "rw get -n delete -A bmh"),
            ("rw -nrack --server=a:1 get bmh", "rw get -nrack --server=a:1 bmh"),
            ("rw get bmh -n wait", "rw get bmh -n wait"),
            ("rw --server", "rw --server"),
            ("rw --version", "rw --version"),
        ] {
            let words = command_first(typed.split(' ').map(OsString::from).collect());
            assert_eq!(words.join(" ".as_ref()), meant);
        }
    }
}
