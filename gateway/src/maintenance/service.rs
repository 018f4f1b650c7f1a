//! The gateway's calls to maintenance.

use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::cluster_service_client::ClusterServiceClient;
use rackwright_proto::maintenance::v1::limit_service_client::LimitServiceClient;
use rackwright_proto::maintenance::v1::policy_service_client::PolicyServiceClient;
use rackwright_proto::maintenance::v1::pool_service_client::PoolServiceClient;
use rackwright_proto::maintenance::v1::window_service_client::WindowServiceClient;
use rackwright_proto::maintenance::v1::*;
use tonic::Code;

use crate::channel::Channel;
use crate::error::{Error, Result, found};
use crate::verbs::verbs;

verbs! {
    Window, window, WindowServiceClient,
    get_window(GetWindowRequest), watch_windows(WatchWindowsRequest)
}
verbs! {
    Claim, claim, ClaimServiceClient,
    get_claim(GetClaimRequest), watch_claims(WatchClaimsRequest),
    apply_claim(ApplyClaimRequest), delete_claim(DeleteClaimRequest)
}
verbs! {
    Policy, policy, PolicyServiceClient,
    get_policy(GetPolicyRequest), watch_policies(WatchPoliciesRequest),
    apply_policy(ApplyPolicyRequest), delete_policy(DeletePolicyRequest)
}
verbs! {
    Pool, pool, PoolServiceClient,
    get_pool(GetPoolRequest), watch_pools(WatchPoolsRequest),
    apply_pool(ApplyPoolRequest), delete_pool(DeletePoolRequest)
}
verbs! {
    Limit, limit, LimitServiceClient,
    get_limit(GetLimitRequest), watch_limits(WatchLimitsRequest),
    apply_limit(ApplyLimitRequest), delete_limit(DeleteLimitRequest)
}
verbs! {
    Cluster, cluster, ClusterServiceClient,
    get_cluster(GetClusterRequest), watch_clusters(WatchClustersRequest),
    apply_cluster(ApplyClusterRequest), delete_cluster(DeleteClusterRequest)
}

pub async fn record_window(service: &Channel, window: Window) -> Result<()> {
    let request = RecordWindowRequest { window: Some(window) };
    WindowServiceClient::new(service.clone()).record_window(request).await?;
    Ok(())
}

pub async fn forget_window(service: &Channel, name: &str) -> Result<()> {
    let request = ForgetWindowRequest { name: name.into() };
    match WindowServiceClient::new(service.clone()).forget_window(request).await {
        // Its claims are still being told.
        Err(status) if status.code() == Code::Unavailable => Err(Error::Stale),
        reply => found(reply).map(drop),
    }
}

pub async fn report_sync(service: &Channel, store_id: &str) -> Result<()> {
    let request = ReportSyncRequest { store_id: store_id.into() };
    WindowServiceClient::new(service.clone()).report_sync(request).await?;
    Ok(())
}
