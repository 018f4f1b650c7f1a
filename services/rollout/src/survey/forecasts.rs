//! Asking the services what they would do.

use std::collections::{BTreeMap, HashMap};

use futures::future::try_join_all;
use rackwright_mesh::status;
use rackwright_proto::Named;
use rackwright_proto::change::v1::Forecast;
use rackwright_proto::chart::v1 as chart;
use rackwright_proto::firmware::v1 as firmware;
use rackwright_proto::maintenance::v1::{self as maintenance, HostName, Target, Unit};
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1 as network;
use rackwright_store::Key;
use tonic::{Response, Result, Status, Streaming};

use super::selection::find;
use super::{Prospect, StandIns, Survey};
use crate::record::{Part, RolloutRecord};
use crate::wish::Wish;
use crate::{Peers, State};

/// Leaves room in a request for each host's own intents.
const HOSTS_PER_REQUEST: usize = 1000;
/// Charts are rendered and images read. gRPC's own default is meant for quick calls.
pub const CHART_DEADLINE: std::time::Duration = std::time::Duration::from_mins(10);

/// What one service says of a rollout.
#[derive(Default)]
struct Answer {
    hosts: Vec<(Key, Forecast)>,
    problems: Vec<String>,
    notes: Vec<String>,
}

/// Adds what firmware, network and chart would do. One that the rollout does not need is not asked.
pub async fn add(
    state: &State,
    record: &RolloutRecord,
    stand_ins: &StandIns,
    survey: &mut Survey,
) -> Result<()> {
    let (peers, wish) = (&state.peers, Wish::new(record.name(), &record.spec));
    let nodes = survey.hosts.iter().filter_map(|(key, it)| Some((it.scope.node.as_ref()?, key)));
    let nodes: HashMap<_, _> = nodes.collect();
    let answers = tokio::try_join!(
        ask_firmware(peers, &wish, stand_ins, survey),
        ask_network(peers, &wish, stand_ins, &nodes),
        ask_chart(peers, &wish, stand_ins, &nodes),
    )?;
    for (part, answer) in Part::ALL.into_iter().zip(<[_; 3]>::from(answers)) {
        survey.problems.extend(answer.problems);
        survey.notes.extend(answer.notes);
        for (key, forecast) in answer.hosts {
            if let Some(prospect) = survey.hosts.get_mut(&key) {
                prospect.take_in(part, forecast);
            }
        }
    }
    Ok(())
}

async fn ask_firmware(
    peers: &Peers,
    wish: &Wish<'_>,
    stand_ins: &StandIns,
    survey: &Survey,
) -> Result<Answer> {
    fn of_hosts<M: Named>(resources: &[M], hosts: &[(&Key, &Prospect)]) -> Vec<M> {
        let is_listed = |key: Key| hosts.binary_search_by(|(host, _)| (*host).cmp(&key)).is_ok();
        resources
            .iter()
            .filter(|it| it.metadata().map(Key::of).is_some_and(is_listed))
            .cloned()
            .collect()
    }
    let hosts = survey.hosts.iter().filter(|(_, it)| it.scope.parts.contains(&Part::Firmware));
    let hosts: Vec<_> = hosts.collect();
    let asking: Vec<_> = hosts
        .chunks(HOSTS_PER_REQUEST)
        .map(|hosts| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for (key, prospect) in hosts {
                let Key { namespace, name } = Key::clone(key);
                let host = Metadata { namespace, name, ..Metadata::default() };
                groups.entry(prospect.scope.model).or_default().push(host);
            }
            let group = |(model, hosts)| firmware::AssignmentGroup {
                spec: Some(wish.firmware(model)),
                hosts,
            };
            let request = firmware::PreviewFirmwareRequest {
                bios_intents: of_hosts(&stand_ins.bios_intents, hosts),
                update_intents: of_hosts(&stand_ins.update_intents, hosts),
                update_policies: of_hosts(&stand_ins.update_policies, hosts),
                assignments: groups.into_iter().map(group).collect(),
            };
            let mut client =
                firmware::preview_service_client::PreviewServiceClient::new(peers.firmware.clone());
            async move { gather("firmware", client.preview_firmware(request).await).await }
        })
        .collect();
    let hosts = try_join_all(asking).await?.into_iter().flatten().flat_map(|it| it.hosts);
    let hosts = hosts.filter_map(|it| Some((Key::new(&it.namespace, &it.name), it.assigned?)));
    Ok(Answer { hosts: hosts.collect(), ..Answer::default() })
}

async fn ask_network(
    peers: &Peers,
    wish: &Wish<'_>,
    stand_ins: &StandIns,
    nodes: &HashMap<&String, &Key>,
) -> Result<Answer> {
    let (mut answer, policies) = (Answer::default(), &wish.spec.sriov_policies);
    if policies.is_empty() {
        return Ok(answer);
    }
    let request = network::PreviewLayoutsRequest {
        node_policies: stand_ins.node_policies.clone(),
        nodes: nodes.keys().map(|node| node.to_string()).collect(),
    };
    let mut client =
        network::preview_service_client::PreviewServiceClient::new(peers.network.clone());
    // The service speaks of all policies, and another's mistake is no reason to stop.
    let is_ours = |text: &String| {
        let mut words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"._-".contains(it));
        words.any(|word| policies.iter().any(|name| name == word))
    };
    for reply in gather("network", client.preview_layouts(request).await).await? {
        answer.problems.extend(reply.problems.into_iter().filter(is_ours));
        answer.notes.extend(reply.notes.into_iter().filter(is_ours));
        let held = |it: network::NodeForecast| held_for(wish, nodes, &it.node, it.forecast);
        answer.hosts.extend(reply.nodes.into_iter().filter_map(held));
    }
    Ok(answer)
}

async fn ask_chart(
    peers: &Peers,
    wish: &Wish<'_>,
    stand_ins: &StandIns,
    nodes: &HashMap<&String, &Key>,
) -> Result<Answer> {
    let mut answer = Answer::default();
    if wish.spec.charts.is_empty() {
        return Ok(answer);
    }
    let nodes_asked = nodes.keys().map(|node| node.to_string()).collect();
    let mut request = chart::PreviewDriversRequest { nodes: nodes_asked, ..Default::default() };
    for name in &wish.spec.charts {
        match find(&stand_ins.releases, name) {
            Some(release) => request.releases.push(release.clone()),
            None => request.stored_releases.push(name.clone()),
        }
    }
    let mut request = tonic::Request::new(request);
    request.set_timeout(CHART_DEADLINE);
    let mut client = chart::preview_service_client::PreviewServiceClient::new(peers.chart.clone());
    for reply in gather("chart", client.preview_drivers(request).await).await? {
        answer.problems.extend(reply.problems);
        answer.notes.extend(reply.notes);
        let held = |it: chart::NodeForecast| held_for(wish, nodes, &it.node, it.forecast);
        answer.hosts.extend(reply.nodes.into_iter().filter_map(held));
    }
    Ok(answer)
}

fn held_for(
    wish: &Wish<'_>,
    nodes: &HashMap<&String, &Key>,
    node: &String,
    forecast: Option<Forecast>,
) -> Option<(Key, Forecast)> {
    Some((Key::clone(nodes.get(node)?), forecast.filter(|it| it.held_for == wish.name)?))
}

/// Orders hosts by the round in which their windows could open if all were asked for at once, so
/// that any run of them is spread over the racks. Those that no limit has room for come last.
pub async fn spread(
    state: &State,
    rollout: &str,
    stand_ins: &StandIns,
    survey: &Survey,
    hosts: Vec<Key>,
) -> Result<Vec<Key>> {
    let window = |key: &Key| survey.hosts.get(key)?.window(rollout);
    let (places, windows): (Vec<_>, Vec<_>) =
        hosts.iter().enumerate().filter_map(|(place, key)| Some((place, window(key)?))).unzip();
    if windows.len() < 2 {
        return Ok(hosts);
    }
    let request = maintenance::PreviewWindowsRequest {
        waves: vec![maintenance::Wave { windows }],
        policies: stand_ins.policies.clone(),
        limits: stand_ins.limits.clone(),
        pools: stand_ins.pools.clone(),
    };
    let reply = maintenance_client(&state.peers).preview_windows(request).await;
    let forecasts = gather("maintenance", reply).await?.into_iter().flat_map(|it| it.windows);
    let mut hosts: Vec<_> = hosts.into_iter().map(|key| (0, key)).collect();
    for (place, forecast) in places.into_iter().zip(forecasts) {
        hosts[place].0 = if forecast.round == 0 { u32::MAX } else { forecast.round };
    }
    hosts.sort();
    Ok(hosts.into_iter().map(|(_, key)| key).collect())
}

/// The units of these hosts, or with none, of all hosts.
pub async fn list_units(peers: &Peers, hosts: &[Key]) -> Result<HashMap<Key, Unit>> {
    let target =
        |Key { namespace, name }| Target { node: None, host: Some(HostName { namespace, name }) };
    let request =
        maintenance::ListUnitsRequest { targets: hosts.iter().cloned().map(target).collect() };
    let replies =
        gather("maintenance", maintenance_client(peers).list_units(request).await).await?;
    let keyed = |unit: Unit| {
        let host = unit.target.as_ref()?.host.as_ref()?;
        Some((Key::new(&host.namespace, &host.name), unit))
    };
    Ok(replies.into_iter().flat_map(|it| it.units).filter_map(keyed).collect())
}

fn maintenance_client(
    peers: &Peers,
) -> maintenance::preview_service_client::PreviewServiceClient<rackwright_mesh::Channel> {
    maintenance::preview_service_client::PreviewServiceClient::new(peers.maintenance.clone())
}

/// All messages of a reply, or an error that names the service.
pub async fn gather<T>(service: &str, reply: Result<Response<Streaming<T>>>) -> Result<Vec<T>> {
    let name = |error: Status| {
        let cause = status::describe(&error);
        Status::new(error.code(), format!("cannot ask the {service} service: {cause}"))
    };
    let (mut stream, mut messages) = (reply.map_err(name)?.into_inner(), Vec::new());
    while let Some(message) = stream.message().await.map_err(name)? {
        messages.push(message);
    }
    Ok(messages)
}
