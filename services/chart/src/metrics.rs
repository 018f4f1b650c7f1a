//! The special resource operator's metrics.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound::Unbounded;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::IntGaugeVec;
use rackwright_mesh::metrics::gauge;
use rackwright_proto::chart::v1::{ObjectState, ObjectStatus};

use crate::State;
use crate::cluster::{Live, PodSight, Selection};
use crate::desired::{Kind, OWNED_LABEL};

const COUNT_AT_MOST_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Metric {
    Managed,
    States,
    Kinds,
    Nodes,
}

static GAUGES: LazyLock<[IntGaugeVec; 4]> = LazyLock::new(|| {
    [
        gauge("sro_managed_resources_total", "The number of releases.", &[]),
        gauge("sro_states_completed_info", "1 if a state is done.", &["specialresource", "state"]),
        gauge(
            "sro_kind_completed_info",
            "1 if an object is ready.",
            &["specialresource", "kind", "name", "namespace"],
        ),
        gauge(
            "sro_used_nodes",
            "The nodes that a workload runs on.",
            &["cr", "kind", "name", "namespace", "nodes"],
        ),
    ]
});

type Series = HashMap<(Metric, Vec<String>), i64>;

pub async fn keep_current(state: Arc<State>) {
    let (mut changes, mut shown) = (state.changes.subscribe(), Series::new());
    loop {
        let series = series(&state);
        for ((metric, labels), value) in &series {
            GAUGES[*metric as usize].with_label_values(labels).set(*value);
        }
        for (metric, labels) in shown.keys().filter(|it| !series.contains_key(it)) {
            let _ = GAUGES[*metric as usize].remove_label_values(labels);
        }
        shown = series;
        tokio::time::sleep(COUNT_AT_MOST_EVERY).await;
        if changes.changed().await.is_err() {
            return;
        }
    }
}

fn series(state: &State) -> Series {
    let releases = state.releases.scan(Unbounded, usize::MAX, |_| true);
    let mut series = Series::from([((Metric::Managed, Vec::new()), releases.len() as i64)]);
    for release in releases {
        let (name, status) = (&release.key.name, &release.record.status);
        for it in &status.states {
            series
                .insert((Metric::States, vec![name.clone(), it.template.clone()]), it.done.into());
        }
        for it in status.objects.iter().filter(|it| it.state() != ObjectState::Skipped) {
            let labels = [name, &it.kind, &it.name, &it.namespace].map(String::clone).to_vec();
            if let Some(nodes) = nodes_of(it, state) {
                series.insert((Metric::Nodes, [labels.clone(), vec![nodes]].concat()), 1);
            }
            series.insert((Metric::Kinds, labels), (it.state() == ObjectState::Ready).into());
        }
    }
    series
}

fn nodes_of(object: &ObjectStatus, state: &State) -> Option<String> {
    let (feeds, kind) =
        (&state.tools.as_ref()?.feeds, Kind::new(&object.api_version, &object.kind));
    let workloads = feeds.peek::<Live>(&Selection::labelled(&kind, OWNED_LABEL));
    let workload =
        workloads.filter(|_| kind.group() == "apps")?.get(&object.namespace, &object.name)?;
    let pods = feeds.peek::<PodSight>(&Selection::pods(&object.namespace))?.all();
    // By labels alone, since a Deployment's pods belong to its ReplicaSets.
    let own =
        pods.values().filter(|pod| workload.governs(&pod.labels, None) && !pod.node.is_empty());
    let nodes: BTreeSet<_> = own.map(|pod| pod.node.as_str()).collect();
    (!nodes.is_empty()).then(|| Vec::from_iter(nodes).join(","))
}
