//! What inventory tells of a host.

use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::{GetHostRequest, Host};
use rackwright_store::Key;
use tonic::Result;

use super::{Story, reason};
use crate::Peers;

pub(super) async fn story(peers: &Peers, host: &Key) -> Result<Story> {
    let Key { namespace, name } = host.clone();
    let mut client = HostServiceClient::new(peers.inventory.clone());
    let reply = client.get_host(GetHostRequest { namespace, name }).await?;
    let Host { spec, status, .. } = reply.into_inner().host.unwrap_or_default();
    let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());

    let mut story = Story::default();
    for event in &status.events {
        story.happened(event.time, &event.reason, &event.message);
    }
    if spec.paused {
        story.waits(None, "Paused", "nothing is done until its pause is lifted");
    } else if spec.detach.is_some() {
        story.waits(None, "Detached", "its BMC is left alone until it is attached again");
    } else if let Some(activity) = &status.activity {
        let step = reason(activity.step().as_str_name(), "STEP_");
        let message = if activity.message.is_empty() { "under way" } else { &activity.message };
        story.waits(activity.start_time, &step, message);
    }
    for hold in spec.reboots.iter().filter(|it| it.hold) {
        story.waits(None, "HeldOff", format!("{} keeps it powered off", hold.id));
    }
    story.waits(None, "Error", &status.error_message);
    Ok(story)
}
