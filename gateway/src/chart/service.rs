//! The gateway's calls to the chart service.

use rackwright_proto::chart::v1::module_service_client::ModuleServiceClient;
use rackwright_proto::chart::v1::preflight_service_client::PreflightServiceClient;
use rackwright_proto::chart::v1::release_service_client::ReleaseServiceClient;
use rackwright_proto::chart::v1::*;
use rackwright_proto::meta::v1::Metadata;

use crate::channel::Channel;
use crate::error::{Result, found};
use crate::verbs::verbs;

verbs! {
    Release, release, ReleaseServiceClient,
    get_release(GetReleaseRequest), watch_releases(WatchReleasesRequest),
    apply_release(ApplyReleaseRequest), delete_release(DeleteReleaseRequest)
}
verbs! {
    Module, module, ModuleServiceClient,
    get_module(GetModuleRequest), watch_modules(WatchModulesRequest),
    apply_module(ApplyModuleRequest), delete_module(DeleteModuleRequest)
}
verbs! {
    Preflight, preflight, PreflightServiceClient,
    get_preflight(GetPreflightRequest), watch_preflights(WatchPreflightsRequest),
    apply_preflight(ApplyPreflightRequest), delete_preflight(DeletePreflightRequest)
}

pub async fn report_sync(service: &Channel, store_id: &str) -> Result<()> {
    let request = ReportSyncRequest { store_id: store_id.into() };
    ReleaseServiceClient::new(service.clone()).report_sync(request).await?;
    Ok(())
}

/// Drops the record of a release, and undoes nothing.
pub async fn forget_release(service: &Channel, metadata: &Metadata) -> Result<()> {
    let Metadata { namespace, name, uid, origin, .. } = metadata.clone();
    let request = DeleteReleaseRequest { namespace, name, uid, origin, forget: true };
    found(ReleaseServiceClient::new(service.clone()).delete_release(request).await).map(drop)
}
