//! Loads the drivers that the machine's devices ask for.

mod index;

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::Result;
use rustix::system::{finit_module, uname};
use tracing::{info, warn};

use self::index::{Index, module_name};
use super::sysfs;

const POLL: Duration = Duration::from_millis(200);
/// Longer than the pauses of the USB stack between a port, its device and that device's disk.
const QUIET: Duration = Duration::from_secs(3);
/// A flapping device must not keep the agent from ever starting.
const LONGEST_SETTLING: Duration = Duration::from_secs(120);

/// Returns once devices have stopped appearing. Later ones still get their drivers.
pub fn load_drivers() -> Result<()> {
    let mut loader = Loader::open()?;
    // No device asks for these.
    for name in ["bonding", "8021q", "md_mod", "raid0", "raid1", "raid10"] {
        loader.load(name);
    }

    let (began, mut last_activity) = (Instant::now(), Instant::now());
    while last_activity.elapsed() < QUIET && began.elapsed() < LONGEST_SETTLING {
        if loader.serve_new_devices() || nvme_is_starting() {
            last_activity = Instant::now();
        }
        thread::sleep(POLL);
    }
    info!("loaded {}", loader.loaded.join(" "));
    if last_activity.elapsed() < QUIET {
        warn!("devices have not settled in {} s; going on", LONGEST_SETTLING.as_secs());
    }
    thread::Builder::new().name("drivers".into()).spawn(move || {
        loop {
            thread::sleep(POLL);
            loader.serve_new_devices();
        }
    })?;
    Ok(())
}

fn nvme_is_starting() -> bool {
    sysfs::names("/sys/class/nvme").unwrap_or_default().iter().any(|controller| {
        let state = sysfs::text(format!("/sys/class/nvme/{controller}/state"));
        matches!(state.as_str(), "new" | "connecting" | "resetting")
    })
}

struct Loader {
    directory: PathBuf,
    index: Index,
    last_event: String,
    seen_aliases: HashSet<String>,
    loaded: Vec<String>,
}

impl Loader {
    fn open() -> io::Result<Self> {
        let directory = Path::new("/lib/modules").join(&*uname().release().to_string_lossy());
        let read = |name| fs::read_to_string(directory.join(name));
        Ok(Self {
            index: Index::parse(
                &read("modules.dep")?,
                &read("modules.alias")?,
                &read("modules.softdep")?,
            ),
            directory,
            last_event: String::new(),
            seen_aliases: HashSet::new(),
            loaded: Vec::new(),
        })
    }

    /// Tells whether any device has come, gone or changed since the last call.
    fn serve_new_devices(&mut self) -> bool {
        let event = sysfs::text("/sys/kernel/uevent_seqnum");
        if event == self.last_event {
            return false;
        }
        self.last_event = event;
        for alias in device_aliases() {
            if self.seen_aliases.insert(alias.clone()) {
                self.load(&alias);
            }
        }
        true
    }

    fn load(&mut self, wanted: &str) {
        for file in self.index.plan(wanted) {
            let name = module_name(&file);
            let options = match name.as_str() {
                // Loading a controller's driver then waits for its disks, however slow.
                "scsi_mod" => c"scan=sync",
                "bonding" => c"max_bonds=0",
                _ => c"",
            };
            let file = File::open(self.directory.join(file));
            match file.and_then(|file| Ok(finit_module(file, options, 0)?)) {
                Ok(()) => self.loaded.push(name),
                // Such as a checksum routine for another processor.
                Err(error)
                    if error.raw_os_error() == Some(rustix::io::Errno::NODEV.raw_os_error()) => {}
                Err(error) => warn!("cannot load {name}: {error}"),
            }
        }
    }
}

/// By bus and address, so that drivers load, and name their devices, in the same order each boot.
fn device_aliases() -> Vec<String> {
    let mut buses = sysfs::names("/sys/bus").unwrap_or_default();
    // USB goes last, or a BMC's virtual floppy could take the name sda.
    buses.sort_by_key(|bus| bus == "usb");
    let mut aliases = Vec::new();
    for bus in buses {
        let devices = Path::new("/sys/bus").join(bus).join("devices");
        let names = sysfs::names(&devices).unwrap_or_default();
        aliases.extend(names.iter().map(|name| sysfs::text(devices.join(name).join("modalias"))));
    }
    aliases
}
