//! `ReleaseService`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use rackwright_mesh::{Caller, Role, status};
use rackwright_proto::chart::v1::release_service_server::ReleaseService;
use rackwright_proto::chart::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::chart::check_release;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Proto, resource_service};
use tonic::{Request, Response, Result};

use super::hide_credentials;
use crate::State;
use crate::record::ReleaseRecord;

pub struct ReleaseApi {
    pub verbs: Verbs<Releases>,
    pub state: Arc<State>,
}

resource_service! {
    impl ReleaseService, for ReleaseApi;
    fields: release, releases;
    apply_release(ApplyReleaseRequest) -> ApplyReleaseResponse;
    delete_release(DeleteReleaseRequest) -> DeleteReleaseResponse;
    get_release(GetReleaseRequest) -> GetReleaseResponse;
    list_releases(ListReleasesRequest) -> ListReleasesResponse;
    watch_releases(WatchReleasesRequest) -> WatchReleasesStream<WatchReleasesResponse>;

    async fn report_sync(&self, request: Request<ReportSyncRequest>) -> Result<Response<ReportSyncResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        if request.get_ref().store_id != self.state.releases.store().id() {
            return Err(status::unmet("store_id", "the releases were sent to another store"));
        }
        self.state.is_synced.store(true, Ordering::Relaxed);
        self.state.stirred.notify_one();
        Ok(Response::new(ReportSyncResponse {}))
    }
}

pub struct Releases;

impl View for Releases {
    type Record = ReleaseRecord;
    type Message = Release;

    fn view(&self, release: &ReleaseRecord, reader: Reader) -> Release {
        let (mut spec, mut status) = (release.spec.0.clone(), release.status.0.clone());
        status.digest = release.digest().into();
        hide_credentials(&mut spec.chart);
        spec.dependencies.iter_mut().for_each(|it| hide_credentials(&mut it.chart));
        if reader != Reader::Author {
            status.missing_dependencies.iter_mut().for_each(|it| it.manifest.clear());
        }
        Release { metadata: None, spec: Some(spec), status: Some(status) }
    }

    /// Values are where charts take their licence keys and passwords.
    fn conceal(release: &mut Release) {
        if let Some(spec) = &mut release.spec {
            spec.values_json.clear();
            spec.document_json.clear();
            spec.dependencies.iter_mut().for_each(|it| it.values_json.clear());
        }
    }
}

impl Kind for Releases {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &Release,
        current: Option<&ReleaseRecord>,
        _: SystemTime,
    ) -> Result<ReleaseRecord> {
        let mut spec = sent.spec.clone().unwrap_or_default();
        // An object that cannot be read must not let a held driver loose.
        if let Some(current) =
            current.filter(|_| !spec.unreadable.is_empty() && spec.rollout.is_empty())
        {
            spec.rollout.clone_from(&current.spec.rollout);
        }
        super::admit(&metadata, spec.owner.as_ref(), check_release(&metadata.name, &spec))?;
        let (metadata, spec) = (Proto(metadata), Proto(spec));
        let mut next = ReleaseRecord { metadata, spec, ..current.cloned().unwrap_or_default() };
        // Kubernetes keeps the generation when only an annotation changes.
        if current.is_some_and(|it| it.spec != next.spec) {
            next.digest.clear();
        }
        Ok(next)
    }

    fn same_spec(a: &ReleaseRecord, b: &ReleaseRecord) -> bool {
        a.spec == b.spec
    }
}
