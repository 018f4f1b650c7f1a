//! The built-in guest: picks what to boot, and runs the real agent if that is what it finds.

use std::sync::Arc;

use futures::future::BoxFuture;
use rackwright_proto::agent::v1::BootConfig;

use super::iso::{self, Medium};
use super::machine::SimulatedMachine;
use super::{Boot, BootSource, Guest};
use crate::{Fault, Running};

pub(crate) struct Firmware;

impl Guest for Firmware {
    fn run(&self, boot: Boot) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            boot.power_off.run_until_cancelled(start(&boot)).await;
        })
    }
}

/// Returns when the processors halt.
async fn start(boot: &Boot) {
    if boot.source == BootSource::VirtualCd {
        match read_cd(boot).await {
            Ok(Medium::Agent(config)) => return run_agent(boot, *config).await,
            Ok(Medium::Other { lacks }) => {
                note(boot, format!("the medium is not the agent's: {lacks}"));
                return run_forever(boot, Running::LiveIso).await;
            }
            Err(cause) => note(boot, format!("the virtual CD did not boot: {cause}")),
        }
    }
    if boot.server.disks().any(|disk| disk.is_bootable().unwrap_or(false)) {
        run_forever(boot, Running::OperatingSystem).await;
    }
}

async fn read_cd(boot: &Boot) -> Result<Medium, String> {
    let url = boot.media_url.as_deref().ok_or("the drive is empty")?;
    if boot.server.has(Fault::NeverFetchesIso) {
        return Err("the BMC does not fetch it".into());
    }
    // Boxed, like the agent, so that a server that runs neither does not carry their state.
    match Box::pin(iso::examine(&boot.server.site().media_client, url)).await {
        Ok(Medium::Agent(_)) if !boot.uefi => Err("it needs UEFI".into()),
        result => result.map_err(|error| error.to_string()),
    }
}

async fn run_agent(boot: &Boot, config: BootConfig) {
    if boot.server.has(Fault::AgentNeverStarts) {
        return note(boot, "the kernel hung".into());
    }
    boot.report(Running::Agent);
    Box::pin(rackwright_agent::run(config, Arc::new(SimulatedMachine(boot.clone())))).await;
}

async fn run_forever(boot: &Boot, running: Running) {
    boot.report(running);
    std::future::pending().await
}

fn note(boot: &Boot, note: String) {
    boot.while_powered(|state| state.boot_note = Some(note));
}
