//! What maintenance tells of a host and its node: their history, and the claims on them.

use std::collections::BTreeMap;
use std::time::Duration;

use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::history_service_client::HistoryServiceClient;
use rackwright_proto::maintenance::v1::preview_service_client::PreviewServiceClient;
use rackwright_proto::maintenance::v1::*;
use rackwright_store::Key;
use tonic::Result;

use super::{Story, reason, sentence};
use crate::Peers;

pub(super) async fn node(peers: &Peers, host: &Key) -> Result<Option<NodeName>> {
    let Key { namespace, name } = host.clone();
    let targets = vec![Target { host: Some(HostName { namespace, name }), node: None }];
    let mut client = PreviewServiceClient::new(peers.maintenance.clone());
    let mut replies = client.list_units(ListUnitsRequest { targets }).await?.into_inner();
    while let Some(reply) = replies.message().await? {
        if let Some(node) = reply.units.into_iter().find_map(|unit| unit.target?.node) {
            return Ok(Some(node));
        }
    }
    Ok(None)
}

pub(super) async fn story(peers: &Peers, host: &Key, node: Option<&NodeName>) -> Result<Story> {
    let node_key = |node: &NodeName| Key::new(&node.cluster, &node.name);
    let is_about_it = |target: Option<&Target>| match target {
        Some(Target { host: Some(it), .. }) => Key::new(&it.namespace, &it.name) == *host,
        Some(Target { node: Some(it), .. }) => Some(node_key(it)) == node.map(node_key),
        _ => false,
    };
    let mut story = Story::default();

    // Their names sort by time.
    let mut history = BTreeMap::new();
    let selectors =
        [Some(format!("host={}", host.name)), node.map(|it| format!("node={}", it.name))];
    for selector in selectors.into_iter().flatten() {
        for entry in entries(peers, selector).await? {
            history.insert(entry.metadata.as_ref().map(|it| it.name.clone()), entry);
        }
    }
    for entry in history.values().filter(|it| is_about_it(it.target.as_ref())) {
        story.happened(entry.time, &reason(entry.action().as_str_name(), "ACTION_"), words(entry));
    }

    let mut client = ClaimServiceClient::new(peers.maintenance.clone());
    let mut request = ListClaimsRequest::default();
    loop {
        let page = client.list_claims(request.clone()).await?.into_inner();
        for claim in page.claims {
            if is_about_it(claim.spec.as_ref().and_then(|spec| spec.target.as_ref())) {
                tell_of_claim(claim, &mut story);
            }
        }
        if page.next_page_token.is_empty() {
            return Ok(story);
        }
        request.page_token = page.next_page_token;
    }
}

async fn entries(peers: &Peers, label_selector: String) -> Result<Vec<Entry>> {
    let mut client = HistoryServiceClient::new(peers.maintenance.clone());
    let mut request = ListEntriesRequest { label_selector, ..ListEntriesRequest::default() };
    let mut entries = Vec::new();
    loop {
        let page = client.list_entries(request.clone()).await?.into_inner();
        entries.extend(page.entries);
        if page.next_page_token.is_empty() {
            return Ok(entries);
        }
        request.page_token = page.next_page_token;
    }
}

fn words(entry: &Entry) -> String {
    let subject = if entry.owner.is_empty() { &entry.window } else { &entry.owner };
    let duration = entry.duration.and_then(|it| Duration::try_from(it).ok());
    let whole_seconds =
        |it: Duration| humantime::format_duration(Duration::from_secs(it.as_secs()));
    let details = [
        (!entry.actor.is_empty()).then(|| format!("by {}", entry.actor)),
        duration.map(|it| format!("open for {}", whole_seconds(it))),
        (entry.reboots > 0).then(|| format!("reboots: {}", entry.reboots)),
    ];
    let words = sentence([subject, &entry.reason]);
    match Vec::from_iter(details.into_iter().flatten()).join(", ") {
        details if details.is_empty() => words,
        details => format!("{words} ({details})"),
    }
}

fn tell_of_claim(Claim { metadata, spec, status }: Claim, story: &mut Story) {
    use ClaimState::{Denied, Done, Expired, Failed, Unspecified};
    let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
    let filed = metadata.and_then(|it| it.create_time);
    story.happened(filed, "Claimed", sentence([&spec.owner, &spec.reason]));
    let state = match status.state() {
        Done | Failed | Denied | Expired => return,
        Unspecified => ClaimState::Queued,
        state => state,
    };
    let message = sentence([&format!("the claim of {}", spec.owner), &status.message]);
    story.waits(filed, &reason(state.as_str_name(), "CLAIM_STATE_"), message);
}
