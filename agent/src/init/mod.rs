//! The agent as process 1 of a real machine, with no other userland.

mod console;
mod drive;
mod hardware;
mod ioctl;
mod kernel_log;
mod machine;
mod mdadm;
mod modules;
mod network;
pub(crate) mod sysfs;

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::{panic, process, thread};

use anyhow::{Context, Result, ensure};
use prost::Message;
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::BootConfig;
use rustix::mount::{MountFlags, mount};
use tracing::{error, info};

use crate::MachineNames;

/// Takes over the machine. Returns only to refuse, having done nothing, if this process is not
/// the init of a boot image.
pub fn boot() -> Result<Infallible> {
    // A container's first process is number 1 too, but finds /proc mounted.
    let is_init = process::id() == 1 && !Path::new("/proc/self").exists();
    ensure!(is_init, "this program runs only as /init of the boot image");

    panic::set_hook(Box::new(|panic| error!("{panic}")));
    let mounted = mount_kernel_file_systems();
    console::start_logging();
    match panic::catch_unwind(panic::AssertUnwindSafe(|| mounted.and_then(|()| work()))) {
        Ok(Ok(())) => info!("idle until the host is restarted"),
        Ok(Err(error)) => error!("cannot go on: {error:#}"),
        Err(_) => error!("cannot go on after a crash"),
    }
    // If init ends, the kernel panics and scrolls the cause off the console.
    loop {
        thread::park();
    }
}

fn mount_kernel_file_systems() -> Result<()> {
    for (kind, path) in [("devtmpfs", "/dev"), ("proc", "/proc"), ("sysfs", "/sys")] {
        mount(kind, path, kind, MountFlags::NOSUID | MountFlags::NOEXEC, None)
            .with_context(|| format!("cannot mount {path}"))?;
    }
    Ok(())
}

fn work() -> Result<()> {
    info!("version {}", env!("CARGO_PKG_VERSION"));
    let config = read_boot_config().with_context(|| format!("cannot read /{BOOT_CONFIG_PATH}"))?;
    modules::load_drivers().context("cannot load drivers")?;
    seed_random_numbers().context("cannot read /dev/random")?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let netlink = network::Netlink::connect().context("cannot open netlink")?;
        let _network = network::start(&netlink, &config.network_data).await;
        let arguments = sysfs::text("/proc/cmdline");
        let config = crate::complete_config(config, &arguments, machine_names).await?;
        crate::run(config, Arc::new(machine::ThisMachine { netlink })).await;
        Ok(())
    })
}

/// A read makes the kernel gather entropy. The libraries behind TLS and DHCP only poll for it,
/// which never ends on an idle machine without a hardware generator.
fn seed_random_numbers() -> io::Result<()> {
    File::open("/dev/random")?.read_exact(&mut [0])
}

/// A third party's ISO has none.
fn read_boot_config() -> Result<BootConfig> {
    match fs::read(Path::new("/").join(BOOT_CONFIG_PATH)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BootConfig::default()),
        bytes => Ok(BootConfig::decode(&*bytes?)?),
    }
}

fn machine_names() -> MachineNames {
    let ports = hardware::ports(Path::new("/")).unwrap_or_default();
    MachineNames {
        macs: ports.into_iter().map(|port| port.mac).collect(),
        uuid: sysfs::text("/sys/class/dmi/id/product_uuid"),
    }
}
