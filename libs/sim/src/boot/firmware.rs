//! The built-in guest: picks what to boot, and runs the real agent if that is what it finds.

use std::sync::Arc;

use futures::future::BoxFuture;
use rackwright_agent::MachineNames;

use super::machine::SimulatedMachine;
use super::system::{Agent, System};
use super::{Boot, BootSource, Guest, ipxe, iso};
use crate::{Fault, Running};

const ISO_TYPE: &str = "application/vnd.efi-iso";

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
    // Boxed, like the agent, so that a server that runs none of them does not carry their state.
    let attempt = match boot.source {
        BootSource::Disk => None,
        BootSource::VirtualCd => Some(("the virtual CD", Box::pin(from_cd(boot)).await)),
        BootSource::Network => Some(("the network", Box::pin(from_network(boot)).await)),
        BootSource::Http => Some(("the HTTP boot URI", Box::pin(from_uri(boot)).await)),
    };
    match attempt {
        Some((source, Ok(System::Agent(_)))) if boot.secure_boot => {
            note(boot, format!("{source} did not boot: secure boot refuses the unsigned agent"));
        }
        Some((_, Ok(System::Agent(agent)))) => return Box::pin(run_agent(boot, *agent)).await,
        Some((_, Ok(System::Other { lacks }))) => {
            note(boot, format!("the medium is not the agent's: {lacks}"));
            return run_forever(boot, Running::LiveIso).await;
        }
        Some((source, Err(cause))) => note(boot, format!("{source} did not boot: {cause}")),
        None => {}
    }
    if boot.server.disks().any(|disk| disk.is_bootable().unwrap_or(false)) {
        run_forever(boot, Running::OperatingSystem).await;
    }
}

async fn from_cd(boot: &Boot) -> Result<System, String> {
    let url = boot.media_url.as_deref().ok_or("the drive is empty")?;
    if boot.server.has(Fault::NeverFetchesIso) {
        return Err("the BMC does not fetch it".into());
    }
    iso::load(boot, url).await
}

/// Each port is a boot device of its own.
async fn from_network(boot: &Boot) -> Result<System, String> {
    let url = boot.network_boot_url.as_deref().ok_or("no DHCP server answers")?;
    if boot.secure_boot {
        return Err("secure boot refuses the unsigned iPXE".into());
    }
    let mut first_failure = None;
    for mac in boot.server.macs() {
        match ipxe::load(boot, &mac, url).await {
            Ok(system) => return Ok(system),
            Err(cause) => first_failure = first_failure.or(Some(cause)),
        }
    }
    Err(first_failure.unwrap_or_else(|| "the server has no port".into()))
}

async fn from_uri(boot: &Boot) -> Result<System, String> {
    if !boot.uefi {
        return Err("it needs UEFI".into());
    }
    // Without a URI from the BMC, DHCP names iPXE.
    let Some(url) = boot.http_boot_uri.as_deref().filter(|url| !url.is_empty()) else {
        return from_network(boot).await;
    };
    let file = boot.server.site().media_client.describe(url).await?;
    let has_iso_name = url.split('?').next().is_some_and(|path| path.ends_with(".iso"));
    if file.content_type != ISO_TYPE && !has_iso_name {
        return Err("neither its name nor its content type is that of an ISO".into());
    }
    iso::load(boot, url).await
}

async fn run_agent(boot: &Boot, Agent { config, kernel_arguments }: Agent) {
    if boot.server.has(Fault::AgentNeverStarts) {
        return note(boot, "the kernel hung".into());
    }
    boot.report(Running::Agent);
    let names = || MachineNames { macs: boot.server.macs(), uuid: boot.server.uuid() };
    match rackwright_agent::complete_config(config, &kernel_arguments, names).await {
        Ok(config) => rackwright_agent::run(config, Arc::new(SimulatedMachine(boot.clone()))).await,
        Err(error) => note(boot, format!("the agent cannot go on: {error:#}")),
    }
}

async fn run_forever(boot: &Boot, running: Running) {
    boot.report(running);
    std::future::pending().await
}

fn note(boot: &Boot, note: String) {
    boot.while_powered(|state| state.boot_note = Some(note));
}
