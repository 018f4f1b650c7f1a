//! repairman's MaintenanceSelectors, each as one request for every node that it selects.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::Node;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::repairman::{
    CLIENT_LABEL, MaintenanceRequest, MaintenanceRequestSpec, MaintenanceSelector, RequestState,
    RequestType, SelectedNode, selector_status,
};
use rackwright_manifests::sriov::keys::STATE_ANNOTATION;
use rackwright_store::Key;
use ring::digest::{SHA256, digest};

use super::Session;
use crate::cache::Cached;
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::metrics::count_write;
use crate::notices::Notices;
use crate::patch::{delete_unchanged, post_params};
use crate::queue::{Next, Reconciler};

/// A request is in no namespace, so a selector cannot be its owner. These two stand in for that.
const UID_LABEL: &str = "maintenance.rackwright.io/selector-uid";
const NAME_ANNOTATION: &str = "maintenance.rackwright.io/selector";
/// Leaves room in a name for the suffix.
const LONGEST_STEM: usize = 40;
const MOST_WRITES_AT_ONCE: usize = 100;

pub type NodeMetadata = PartialObjectMeta<Node>;

impl Cached for NodeMetadata {
    fn trim(&mut self) {
        self.metadata.managed_fields = None;
        self.metadata
            .annotations
            .iter_mut()
            .for_each(|all| all.retain(|key, _| key == STATE_ANNOTATION));
    }
}

/// The selector that filed a request.
pub fn selector_of(request: &ObjectMeta) -> Option<Key> {
    let (namespace, name) = request.annotations.as_ref()?.get(NAME_ANNOTATION)?.split_once('/')?;
    Some(Key::new(namespace, name))
}

#[derive(Default)]
pub struct Plan<'a> {
    pub file: Vec<MaintenanceRequest>,
    pub withdraw: Vec<&'a MaintenanceRequest>,
    pub progress: Vec<SelectedNode>,
}

/// `filed` are the requests of any selector of this name. An invalid selector changes nothing.
pub fn plan<'a>(
    selector: Option<&MaintenanceSelector>,
    nodes: &[&ObjectMeta],
    filed: &[&'a MaintenanceRequest],
) -> Plan<'a> {
    let selector = selector.filter(|it| it.meta().deletion_timestamp.is_none());
    let rule = selector.map_or(Ok(None), |it| it.spec.selector());
    let matches = |node: &ObjectMeta| {
        let value_of = |label: &str| node.labels.as_ref()?.get(label).map(String::as_str);
        matches!(&rule, Ok(Some(rule)) if rule.matches(value_of))
    };
    let selected =
        nodes.iter().filter(|node| matches(node)).filter_map(|node| node.name.as_deref());
    let mut plan = Plan {
        file: selected.filter_map(|node| Some(request_for(selector?, node))).collect(),
        ..Plan::default()
    };
    let wanted: HashSet<_> = plan.file.iter().map(ResourceExt::name_any).collect();
    let existing: HashSet<_> = filed.iter().map(|request| request.name_any()).collect();
    plan.file.retain(|request| !existing.contains(&request.name_any()));

    for &request in filed {
        let own =
            selector.is_some_and(|it| request.labels().get(UID_LABEL) == it.meta().uid.as_ref());
        let unwanted = !own || rule.is_ok() && !wanted.contains(&request.name_any());
        if unwanted && request.state() == RequestState::Pending {
            plan.withdraw.push(request);
        } else if own {
            plan.progress.push(progress_of(request));
        }
    }
    plan.progress.extend(plan.file.iter().map(progress_of));
    plan
}

fn progress_of(request: &MaintenanceRequest) -> SelectedNode {
    SelectedNode {
        name: request.spec.name.clone(),
        request: request.name_any(),
        state: request.state().into(),
    }
}

/// Its name follows from the selector's UID and the node, so the API server refuses a second one.
fn request_for(selector: &MaintenanceSelector, node: &str) -> MaintenanceRequest {
    let uid = selector.uid().unwrap_or_default();
    let suffix = hex::encode(&digest(&SHA256, format!("{uid}\n{node}").as_bytes()).as_ref()[..8]);
    let stem = node[..node.floor_char_boundary(LONGEST_STEM)].replace('.', "-");
    let spec = MaintenanceRequestSpec {
        name: node.into(),
        type_: RequestType::Node.into(),
        state: RequestState::Pending.into(),
    };
    let mut request = MaintenanceRequest::new(&format!("{stem}-{suffix}"), spec);
    // The client library finds its requests by this label.
    let client = selector.labels().get_key_value(CLIENT_LABEL);
    request.labels_mut().extend(client.map(|(label, client)| (label.clone(), client.clone())));
    request.labels_mut().insert(UID_LABEL.into(), uid);
    request.annotations_mut().insert(NAME_ANNOTATION.into(), selector.key().to_string());
    request
}

pub struct Selectors(pub Arc<Session>);

impl Reconciler for Selectors {
    const KIND: &'static str = "MaintenanceSelector";
    type Memory = Notices;

    async fn reconcile(&self, key: &Key, notices: &mut Notices) -> Result<Next> {
        let session = &*self.0;
        if !session.cluster.serves(key) {
            return Ok(Next::Done);
        }
        let object = session.selectors.cache.get(key);
        let selector = object.as_ref().map(|it| notices.read(&session.outbox, it)).transpose()?;
        let (nodes, filed) = (session.nodes.all(), session.requests.cache.referring_to(key));
        let nodes: Vec<_> = nodes.iter().map(|node| node.meta()).collect();
        let filed: Vec<_> = filed.iter().filter_map(|request| request.0.as_ref().ok()).collect();
        let Plan { file, withdraw, progress } = plan(selector, &nodes, &filed);

        if selector.is_none() && !withdraw.is_empty() {
            session.cluster.confirm_gone::<Guard<MaintenanceSelector>>(key).await?;
        }
        for request in withdraw.iter().take(MOST_WRITES_AT_ONCE) {
            match delete_unchanged(&session.cluster, *request).await {
                // It may just have been approved. The change wakes this selector again.
                Err(Error::Stale) => {}
                deleted => deleted?,
            }
        }
        for request in file.iter().take(MOST_WRITES_AT_ONCE) {
            count_write::<MaintenanceRequest>("create");
            match session.cluster.served().create(&post_params(), request).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => {}
                created => drop(created?),
            }
        }

        let Some(selector) = selector else { return Ok(Next::Done) };
        let status = Some(selector_status(selector, progress, SystemTime::now()));
        if status != selector.status {
            session
                .selectors
                .replace_status(
                    &session.cluster,
                    &MaintenanceSelector { status, ..selector.clone() },
                )
                .await?;
        }
        Ok(if file.len() > MOST_WRITES_AT_ONCE {
            Next::After(Duration::ZERO)
        } else {
            session.rest()
        })
    }
}
