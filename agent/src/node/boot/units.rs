//! The units that apply the saved layout at boot, and the copy of the agent that they run.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use anyhow::{Context, Result};

use crate::node::host::Host;
use crate::node::programs::Call;

const PROGRAM: &str = "/var/lib/rackwright/bin/rackwright-agent";
const DIRECTORY: &str = "/etc/systemd/system";
const ENABLED: &str = "/etc/systemd/system/multi-user.target.wants";

/// Named as sriov-network-operator names its units, so that these take their place.
const UNITS: [Unit; 2] = [
    Unit {
        name: "sriov-config.service",
        phase: "pre",
        header: "Description=Make SR-IOV virtual functions before networking starts
DefaultDependencies=no
Wants=systemd-udev-settle.service
After=local-fs.target network-pre.target systemd-sysctl.service systemd-udev-settle.service
Before=network.target networking.service NetworkManager.service systemd-networkd.service
Before=ovs-vswitchd.service ovsdb-server.service",
    },
    Unit {
        name: "sriov-config-post-network.service",
        phase: "post",
        header: "Description=Configure SR-IOV virtual functions before the kubelet starts
Wants=network-online.target
After=sriov-config.service network-online.target ovs-vswitchd.service
Before=kubelet.service",
    },
];

struct Unit {
    name: &'static str,
    phase: &'static str,
    header: &'static str,
}

/// Puts the running agent's program on the host, and installs and enables the units that run
/// `rackwright-agent apply-saved --phase pre` (before networking) and `--phase post` (after it and
/// OVS, before the kubelet). Disrupts nothing, and may be repeated.
pub fn install_units(host: &Host) -> Result<()> {
    install(host, &fs::read("/proc/self/exe").context("cannot read the agent's own program")?)
}

pub(super) fn install(host: &Host, program: &[u8]) -> Result<()> {
    host.write(PROGRAM, program)?;
    fs::set_permissions(host.path(PROGRAM), Permissions::from_mode(0o755))
        .with_context(|| format!("cannot make {PROGRAM} executable"))?;
    // Better to learn of a missing library or a noexec mount now than after a reboot.
    host.run(&Call::on_host([PROGRAM, "--help"])).context("the agent does not run on the host")?;
    UNITS.iter().try_for_each(|unit| unit.install(host))
}

/// Undoes [`install_units`]. It runs no program, since the units matter only at the next boot.
pub fn remove_units(host: &Host) -> Result<()> {
    for unit in &UNITS {
        if host.read(&unit.file())?.is_some_and(|text| text.contains(PROGRAM)) {
            host.remove(&unit.link())?;
            host.remove(&unit.file())?;
        }
    }
    host.remove(PROGRAM).map(drop)
}

impl Unit {
    fn install(&self, host: &Host) -> Result<()> {
        let Self { name, phase, header } = self;
        let text = format!(
            "[Unit]
{header}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={PROGRAM} apply-saved --phase {phase}
TimeoutStartSec=15min
StandardOutput=journal+console

[Install]
WantedBy=multi-user.target
"
        );
        let (file, link) = (self.file(), host.path(&self.link()));
        host.write(&file, text)?;
        if fs::read_link(&link).is_ok_and(|target| target.as_os_str() == file.as_str()) {
            return Ok(());
        }
        host.remove(&self.link())?;
        fs::create_dir_all(host.path(ENABLED))
            .and_then(|()| symlink(file, link))
            .with_context(|| format!("cannot enable {name}"))
    }

    fn file(&self) -> String {
        format!("{DIRECTORY}/{}", self.name)
    }

    fn link(&self) -> String {
        format!("{ENABLED}/{}", self.name)
    }
}
