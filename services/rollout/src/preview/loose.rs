//! The changes that wait for no rollout. A service that none of them is for is not asked.

use std::collections::{BTreeMap, BTreeSet};

use rackwright_proto::Named;
use rackwright_proto::change::v1::{Difference, Disruption, Forecast};
use rackwright_proto::chart::v1 as chart;
use rackwright_proto::firmware::v1 as firmware;
use rackwright_proto::maintenance::v1::preview_service_client::PreviewServiceClient;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::network::v1 as network;
use rackwright_proto::rollout::v1::HostPlan;
use rackwright_rules::sriov;
use rackwright_store::Key;
use tonic::{Request, Result};

use super::draft::Draft;
use super::entries::Entries;
use super::hosts;
use super::rollouts::{Planned, holders};
use crate::Peers;
use crate::survey::{CHART_DEADLINE, StandIns, gather};

/// A host's intents may hold thousands of settings.
const HOSTS_PER_REQUEST: usize = 100;

/// What the services have answered.
#[derive(Default)]
pub(super) struct Loose {
    pub hosts: Vec<HostPlan>,
    pub firmware: Vec<(Key, Forecast)>,
    pub network: NodeAnswer,
    pub chart: NodeAnswer,
    pub claims: Vec<ClaimSpec>,
    pub units: Vec<Unit>,
    /// The rollouts that the changes are held for.
    pub holders: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct NodeAnswer {
    pub nodes: Vec<(String, Forecast)>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// Of the resources whose pods a partial drain evicts.
    pub resource_prefix: String,
}

pub(super) async fn ask(peers: &Peers, changes: &StandIns) -> Result<Loose> {
    let (hosts, firmware, network, chart) = tokio::try_join!(
        hosts::preview(&peers.inventory, changes.hosts.clone()),
        ask_firmware(peers, changes),
        ask_network(peers, changes),
        ask_chart(peers, changes),
    )?;
    let claims = changes.claims.iter().filter_map(|claim| claim.spec.clone());
    let claims = Vec::from_iter(claims.filter(|spec| !spec.passive && !spec.no_change));
    let mut forecasts = network.nodes.iter().chain(&chart.nodes);
    let needs_links = !claims.is_empty() || forecasts.any(|(_, it)| it.held_for.is_empty());
    let units = match (needs_links, hosts.is_empty() && firmware.is_empty()) {
        (true, _) => ask_for_units(peers).await?,
        // They would only give the hosts' nodes a name.
        (false, false) => ask_for_units(peers).await.unwrap_or_default(),
        (false, true) => Vec::new(),
    };
    let holders = holders(changes).map(String::from).collect();
    Ok(Loose { hosts, firmware, network, chart, claims, units, holders })
}

async fn ask_firmware(peers: &Peers, changes: &StandIns) -> Result<Vec<(Key, Forecast)>> {
    fn by_host<M: Named>(resources: &[M]) -> BTreeMap<Key, &M> {
        resources.iter().filter_map(|it| Some((Key::of(it.metadata()?), it))).collect()
    }
    fn of<M: Named>(hosts: &[&Key], resources: &BTreeMap<Key, &M>) -> Vec<M> {
        hosts.iter().filter_map(|host| Some(M::clone(resources.get(host)?))).collect()
    }
    let (settings, updates) = (by_host(&changes.bios_intents), by_host(&changes.update_intents));
    let policies = by_host(&changes.update_policies);
    let hosts = BTreeSet::from_iter(settings.keys().chain(updates.keys()).chain(policies.keys()));
    let hosts = Vec::from_iter(hosts);

    let mut client =
        firmware::preview_service_client::PreviewServiceClient::new(peers.firmware.clone());
    let mut forecasts = Vec::new();
    for hosts in hosts.chunks(HOSTS_PER_REQUEST) {
        let request = firmware::PreviewFirmwareRequest {
            bios_intents: of(hosts, &settings),
            update_intents: of(hosts, &updates),
            update_policies: of(hosts, &policies),
            assignments: Vec::new(),
        };
        for reply in gather("firmware", client.preview_firmware(request).await).await? {
            let hosts = reply.hosts.into_iter();
            forecasts
                .extend(hosts.filter_map(|it| Some((Key::new(&it.namespace, &it.name), it.own?))));
        }
    }
    Ok(forecasts)
}

async fn ask_network(peers: &Peers, changes: &StandIns) -> Result<NodeAnswer> {
    use network::operator_config_service_client::OperatorConfigServiceClient;
    let mut answer = NodeAnswer::default();
    if changes.node_policies.is_empty() {
        return Ok(answer);
    }
    let node_policies = changes.node_policies.clone();
    let request = network::PreviewLayoutsRequest { node_policies, nodes: Vec::new() };
    let mut client =
        network::preview_service_client::PreviewServiceClient::new(peers.network.clone());
    for reply in gather("network", client.preview_layouts(request).await).await? {
        answer.problems.extend(reply.problems);
        answer.notes.extend(reply.notes);
        answer.nodes.extend(reply.nodes.into_iter().filter_map(|it| Some((it.node, it.forecast?))));
    }
    let mut client = OperatorConfigServiceClient::new(peers.network.clone());
    let settings = client.get_settings(network::GetSettingsRequest {}).await?;
    Ok(NodeAnswer { resource_prefix: settings.into_inner().resource_prefix, ..answer })
}

async fn ask_chart(peers: &Peers, changes: &StandIns) -> Result<NodeAnswer> {
    let mut answer = NodeAnswer::default();
    if changes.releases.is_empty() {
        return Ok(answer);
    }
    let releases = changes.releases.clone();
    let mut request = Request::new(chart::PreviewDriversRequest { releases, ..Default::default() });
    request.set_timeout(CHART_DEADLINE);
    let mut client = chart::preview_service_client::PreviewServiceClient::new(peers.chart.clone());
    for reply in gather("chart", client.preview_drivers(request).await).await? {
        answer.problems.extend(reply.problems);
        answer.notes.extend(reply.notes);
        answer.nodes.extend(reply.nodes.into_iter().filter_map(|it| Some((it.node, it.forecast?))));
    }
    Ok(answer)
}

async fn ask_for_units(peers: &Peers) -> Result<Vec<Unit>> {
    let mut client = PreviewServiceClient::new(peers.maintenance.clone());
    let replies =
        gather("maintenance", client.list_units(ListUnitsRequest::default()).await).await?;
    Ok(replies.into_iter().flat_map(|it| it.units).collect())
}

impl Loose {
    pub fn add_to(self, draft: &mut Draft, rollouts: &[Planned]) {
        draft.summary.notes.extend(self.left_held(rollouts));
        let surveys = || rollouts.iter().map(|it| &it.outlook.survey);
        for answer in [&self.network, &self.chart] {
            let problems =
                answer.problems.iter().filter(|it| surveys().all(|s| !s.problems.contains(it)));
            draft.summary.problems.extend(problems.cloned());
            let notes = answer.notes.iter().filter(|it| surveys().all(|s| !s.notes.contains(it)));
            draft.summary.notes.extend(notes.cloned());
        }

        let mut entries = Entries::new(&self.units);
        for plan in self.hosts {
            let entry = entries.of(plan.target.clone().unwrap_or_default());
            entry.plan = HostPlan { target: entry.plan.target.take(), ..plan };
        }
        for (Key { namespace, name }, forecast) in self.firmware {
            let entry = entries.of(Target { host: Some(HostName { namespace, name }), node: None });
            // A host's own intents never open a window. One that is installed has a passive claim
            // and waits for a reboot, and any other is restarted at once.
            entry.plan.reboots |=
                forecast.disruption() == Disruption::Reboot && forecast.claim_owner.is_empty();
            entry.tell(forecast);
        }
        let sriov_drain = |disruption| sriov_drain(disruption, &self.network.resource_prefix);
        for (node, forecast) in
            self.network.nodes.into_iter().filter(|(_, it)| it.held_for.is_empty())
        {
            let (drain, pool_group) =
                (Some(sriov_drain(forecast.disruption())), sriov::POOL_GROUP.into());
            entries
                .of(own_node(node))
                .foresee(forecast, ClaimSpec { drain, pool_group, ..Default::default() });
        }
        for (node, forecast) in
            self.chart.nodes.into_iter().filter(|(_, it)| it.held_for.is_empty())
        {
            entries.of(own_node(node)).foresee(forecast, ClaimSpec::default());
        }
        for claim in self.claims {
            let entry = entries.of(claim.target.clone().unwrap_or_default());
            let (subject, wanted) = ("maintenance".into(), format!("for {}", claim.owner));
            entry.plan.differences.push(Difference { subject, current: String::new(), wanted });
            entry.claim(claim);
        }
        draft.entries.extend(entries.finish());
    }

    /// Tells of the nodes that no rollout would release.
    fn left_held(&self, rollouts: &[Planned]) -> Vec<String> {
        let note = |name: &String| {
            let held = self.network.nodes.iter().chain(&self.chart.nodes);
            let held = held.filter(|(_, it)| it.held_for == *name).map(|(node, _)| node);
            let mut held = BTreeSet::from_iter(held);
            let rollout = rollouts.iter().find(|it| it.name == *name);
            for host in rollout.iter().flat_map(|it| it.outlook.survey.hosts.values()) {
                host.scope.node.iter().for_each(|node| _ = held.remove(node));
            }
            let why = if rollout.is_some() { "does not select them" } else { "does not exist" };
            let (first, count) = (held.first()?, held.len());
            Some(format!(
                "nodes stay as they are, held for rollout {name}, which {why}: {count} in all, such as {first}"
            ))
        };
        self.holders.iter().filter_map(note).collect()
    }
}

fn own_node(name: String) -> Target {
    Target { node: Some(NodeName { cluster: String::new(), name }), host: None }
}

/// As the network service asks for it.
fn sriov_drain(disruption: Disruption, resource_prefix: &str) -> Drain {
    let options = DrainOptions { force: true, delete_empty_dir_data: true, ..Default::default() };
    let is_partial = disruption == Disruption::PartialDrain;
    Drain {
        options: Some(options),
        resource_name_patterns: Vec::from_iter(
            is_partial.then(|| sriov::resource_pattern(resource_prefix)),
        ),
        evict_daemon_set_pods: is_partial,
        ..Drain::default()
    }
}
