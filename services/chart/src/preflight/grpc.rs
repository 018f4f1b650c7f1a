//! `PreflightService`.

use std::sync::Arc;
use std::time::SystemTime;

use futures::{FutureExt, StreamExt};
use rackwright_mesh::status;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::chart::v1::preflight_service_server::PreflightService;
use rackwright_proto::chart::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_rules::chart::check_preflight;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Key, Proto, resource_service};
use tonic::{Request, Response, Result, Status};

use super::check::{check, resolve};
use super::record::PreflightRecord;
use super::{Candidate, PARALLEL_STEPS, Releases};
use crate::Tools;

pub struct PreflightApi {
    pub verbs: Verbs<Preflights>,
    pub releases: Arc<dyn Releases>,
    pub tools: Option<Arc<Tools>>,
}

resource_service! {
    impl PreflightService, for PreflightApi;
    fields: preflight, preflights;
    apply_preflight(ApplyPreflightRequest) -> ApplyPreflightResponse;
    delete_preflight(DeletePreflightRequest) -> DeletePreflightResponse;
    get_preflight(GetPreflightRequest) -> GetPreflightResponse;
    list_preflights(ListPreflightsRequest) -> ListPreflightsResponse;
    watch_preflights(WatchPreflightsRequest) -> WatchPreflightsStream<WatchPreflightsResponse>;

    async fn run_preflight(&self, request: Request<RunPreflightRequest>) -> Result<Response<RunPreflightResponse>> {
        let RunPreflightRequest { spec, releases } = request.into_inner();
        let spec = spec.unwrap_or_default();
        validate(&spec)?;
        let status = self.run(&spec, &self.select(&releases)?).await;
        Ok(Response::new(RunPreflightResponse { status: Some(status) }))
    }
}

impl PreflightApi {
    fn select(&self, names: &[String]) -> Result<Vec<Candidate>> {
        let unsynced = || Status::unavailable("the gateway has yet to send all releases");
        let mut all = self.releases.candidates().ok_or_else(unsynced)?;
        if let Some(name) =
            names.iter().find(|name| !all.iter().any(|it| it.subject.name == **name))
        {
            return Err(status::not_found("release", name));
        }
        all.retain(|it| names.is_empty() || names.contains(&it.subject.name));
        all.sort_by(|a, b| a.subject.name.cmp(&b.subject.name));
        Ok(all)
    }

    async fn run(&self, spec: &PreflightSpec, candidates: &[Candidate]) -> PreflightStatus {
        let tools = self.tools.as_deref();
        let target = match resolve(tools, spec).await {
            Ok(target) => target,
            Err(error) => return PreflightStatus { error, ..PreflightStatus::default() },
        };
        let checks: Vec<_> =
            candidates.iter().filter_map(|it| Some(check(tools?, &target, it).boxed())).collect();
        let mut findings: Vec<_> =
            futures::stream::iter(checks).buffered(PARALLEL_STEPS).boxed().collect().await;
        for finding in &mut findings {
            finding.transition_time = Some(SystemTime::now().into());
        }
        PreflightStatus { kernel_version: target.kernel, findings, ..PreflightStatus::default() }
    }
}

pub struct Preflights;

impl View for Preflights {
    type Record = PreflightRecord;
    type Message = Preflight;

    fn view(&self, record: &PreflightRecord, _: Reader) -> Preflight {
        let (spec, status) = (Some(record.spec.0.clone()), Some(record.status.0.clone()));
        Preflight { metadata: None, spec, status }
    }
}

impl Kind for Preflights {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Preflight,
        current: Option<&PreflightRecord>,
        _: SystemTime,
    ) -> Result<PreflightRecord> {
        if Key::of(&metadata).namespace != DEFAULT_NAMESPACE {
            return Err(status::invalid("metadata.namespace", "must be empty or default"));
        }
        let spec = Proto(sent.spec.clone().unwrap_or_default());
        // Refusing would not undo an object in Kubernetes, so there the status tells.
        if metadata.origin() != Origin::Kubernetes {
            validate(&spec)?;
        }
        // Verdicts are about one spec, and go with it.
        let kept = current.filter(|it| it.spec == spec).cloned().unwrap_or_default();
        Ok(PreflightRecord { metadata: Proto(metadata), spec, ..kept })
    }

    fn same_spec(a: &PreflightRecord, b: &PreflightRecord) -> bool {
        a.spec == b.spec
    }
}

fn validate(spec: &PreflightSpec) -> Result<()> {
    let violations = check_preflight(spec);
    if violations.is_empty() {
        return Ok(());
    }
    Err(status::invalid_fields(violations.into_iter().map(|it| (it.field, it.message))))
}
