//! A NIC's embedded switch, through the host's `devlink`.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::host::Host;
use super::programs::Call;

const STEERING: &str = "flow_steering_mode";
const SOFTWARE_STEERING: &str = "smfs";

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Legacy,
    Switchdev,
}

impl Mode {
    pub fn named(name: &str) -> Self {
        if name == Self::Switchdev.name() { Self::Switchdev } else { Self::Legacy }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Legacy => "legacy",
            Self::Switchdev => "switchdev",
        }
    }
}

/// Legacy if the NIC has no such switch, or the host no devlink.
pub fn mode(host: &Host, address: &str) -> Result<Mode> {
    let device = format!("pci/{address}");
    let reply = ask(host, &["eswitch", "show", &device])?;
    Ok(Mode::named(reply["dev"][&device]["mode"].as_str().unwrap_or_default()))
}

pub fn set_mode(host: &Host, address: &str, mode: Mode) -> Result<()> {
    tell(host, &["eswitch", "set", &format!("pci/{address}"), "mode", mode.name()])
}

/// Fails on a host that has no devlink.
pub fn require(host: &Host) -> Result<()> {
    tell(host, &["show"])
}

/// Whether the NIC can steer flows in software, which is faster to update, and does not.
pub fn lacks_software_steering(host: &Host, address: &str) -> Result<bool> {
    let device = format!("pci/{address}");
    let reply = ask(host, &["param", "show", &device, "name", STEERING])?;
    let value = reply["param"][&device][0]["values"][0]["value"].as_str();
    Ok(value.is_some_and(|value| value != SOFTWARE_STEERING))
}

/// Works only in legacy mode.
pub fn set_software_steering(host: &Host, address: &str) -> Result<()> {
    let device = format!("pci/{address}");
    let setting = ["name", STEERING, "value", SOFTWARE_STEERING, "cmode", "runtime"];
    tell(host, &[&["param", "set", &device][..], &setting].concat())
}

/// Null if there is no answer.
fn ask(host: &Host, words: &[&str]) -> Result<Value> {
    let call = Call::on_host(["devlink", "-j", "dev"].iter().chain(words));
    match host.try_run(&call)? {
        Some(output) if output.status == 0 => serde_json::from_str(&output.stdout)
            .with_context(|| format!("`{call}` printed no JSON")),
        _ => Ok(Value::Null),
    }
}

fn tell(host: &Host, words: &[&str]) -> Result<()> {
    host.run(&Call::on_host(["devlink", "dev"].iter().chain(words))).map(drop)
}
