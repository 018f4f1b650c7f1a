//! The gateway's calls to maintenance.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use rackwright_mesh::Channel;
use rackwright_proto::Named;
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::cluster_service_client::ClusterServiceClient;
use rackwright_proto::maintenance::v1::limit_service_client::LimitServiceClient;
use rackwright_proto::maintenance::v1::policy_service_client::PolicyServiceClient;
use rackwright_proto::maintenance::v1::window_service_client::WindowServiceClient;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Change, Cursor, Metadata};
use rackwright_store::Key;
use tonic::Code;

use crate::error::{Error, Result, found};
use crate::session::mirrored;

pub type Changes<M> = BoxStream<'static, Result<(Change, Option<M>, Option<Cursor>)>>;

pub trait Readable: Named {
    fn get(service: &Channel, key: &Key) -> impl Future<Output = Result<Option<Self>>> + Send;
    fn watch(service: &Channel) -> impl Future<Output = Result<Changes<Self>>> + Send;
}

pub trait Writable: Readable {
    /// Returns the resource as stored.
    fn apply(self, service: &Channel) -> impl Future<Output = Result<Self>> + Send;
    fn delete(service: &Channel, metadata: &Metadata) -> impl Future<Output = Result<()>> + Send;
}

macro_rules! verbs {
    ($kind:ty, $field:ident, $client:ident, $get:ident($Get:ident), $watch:ident($Watch:ident)
     $(, $apply:ident($Apply:ident), $delete:ident($Delete:ident))?) => {
        impl Readable for $kind {
            async fn get(service: &Channel, key: &Key) -> Result<Option<Self>> {
                let Key { namespace, name } = key.clone();
                let reply = $client::new(service.clone()).$get($Get { namespace, name }).await;
                Ok(found(reply)?.and_then(|reply| reply.$field))
            }

            async fn watch(service: &Channel) -> Result<Changes<Self>> {
                let stream = $client::new(service.clone()).$watch($Watch::default()).await?.into_inner();
                Ok(stream.map_ok(|it| (it.change(), it.$field, it.cursor)).err_into().boxed())
            }
        }

        $(impl Writable for $kind {
            async fn apply(self, service: &Channel) -> Result<Self> {
                let request = $Apply { $field: Some(self), validate_only: false };
                let reply = $client::new(service.clone()).$apply(request).await?;
                Ok(reply.into_inner().$field.unwrap_or_default())
            }

            async fn delete(service: &Channel, metadata: &Metadata) -> Result<()> {
                let Metadata { namespace, name, uid, origin, .. } = metadata.clone();
                let request = $Delete { namespace, name, uid, origin, forget: false };
                found($client::new(service.clone()).$delete(request).await).map(drop)
            }
        })?
    };
}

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
    Limit, limit, LimitServiceClient,
    get_limit(GetLimitRequest), watch_limits(WatchLimitsRequest),
    apply_limit(ApplyLimitRequest), delete_limit(DeleteLimitRequest)
}
verbs! {
    Cluster, cluster, ClusterServiceClient,
    get_cluster(GetClusterRequest), watch_clusters(WatchClustersRequest),
    apply_cluster(ApplyClusterRequest), delete_cluster(DeleteClusterRequest)
}

/// Deletes a resource, if it comes from Kubernetes.
pub async fn withdraw<M: Writable>(service: &Channel, held: Option<&M>) -> Result<()> {
    match held.and_then(mirrored) {
        Some(metadata) => M::delete(service, metadata).await,
        None => Ok(()),
    }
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
