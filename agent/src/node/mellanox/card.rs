//! What one card's firmware should say. Its ports share all settings but the link type.

use anyhow::{Context, Result, bail, ensure};
use rackwright_proto::network::v1::{Pf, PfLayout};

use super::Change;
use super::mstflint::Settings;

const NUM_OF_VFS: &str = "NUM_OF_VFS";
const SRIOV_EN: &str = "SRIOV_EN";
const INFINIBAND: u32 = 1;
const ETHERNET: u32 = 2;

pub struct Card<'a> {
    /// That of its first port.
    pub pci_address: &'a str,
    /// The ports that the layout has.
    pub wanted: Vec<(&'a Pf, &'a PfLayout)>,
}

struct Goal {
    name: String,
    value: u32,
    /// Whether the card behaves so already.
    holds_now: bool,
}

impl Card<'_> {
    pub fn change(&self, settings: &Settings) -> Result<Option<Change>> {
        let card = self.pci_address;
        let goals = self.goals(settings)?;
        let mut change = Change { pci_address: card.to_owned(), ..Change::default() };
        let mut reasons = Vec::new();
        for Goal { name, value, holds_now } in goals {
            let Some(setting) = settings.get(&name) else {
                bail!("the firmware of {card} has no setting {name}, so it cannot be changed");
            };
            let wanted = show(&name, value);
            if !holds_now {
                let current = show(&name, setting.current);
                let reason = if setting.current == value {
                    format!("{name} of {card} is {wanted}, but not in effect")
                } else {
                    format!("{name} of {card} is {current}, not {wanted}")
                };
                ensure!(!self.is_external(), "{reason}, and the card is externally managed");
                reasons.push(reason);
                change.needs_reboot = true;
            } else if setting.next_boot != value && !self.is_external() {
                let next = show(&name, setting.next_boot);
                reasons
                    .push(format!("{name} of {card} would be {next} after a boot, not {wanted}"));
            } else {
                continue;
            }
            ensure!(!setting.read_only, "{name} of {card} must become {wanted}, but is read-only");
            change.settings.push((name, value));
        }
        change.dpu_mode = is_in_dpu_mode(settings);
        if change.dpu_mode && change.needs_reboot {
            reasons.push("a BlueField in DPU mode may need a power cycle for that".to_owned());
        }
        change.reason = reasons.join("; ");
        Ok((!change.settings.is_empty()).then_some(change))
    }

    /// One such port is enough, since the other could not change without it.
    fn is_external(&self) -> bool {
        self.wanted.iter().any(|(_, layout)| layout.externally_managed)
    }

    fn goals(&self, settings: &Settings) -> Result<Vec<Goal>> {
        let count = self.wanted.iter().map(|(_, layout)| layout.num_vfs).max().unwrap_or(0);
        let mut goals = Vec::new();
        for (name, value) in [(SRIOV_EN, u32::from(count > 0)), (NUM_OF_VFS, count)] {
            let setting = settings.get(name).with_context(|| {
                format!("mstconfig shows no current and next {name} for {}", self.pci_address)
            })?;
            // Nobody reboots for a card that has left the layout.
            let holds_now = self.wanted.is_empty()
                || setting.current == value
                || (self.is_external() && setting.current > value);
            goals.push(Goal { name: name.to_owned(), value, holds_now });
        }
        for (port, layout) in &self.wanted {
            goals.extend(link_type_goal(port, layout, settings)?);
        }
        Ok(goals)
    }
}

fn link_type_goal(port: &Pf, layout: &PfLayout, settings: &Settings) -> Result<Option<Goal>> {
    let value = match layout.link_type.to_ascii_lowercase().as_str() {
        "" => return Ok(None),
        "ib" => INFINIBAND,
        "eth" => ETHERNET,
        other => bail!("the link type of {} must be eth or ib, not {other:?}", port.pci_address),
    };
    let function = port.pci_address.rsplit('.').next().and_then(|digit| digit.parse::<u8>().ok());
    let function = function.with_context(|| format!("{} is no PCI address", port.pci_address))?;
    let name = format!("LINK_TYPE_P{}", u32::from(function) + 1);
    let holds_now = port.link_type.eq_ignore_ascii_case(&layout.link_type);
    // A port that has one type only, or that senses its type, is fine while it has the right one.
    let is_chosen =
        settings.get(&name).is_some_and(|it| matches!(it.next_boot, INFINIBAND | ETHERNET));
    Ok((!holds_now || is_chosen).then_some(Goal { name, value, holds_now }))
}

/// Whether the card is a BlueField whose own cores (EMBEDDED_CPU) run its switch (ECPF).
fn is_in_dpu_mode(settings: &Settings) -> bool {
    let current = |name| settings.get(name).map(|setting| setting.current);
    // Either of these is 1 in NIC mode.
    let handed_over = ["INTERNAL_CPU_ESWITCH_MANAGER", "INTERNAL_CPU_OFFLOAD_ENGINE"].map(current);
    current("INTERNAL_CPU_MODEL") == Some(1) && !handed_over.contains(&Some(1))
}

fn show(name: &str, value: u32) -> String {
    match (name, value) {
        (NUM_OF_VFS, _) => value.to_string(),
        (SRIOV_EN, 0) => "False".to_owned(),
        (SRIOV_EN, _) => "True".to_owned(),
        (_, INFINIBAND) => "IB".to_owned(),
        (_, ETHERNET) => "ETH".to_owned(),
        _ => value.to_string(),
    }
}
