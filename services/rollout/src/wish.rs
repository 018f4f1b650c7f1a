//! What a rollout's spec wants of a host, and where two rollouts cannot both have their way.

use rackwright_proto::Selector;
use rackwright_proto::firmware::v1::AssignmentSpec;
use rackwright_proto::rollout::v1::{ModelFirmware, RolloutSpec};
use rackwright_store::Key;

use crate::record::{Part, Scope};
use crate::sights::{HostSight, ModelSight};

const LONGEST_DESCRIPTION: usize = 250;

pub struct Wish<'a> {
    pub name: &'a str,
    pub spec: &'a RolloutSpec,
    /// One that cannot be read selects nothing.
    selector: Option<Selector>,
}

impl<'a> Wish<'a> {
    pub fn new(name: &'a str, spec: &'a RolloutSpec) -> Self {
        Self { name, spec, selector: spec.selector.parse().ok() }
    }

    pub fn selects(&self, key: &Key, host: &HostSight) -> bool {
        let namespaces = &self.spec.namespaces;
        !host.deleted
            && (namespaces.is_empty() || namespaces.contains(&key.namespace))
            && self.selector.as_ref().is_some_and(|it| it.matches(|label| host.label(label)))
    }

    /// The entry of the spec that is for this model. One that names the vendor comes first.
    pub fn entry_for(&self, model: &ModelSight) -> Option<usize> {
        let entries = self.spec.firmware.iter().enumerate();
        let fitting = entries.filter(|(_, entry)| fits(entry, model));
        fitting.min_by_key(|(_, entry)| entry.vendor.trim().is_empty()).map(|(index, _)| index)
    }

    pub fn has_firmware_for(&self, entry: Option<usize>) -> bool {
        entry.is_some() || !self.spec.bios_settings.is_empty()
    }

    pub fn firmware(&self, entry: Option<usize>) -> AssignmentSpec {
        let mut firmware = AssignmentSpec {
            rollout: self.name.into(),
            settings: self.spec.bios_settings.clone(),
            ..AssignmentSpec::default()
        };
        if let Some(entry) = entry.and_then(|index| self.spec.firmware.get(index)) {
            firmware.settings.extend(entry.bios_settings.clone());
            firmware.updates.clone_from(&entry.updates);
        }
        firmware
    }

    /// What it brings to a host, for whoever is to approve that. Values may be secret, and are not
    /// quoted.
    pub fn describe(&self, scope: &Scope) -> String {
        let (mut changes, mut settings) = (Vec::new(), Vec::new());
        if scope.parts.contains(&Part::Firmware) {
            let firmware = self.firmware(scope.model);
            let updates = firmware.updates.iter();
            changes.extend(updates.map(|it| format!("{} firmware {}", it.component, it.version)));
            settings.extend(firmware.settings.into_keys());
            settings.sort();
        }
        if scope.parts.contains(&Part::Network) {
            changes.extend(self.spec.sriov_policies.iter().map(|it| format!("SR-IOV policy {it}")));
        }
        if scope.parts.contains(&Part::Chart) {
            changes.extend(self.spec.charts.iter().map(|it| format!("chart {it}")));
        }
        changes.extend(self.spec.reboot.then(|| "a reboot".into()));
        // Last, since there may be too many to show.
        if !settings.is_empty() {
            changes.push(format!("BIOS settings {}", settings.join(", ")));
        }
        let text = format!("rollout {}: {}", self.name, changes.join("; "));
        rackwright_mesh::status::cut(text, LONGEST_DESCRIPTION)
    }

    /// Names the first of `others` that wants something else of the host. Values may be secret, and
    /// are not quoted.
    pub fn contradiction(
        &self,
        others: &[Wish<'_>],
        (key, host): (&Key, &HostSight),
        model: &ModelSight,
    ) -> Option<String> {
        others.iter().filter(|other| other.selects(key, host)).find_map(|other| {
            let (ours, theirs) = (self.entry(model), other.entry(model));
            let component = ours.zip(theirs).and_then(|(ours, theirs)| {
                ours.updates.iter().find(|our| {
                    let mut updates = theirs.updates.iter();
                    updates.any(|it| it.component == our.component && it.version != our.version)
                })
            });
            let by_model = ours.into_iter().flat_map(|entry| entry.bios_settings.keys());
            let setting = self.spec.bios_settings.keys().chain(by_model).filter(|name| {
                other.setting(theirs, name).is_some_and(|it| Some(it) != self.setting(ours, name))
            });
            let subject = component
                .map(|update| format!("version of the {} firmware", update.component))
                .or_else(|| {
                    setting.min().map(|name| format!("value of the BIOS setting {name}"))
                })?;
            Some(format!("rollout {} wants another {subject}", other.name))
        })
    }

    fn entry(&self, model: &ModelSight) -> Option<&'a ModelFirmware> {
        self.spec.firmware.get(self.entry_for(model)?)
    }

    fn setting(&self, entry: Option<&'a ModelFirmware>, name: &str) -> Option<&'a String> {
        entry.and_then(|it| it.bios_settings.get(name)).or(self.spec.bios_settings.get(name))
    }
}

pub fn fits(entry: &ModelFirmware, model: &ModelSight) -> bool {
    let same = |a: &str, b: &str| a.trim().eq_ignore_ascii_case(b.trim());
    same(&entry.model, &model.model)
        && (entry.vendor.trim().is_empty() || same(&entry.vendor, &model.vendor))
}
