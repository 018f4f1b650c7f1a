//! From each driver as it is and as it would be to a forecast for each node.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rackwright_mesh::status::bounded;
use rackwright_proto::change::v1::{Difference, Disruption, Forecast};
use rackwright_proto::chart::v1::NodeForecast;

use super::builds::{Build, Doubt};
use crate::cluster::{NodeSight, PodSight, images_of};
use crate::desired::{KERNEL_LABEL, ObjectId};
use crate::render::kernel_label;
use crate::roll::{Driver, Nodes, claim_owner, holds_no_driver};

/// One driver DaemonSet.
pub struct Shift {
    pub now: Option<Driver>,
    pub fate: Fate,
}

pub enum Fate {
    /// With the DaemonSet that would come of it.
    Wanted(ObjectId, Driver),
    Retired,
    /// On all nodes at once.
    Deleted,
}

/// By node.
#[derive(Default)]
pub struct Outlook(BTreeMap<String, Prospect>);

#[derive(Default)]
struct Prospect {
    differences: Vec<Difference>,
    notes: Vec<String>,
    builds: Vec<Build>,
    needs_window: bool,
    /// The roll would do some of it or wait for it, so it concerns a rollout.
    is_rolled: bool,
}

pub fn compare(shifts: &[Shift], nodes: &Nodes, only: &BTreeSet<String>) -> Outlook {
    let is_asked = |node: &str| only.is_empty() || only.contains(node);
    let mut outlook = Outlook::default();
    for Shift { now, fate } in shifts {
        match (now, fate) {
            (_, Fate::Wanted(id, next)) => {
                let asked = nodes.values().map(AsRef::as_ref).filter(|it| is_asked(&it.name));
                outlook.follow(now.as_ref(), id, next, nodes, asked);
            }
            (Some(now), Fate::Retired) => {
                for pod in now.serving_pods(nodes).filter(|pod| is_asked(&pod.node)) {
                    let it = outlook.on(&pod.node);
                    it.differences.push(removal(now, pod));
                    (it.needs_window, it.is_rolled) = (true, true);
                }
            }
            (Some(now), Fate::Deleted) => {
                for pod in now.serving_pods(nodes).filter(|pod| is_asked(&pod.node)) {
                    outlook.on(&pod.node).lose(now, pod);
                }
            }
            (None, _) => {}
        }
    }
    outlook
}

impl Outlook {
    fn on(&mut self, node: &str) -> &mut Prospect {
        self.0.entry(node.into()).or_default()
    }

    fn follow<'a>(
        &mut self,
        now: Option<&Driver>,
        id: &ObjectId,
        next: &Driver,
        nodes: &Nodes,
        asked: impl Iterator<Item = &'a NodeSight>,
    ) {
        let (name, images) = (next.name(), images_of(next.pod_spec()));
        let is_changed = now.is_none_or(|now| now.template() != next.template());
        let outdated: HashSet<_> =
            now.iter().flat_map(|it| it.outdated_pods(nodes)).map(|pod| &pod.uid).collect();
        let mut pods: Vec<_> = now.iter().flat_map(|it| &it.pods).collect();
        // Of a pod and its successor, the successor counts.
        pods.sort_by_key(|pod| !pod.is_terminating);
        let pods: HashMap<_, _> = pods.into_iter().map(|pod| (&pod.node, pod)).collect();
        for node in asked {
            let labelled = labelled(node);
            let build = || (id.clone(), node.kernel.clone());
            match (now.zip(pods.get(&node.name)), next.is_for(&labelled)) {
                (Some((_, pod)), true) if is_changed || outdated.contains(&pod.uid) => {
                    let it = self.on(&node.name);
                    it.differences.extend(replacement(name, pod, &images));
                    it.builds.push(build());
                    it.needs_window |= !holds_no_driver(pod);
                    it.is_rolled = true;
                }
                (Some((_, pod)), true) if pod.cannot_pull => {
                    let it = self.on(&node.name);
                    it.notes.push(format!("pod {} cannot pull its image", pod.name));
                    it.builds.push(build());
                    it.is_rolled = true;
                }
                // A taint keeps a successor away, but leaves the pod running.
                (Some((now, pod)), false) if is_changed && !node.is_tainted && now.is_for(node) => {
                    self.on(&node.name).lose(now, pod);
                }
                (None, true) if now.is_none_or(|now| !now.is_for(&labelled)) => {
                    let it = self.on(&node.name);
                    it.differences.push(difference(format!("driver {name}"), "", main(&images)));
                    it.notes.push(format!("driver {name} starts with no window"));
                    it.builds.push(build());
                }
                _ => {}
            }
        }
    }

    pub fn builds(&self) -> BTreeSet<Build> {
        let distinct: BTreeSet<_> = self.0.values().flat_map(|it| &it.builds).collect();
        distinct.into_iter().cloned().collect()
    }

    pub fn forecasts(
        self,
        release: &str,
        rollout: &str,
        doubts: &BTreeMap<Build, Doubt>,
    ) -> Vec<NodeForecast> {
        let about = |text: &String| bounded(format!("chart {release}: {text}"));
        let forecast = |(node, it): (String, Prospect)| {
            let notes = it.notes.iter().map(about).collect();
            let mut forecast =
                Forecast { differences: it.differences, notes, ..Forecast::default() };
            for doubt in it.builds.iter().filter_map(|build| doubts.get(build)) {
                match doubt {
                    Doubt::Problem(text) => forecast.problems.push(about(text)),
                    Doubt::Note(text) => forecast.notes.push(about(text)),
                }
            }
            if it.needs_window {
                forecast.set_disruption(Disruption::Drain);
                forecast.claim_owner = claim_owner(release);
            }
            if it.is_rolled {
                forecast.held_for = rollout.into();
            }
            NodeForecast { node, release: release.into(), forecast: Some(forecast) }
        };
        self.0.into_iter().map(forecast).collect()
    }
}

impl Prospect {
    fn lose(&mut self, driver: &Driver, pod: &PodSight) {
        self.differences.push(removal(driver, pod));
        self.notes
            .push(format!("Kubernetes stops driver {} at once, with no window", driver.name()));
    }
}

/// With the kernel label that it would get.
fn labelled(node: &NodeSight) -> Cow<'_, NodeSight> {
    let mut node = Cow::Borrowed(node);
    if !node.kernel.is_empty() && !node.labels.contains_key(KERNEL_LABEL) {
        let label = kernel_label(&node.kernel);
        node.to_mut().labels.insert(KERNEL_LABEL.into(), label);
    }
    node
}

/// Only images are quoted, since the rest of a template may hold secrets.
fn replacement(driver: &str, pod: &PodSight, images: &[(String, String)]) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (container, wanted) in images {
        let current = pod.images.iter().find(|(name, _)| name == container);
        let current = current.map_or("", |(_, image)| image);
        if current != wanted {
            let subject = match images {
                [_] => format!("driver {driver} image"),
                _ => format!("driver {driver} image of {container}"),
            };
            differences.push(difference(subject, current, wanted));
        }
    }
    if differences.is_empty() {
        differences.push(difference(format!("driver {driver} pod template"), "old", "new"));
    }
    differences
}

fn removal(driver: &Driver, pod: &PodSight) -> Difference {
    difference(format!("driver {}", driver.name()), main(&pod.images), "")
}

fn main(images: &[(String, String)]) -> &str {
    images.first().map_or("", |(_, image)| image)
}

fn difference(subject: String, current: &str, wanted: &str) -> Difference {
    let [current, wanted] = [current, wanted].map(|it| bounded(it.into()));
    Difference { subject: bounded(subject), current, wanted }
}
