//! The gateway's calls to the rollout service.

use rackwright_proto::rollout::v1::rollout_service_client::RolloutServiceClient;
use rackwright_proto::rollout::v1::*;

use crate::channel::Channel;
use crate::error::Result;
use crate::verbs::verbs;

verbs! {
    Rollout, rollout, RolloutServiceClient,
    get_rollout(GetRolloutRequest), watch_rollouts(WatchRolloutsRequest),
    apply_rollout(ApplyRolloutRequest), delete_rollout(DeleteRolloutRequest)
}

pub async fn report_sync(service: &Channel, store_id: &str) -> Result<()> {
    let request = ReportSyncRequest { store_id: store_id.into() };
    RolloutServiceClient::new(service.clone()).report_sync(request).await?;
    Ok(())
}
