//! What a release has on each node.

use std::collections::BTreeMap;

use super::driver::{Driver, Nodes, holds_no_driver};
use super::exclusion::excluded;
use crate::cluster::{NodeSight, PodSight};

/// Begins the reason of a claim whose turn ends with a restart of the other drivers. The claim
/// thus remembers that when the store does not.
pub const RETIRE: &str = "retire ";

pub type Sites<'a> = BTreeMap<&'a str, Site<'a>>;

pub struct Site<'a> {
    pub node: &'a NodeSight,
    /// The drivers that belong here.
    pub drivers: Vec<Presence<'a>>,
    /// The pods of retiring drivers.
    pub retiring: Vec<Placed<'a>>,
    /// Outdated pods that need a window.
    pub outdated: Vec<Placed<'a>>,
    /// Outdated pods that hold no driver.
    pub unborn: Vec<&'a PodSight>,
    /// A driver has retired from here, and the others have yet to be restarted.
    pub owes_restart: bool,
    /// Nothing may be done here until a rollout releases the node.
    pub is_held: bool,
}

pub struct Presence<'a> {
    pub driver: &'a Driver,
    pub pods: Vec<&'a PodSight>,
    /// Its controller agrees that some node lacks a pod.
    is_short: bool,
}

pub struct Placed<'a> {
    pub driver: &'a Driver,
    pub pod: &'a PodSight,
}

/// A driver that is back in the chart is not judged until its exclusions are lifted.
pub fn is_returning(driver: &Driver) -> bool {
    !driver.is_retiring && !excluded(&driver.set.object).is_empty()
}

pub fn survey<'a>(drivers: &'a [Driver], nodes: &'a Nodes) -> Sites<'a> {
    let mut sites = Sites::new();
    for driver in drivers {
        if driver.is_retiring {
            for pod in driver.serving_pods(nodes) {
                if let Some(node) = nodes.get(&pod.node) {
                    site(&mut sites, node).retiring.push(Placed { driver, pod });
                }
            }
            continue;
        }
        let mut pods = BTreeMap::<&str, Vec<&PodSight>>::new();
        driver.pods.iter().for_each(|pod| pods.entry(&pod.node).or_default().push(pod));
        let is_short = driver.is_short();
        for node in nodes.values().filter(|node| driver.is_for(node)) {
            let pods = pods.remove(node.name.as_str()).unwrap_or_default();
            site(&mut sites, node).drivers.push(Presence { driver, pods, is_short });
        }
        if is_returning(driver) {
            continue;
        }
        for pod in driver.outdated_pods(nodes) {
            match sites.get_mut(pod.node.as_str()) {
                Some(site) if holds_no_driver(pod) => site.unborn.push(pod),
                Some(site) => site.outdated.push(Placed { driver, pod }),
                None => {}
            }
        }
    }
    sites
}

fn site<'a, 'b>(sites: &'b mut Sites<'a>, node: &'a NodeSight) -> &'b mut Site<'a> {
    sites.entry(&node.name).or_insert_with(|| Site {
        node,
        drivers: Vec::new(),
        retiring: Vec::new(),
        outdated: Vec::new(),
        unborn: Vec::new(),
        owes_restart: false,
        is_held: false,
    })
}

impl<'a> Site<'a> {
    pub fn needs_window(&self) -> bool {
        self.is_old() && !self.is_held
    }

    /// Whether it takes a window to bring it up to date, now or once it is released.
    pub fn is_old(&self) -> bool {
        !self.outdated.is_empty() || !self.retiring.is_empty() || self.owes_restart
    }

    /// A working driver is not retired for one that cannot start.
    pub fn why_unfit(&self) -> Option<String> {
        let pod = self.pods().find(|pod| pod.cannot_pull).filter(|_| !self.retiring.is_empty())?;
        Some(format!("the old driver stays, as pod {} cannot pull its image", pod.name))
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a PodSight> {
        self.drivers.iter().flat_map(|it| it.pods.iter().copied())
    }

    /// Why the drivers here do not work. Unless `expects_pods`, one is missing only if its controller says so.
    pub fn ailment(&self, expects_pods: bool) -> Option<String> {
        let mut all = self.pods().chain(self.retiring.iter().map(|it| it.pod));
        if let Some(pod) = all.find(|pod| pod.is_terminating) {
            return Some(format!("pod {} is still terminating", pod.name));
        }
        if let Some(pod) = self.pods().find(|pod| !pod.is_ready) {
            let how = if pod.cannot_pull { "cannot pull its image" } else { "is not Ready" };
            return Some(format!("pod {} {how}", pod.name));
        }
        let is_missing = |it: &&Presence<'_>| {
            it.pods.is_empty() && (it.is_short || expects_pods && !self.node.is_tainted)
        };
        let missing = self.drivers.iter().find(is_missing)?;
        Some(format!("DaemonSet {} has no pod there", missing.driver.name()))
    }

    /// Changes with the template of any driver that belongs here.
    pub fn revision(&self) -> String {
        let each = self
            .drivers
            .iter()
            .map(|it| format!("{}:{}", it.driver.set.uid(), it.driver.generation()));
        sorted(each)
    }

    /// For its claim. A refusal stands for as long as this stays the same.
    pub fn reason(&self) -> String {
        let replaced = sorted(self.outdated.iter().map(|Placed { driver, .. }| {
            format!("{} (template {})", driver.name(), driver.generation())
        }));
        let retired = sorted(self.retiring.iter().map(|it| it.driver.name().to_owned()));
        match (retired.as_str(), replaced.as_str()) {
            ("", "") => format!("{RETIRE}a driver, and restart the others"),
            ("", _) => format!("update the driver {replaced}"),
            (_, "") => format!("{RETIRE}the driver {retired}"),
            _ => format!("{RETIRE}the driver {retired}, and update {replaced}"),
        }
    }
}

fn sorted(texts: impl Iterator<Item = String>) -> String {
    let mut texts: Vec<_> = texts.collect();
    texts.sort();
    texts.dedup();
    texts.join(", ")
}
