//! Which hosts a rollout is for, and what stands against it before any service is asked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::Unbounded;

use rackwright_proto::Named;
use rackwright_proto::change::v1::Disruption;
use rackwright_proto::chart::v1::ReleaseSpec;
use rackwright_proto::maintenance::v1::{HostName, Target, Unit};
use rackwright_proto::rollout::v1::RolloutSpec;
use rackwright_rules::without_credentials;
use rackwright_store::{Key, Known};
use tonic::{Result, Status};

use super::{Prospect, StandIns, Survey, list_units};
use crate::State;
use crate::pace::Pace;
use crate::record::{Part, RolloutRecord, Scope};
use crate::sights::{HeldSight, HostSight, ModelSight};
use crate::target::not_held;
use crate::wish::{Wish, fits};

const MODELS_NAMED: usize = 8;

/// What a selection goes by.
pub struct Fleet {
    /// At least those that are selected.
    pub hosts: BTreeMap<Key, (HostSight, ModelSight)>,
    pub units: HashMap<Key, Unit>,
    /// The other rollouts that may still release a host.
    pub others: BTreeMap<String, RolloutSpec>,
}

pub async fn look(state: &State, record: &RolloutRecord, stand_ins: &StandIns) -> Result<Survey> {
    let wish = Wish::new(record.name(), &record.spec);
    let problems = check_held(state, &wish, stand_ins)?;
    let with_model = |(key, host): (Key, HostSight)| match state.models.get(&key) {
        Known::Present(model) => Ok((key, (host, model))),
        Known::Unknown if !wish.spec.firmware.is_empty() => Err(unreachable("firmware")),
        _ => Ok((key, (host, ModelSight::default()))),
    };
    let selected = hosts(state, stand_ins)?.into_iter().filter(|(key, it)| wish.selects(key, it));
    let hosts = selected.map(with_model).collect::<Result<_>>()?;
    let units = list_units(&state.peers, &[]).await?;
    let others = others(state, record.name(), stand_ins);
    let mut survey = select(record, Fleet { hosts, units, others });
    survey.problems.extend(problems);
    Ok(survey)
}

pub fn select(record: &RolloutRecord, Fleet { hosts, units, others }: Fleet) -> Survey {
    let (spec, wish) = (&*record.spec, Wish::new(record.name(), &record.spec));
    let others: Vec<_> = others.iter().map(|(name, spec)| Wish::new(name, spec)).collect();
    let canary_selector = Pace::of(spec).canary_selector;
    let (mut survey, mut models) = (Survey::default(), BTreeSet::new());
    for (key, (host, model)) in hosts.into_iter().filter(|(key, it)| wish.selects(key, &it.0)) {
        let unit = units.get(&key).filter(|_| host.is_installed());
        let mut prospect = prospect(&wish, (&key, &host), &model, unit);
        prospect.volunteers = canary_selector.matches(|label| host.label(label));
        prospect.problems.extend(wish.contradiction(&others, (&key, &host), &model));
        let rebooted = record.hosts.get(&key).is_some_and(|member| member.progress.rebooted);
        if spec.reboot && host.is_installed() && !rebooted {
            prospect.disruption = Disruption::Reboot;
        }
        survey.hosts.insert(key, prospect);
        models.insert((model.model, model.vendor));
    }
    if survey.hosts.is_empty() {
        survey.problems.push("it selects no host".into());
        return survey;
    }
    // A misspelt model must stop it all. One whose last host leaves midway need not.
    let list = if record.status.wave == 0 { &mut survey.problems } else { &mut survey.notes };
    list.extend(missing_models(spec, models));
    survey
}

fn prospect(
    wish: &Wish<'_>,
    (key, host): (&Key, &HostSight),
    model: &ModelSight,
    unit: Option<&Unit>,
) -> Prospect {
    let node = unit.and_then(|unit| unit.target.as_ref()?.node.clone());
    let entry = wish.entry_for(model);
    let scope = Scope {
        host_uid: host.uid.clone(),
        installed: host.is_installed(),
        model: entry,
        parts: Vec::from_iter(wish.has_firmware_for(entry).then_some(Part::Firmware)),
        ..Scope::default()
    };
    let scope = scope.linked(unit.unwrap_or(&Unit::default()));
    let problem = host.obstacle().or_else(|| {
        if host.is_installed() && unit.is_none() {
            Some("maintenance does not know the host yet".into())
        } else if host.is_installed() && host.names_node && node.is_none() {
            Some("the node that it names cannot be found, and so cannot be drained".into())
        } else {
            let needs_model = !wish.spec.firmware.is_empty() && model.model.trim().is_empty();
            needs_model.then(|| "its BMC has not told its model".into())
        }
    });
    let Key { namespace, name } = key.clone();
    Prospect {
        target: Target { node, host: Some(HostName { namespace, name }) },
        scope,
        problems: Vec::from_iter(problem),
        healthy: host.ailment(None).is_none() && unit.is_none_or(|unit| unit.up),
        ..Prospect::default()
    }
}

fn missing_models(spec: &RolloutSpec, models: BTreeSet<(String, String)>) -> Vec<String> {
    let known = models.into_iter().filter(|(model, _)| !model.trim().is_empty());
    let known: Vec<_> = known.map(|(model, vendor)| ModelSight { vendor, model }).collect();
    let named =
        known.iter().take(MODELS_NAMED).map(|it| format!("{:?} of {:?}", it.model, it.vendor));
    let named = named.collect::<Vec<_>>().join(", ");
    let there = if named.is_empty() { "none has told its own" } else { "they are " };
    let missing = spec.firmware.iter().filter(|entry| !known.iter().any(|it| fits(entry, it)));
    missing
        .map(|it| {
            let vendor =
                if it.vendor.is_empty() { "".into() } else { format!(" of {:?}", it.vendor) };
            format!("no selected host has the model {:?}{vendor}; {there}{named}", it.model)
        })
        .collect()
}

/// The stored hosts, with what stand-ins would change about them.
fn hosts(state: &State, stand_ins: &StandIns) -> Result<BTreeMap<Key, HostSight>> {
    state.hosts.store_id().ok_or_else(|| unreachable("inventory"))?;
    let mut hosts = BTreeMap::new();
    for key in state.hosts.keys() {
        match state.hosts.get(&key) {
            Known::Present(host) => _ = hosts.insert(key, host),
            Known::Absent => {}
            Known::Unknown => return Err(unreachable("inventory")),
        }
    }
    for host in &stand_ins.hosts {
        let Some(key) = host.metadata.as_ref().map(Key::of) else { continue };
        let HostSight { labels, paused, detached, kept_off, .. } = host.clone().into();
        let stored = hosts.remove(&key).unwrap_or_default();
        hosts.insert(key, HostSight { labels, paused, detached, kept_off, ..stored });
    }
    Ok(hosts)
}

fn others(state: &State, name: &str, stand_ins: &StandIns) -> BTreeMap<String, RolloutSpec> {
    let stored = state.rollouts.scan(Unbounded, usize::MAX, |_| true);
    let stored: HashMap<_, _> = stored.iter().map(|it| (it.record.name(), &it.record)).collect();
    let live = stored.values().filter(|it| it.is_live());
    let mut others: BTreeMap<_, _> = live.map(|it| (it.name().into(), it.spec.0.clone())).collect();
    for rollout in &stand_ins.rollouts {
        let (name, spec) = (name_of(rollout), rollout.spec.clone().unwrap_or_default());
        if spec.aborted {
            others.remove(name);
        } else if stored.get(name).is_none_or(|it| *it.spec != spec) {
            others.insert(name.to_owned(), spec);
        }
    }
    others.remove(name);
    others
}

/// Each policy and release must exist, and name the rollout.
fn check_held(state: &State, wish: &Wish<'_>, stand_ins: &StandIns) -> Result<Vec<String>> {
    fn check<S>(kind: &str, name: &str, rollout: &str, it: Option<HeldSight<S>>) -> Option<String> {
        match it {
            None => Some(format!("{kind} {name} does not exist")),
            Some(it) => (it.rollout != rollout).then(|| not_held(kind, name, rollout)),
        }
    }
    let mut problems = Vec::new();
    for name in &wish.spec.sriov_policies {
        let stored = state.policy(name);
        let policy = either(&stand_ins.node_policies, name, stored, "network")?;
        let invalid = policy.as_ref().filter(|it| !it.trouble.is_empty());
        problems.extend(invalid.map(|it| format!("SR-IOV policy {name}: {}", it.trouble)));
        problems.extend(check("SR-IOV policy", name, wish.name, policy));
    }
    for name in &wish.spec.charts {
        let stored = state.releases.get(&Key::new("", name));
        let release = either(&stand_ins.releases, name, stored, "chart")?;
        problems.extend(check("chart", name, wish.name, release));
    }
    Ok(problems)
}

fn either<M: Named, V: From<M>>(
    stand_ins: &[M],
    name: &str,
    stored: Known<V>,
    service: &str,
) -> Result<Option<V>> {
    match (find(stand_ins, name), stored) {
        (Some(stand_in), _) => Ok(Some(stand_in.clone().into())),
        (None, Known::Present(stored)) => Ok(Some(stored)),
        (None, Known::Absent) => Ok(None),
        (None, Known::Unknown) => Err(unreachable(service)),
    }
}

/// Whether a stand-in would change one of the rollout's policies or releases.
pub fn changes_held(state: &State, spec: &RolloutSpec, stand_ins: &StandIns) -> bool {
    fn differs<S: PartialEq>(stand_in: Option<&S>, stored: Known<HeldSight<S>>) -> bool {
        stand_in.is_some_and(|spec| stored.present().is_none_or(|it| *it.spec != *spec))
    }
    spec.sriov_policies.iter().any(|name| {
        let stand_in = find(&stand_ins.node_policies, name).and_then(|it| it.spec.as_ref());
        differs(stand_in, state.policy(name))
    }) || spec.charts.iter().any(|name| {
        let stand_in = find(&stand_ins.releases, name).and_then(|it| it.spec.clone());
        differs(stand_in.map(as_chart_shows).as_ref(), state.releases.get(&Key::new("", name)))
    })
}

/// Chart returns no credentials, so a change of those alone cannot be told.
fn as_chart_shows(mut spec: ReleaseSpec) -> ReleaseSpec {
    let charts = spec.dependencies.iter_mut().map(|it| &mut it.chart).chain([&mut spec.chart]);
    for repository in charts.filter_map(|chart| chart.as_mut()?.repository.as_mut()) {
        repository.password.clear();
        repository.url = without_credentials(&repository.url);
    }
    spec
}

pub fn find<'a, M: Named>(resources: &'a [M], name: &str) -> Option<&'a M> {
    resources.iter().rfind(|it| name_of(*it) == name)
}

fn name_of(resource: &impl Named) -> &str {
    resource.metadata().map_or("", |metadata| &metadata.name)
}

fn unreachable(service: &str) -> Status {
    Status::unavailable(format!("the {service} service cannot be reached"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charts_credentials_are_no_change_to_what_chart_shows_without_them() {
        let release = |url: &str, password: &str| {
            let mut spec = ReleaseSpec::default();
            let repository = spec.chart.get_or_insert_default().repository.get_or_insert_default();
            (repository.url, repository.password) = (url.into(), password.into());
            spec.dependencies.push(Default::default());
            spec.dependencies[0].chart = spec.chart.clone();
            spec
        };
        let shown = release("https://127.0.0.1/charts", "");
        assert_eq!(as_chart_shows(release("https://ada:pw@127.0.0.1/charts", "pw")), shown);
        assert_ne!(as_chart_shows(release("https://127.0.0.1/others", "pw")), shown);
    }
}
