//! What a rollout rolls out, and the name of that.

use std::collections::BTreeMap;

use rackwright_proto::change::v1::Held;
use rackwright_proto::rollout::v1::RolloutSpec;
use rackwright_store::{Key, Known};
use ring::digest::{Context, SHA256};

use crate::State;
use crate::sights::HeldSight;

/// The versions of a rollout's policies and releases.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Versions {
    pub policies: Vec<Held>,
    pub releases: Vec<Held>,
    /// Why some are missing from those lists.
    pub problems: Vec<String>,
    /// Likewise, where a service cannot be asked.
    pub unknown: Option<String>,
    /// Likewise, where a service has yet to read what was just applied.
    pub unread: Option<String>,
}

impl Versions {
    pub fn look_up(state: &State, rollout: &str, spec: &RolloutSpec) -> Self {
        let mut versions = Self::default();
        for name in &spec.sriov_policies {
            let policy = state.policy(name);
            let held = versions.read(rollout, ("network", "SR-IOV policy", name), policy);
            versions.policies.extend(held);
        }
        for name in &spec.charts {
            let release = state.releases.get(&Key::new("", name));
            let held = versions.read(rollout, ("chart", "chart", name), release);
            versions.releases.extend(held);
        }
        versions
    }

    fn read<S>(
        &mut self,
        rollout: &str,
        (service, kind, name): (&str, &str, &str),
        sight: Known<HeldSight<S>>,
    ) -> Option<Held> {
        let problem = match sight {
            Known::Unknown => {
                self.unknown = Some(format!("the {service} service cannot be reached"));
                return None;
            }
            Known::Absent => format!("{kind} {name} does not exist"),
            Known::Present(it) if it.rollout != rollout => not_held(kind, name, rollout),
            Known::Present(it) if it.digest.is_empty() && it.trouble.is_empty() => {
                self.unread = Some(format!("waiting for {kind} {name} to be read"));
                return None;
            }
            Known::Present(it) if it.digest.is_empty() => {
                format!("{kind} {name} is not ready: {}", it.trouble)
            }
            Known::Present(it) => return Some(Held { name: name.into(), digest: it.digest }),
        };
        self.problems.push(problem);
        None
    }

    pub fn are_whole(&self) -> bool {
        self.problems.is_empty() && self.unknown.is_none() && self.unread.is_none()
    }
}

pub fn not_held(kind: &str, name: &str, rollout: &str) -> String {
    format!("{kind} {name} is not held for it: annotate it with rackwright.io/rollout: {rollout}")
}

/// The name has a half for the spec and one for the versions. While those cannot be told, they are
/// taken to be as in `previous`.
pub fn name(spec: &RolloutSpec, versions: &Versions, previous: &str) -> String {
    let held = if versions.are_whole() {
        let mut hash = Hash::new();
        for list in [&versions.policies, &versions.releases] {
            hash.add_map(list.iter().map(|it| (&it.name, &it.digest)));
        }
        hash.finish()
    } else {
        previous.split_once('-').map_or("", |(_, held)| held).into()
    };
    format!("{}-{held}", own_half(spec))
}

/// Whether `target` was named for the same firmware, settings and reboot.
pub fn is_for(spec: &RolloutSpec, target: &str) -> bool {
    target.split_once('-').is_some_and(|(own, _)| own == own_half(spec))
}

fn own_half(spec: &RolloutSpec) -> String {
    let mut hash = Hash::new();
    hash.add(if spec.reboot { "reboot" } else { "" });
    hash.add_map(&spec.bios_settings);
    // In order, since a job knows its model by position.
    for entry in &spec.firmware {
        hash.add(&entry.model.trim().to_ascii_lowercase());
        hash.add(&entry.vendor.trim().to_ascii_lowercase());
        hash.add_map(&entry.bios_settings);
        hash.add(&entry.updates.len().to_string());
        for it in &entry.updates {
            [&it.component, &it.url, &it.checksum, &it.version].iter().for_each(|it| hash.add(it));
        }
    }
    hash.finish()
}

struct Hash(Context);

impl Hash {
    fn new() -> Self {
        Self(Context::new(&SHA256))
    }

    fn add(&mut self, text: &str) {
        self.0.update(&(text.len() as u64).to_be_bytes());
        self.0.update(text.as_bytes());
    }

    fn add_map<'a>(&mut self, pairs: impl IntoIterator<Item = (&'a String, &'a String)>) {
        let pairs: BTreeMap<_, _> = pairs.into_iter().collect();
        self.add(&pairs.len().to_string());
        pairs.into_iter().flat_map(<[_; 2]>::from).for_each(|text| self.add(text));
    }

    fn finish(self) -> String {
        hex::encode(&self.0.finish().as_ref()[..6])
    }
}
