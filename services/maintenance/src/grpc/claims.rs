//! `ClaimService`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_mesh::{Caller, Role, status};
use rackwright_proto::maintenance::v1::claim_service_server::ClaimService;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::{Named, claim_name};
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Key, resource_service};
use tonic::{Request, Response, Result, Status};

use super::intake::{require_live, take_claim, take_report};
use super::{actor, check_length, check_reason};
use crate::history;
use crate::record::{ClaimRecord, duration, node_key};
use crate::schedule::{HOME, Unfit, check_target};
use crate::scheduler::Scheduler;

const DEFAULT_EMERGENCY: Duration = Duration::from_hours(1);
const LONGEST_EMERGENCY: Duration = Duration::from_hours(24);

pub struct ClaimApi {
    pub verbs: Verbs<Claims>,
}

resource_service! {
    impl ClaimService, for ClaimApi;
    fields: claim, claims;
    apply_claim(ApplyClaimRequest) -> ApplyClaimResponse;
    delete_claim(DeleteClaimRequest) -> DeleteClaimResponse;
    get_claim(GetClaimRequest) -> GetClaimResponse;
    list_claims(ListClaimsRequest) -> ListClaimsResponse;
    watch_claims(WatchClaimsRequest) -> WatchClaimsStream<WatchClaimsResponse>;

    async fn renew_claim(&self, request: Request<RenewClaimRequest>) -> Result<Response<RenewClaimResponse>> {
        let (key, now) = (Key::new(&request.get_ref().namespace, &request.get_ref().name), SystemTime::now());
        let caller = Caller::of(&request);
        let claim = self.verbs.edit(&key, |claim| {
            Claims::check_caller(caller, claim)?;
            require_live(claim).map(|()| claim.inbox.renewed = Some(now))
        });
        Ok(Response::new(RenewClaimResponse { claim: Some(claim.await?) }))
    }

    async fn report_claim(&self, request: Request<ReportClaimRequest>) -> Result<Response<ReportClaimResponse>> {
        let (report, now) = (request.get_ref(), SystemTime::now());
        check_length("message", &report.message)?;
        let windows = &self.verbs.kind().0.records.windows;
        let take = |claim: &mut ClaimRecord| {
            Claims::check_caller(Caller::of(&request), claim)?;
            take_report(claim, report, now)?;
            // A failure goes straight to the window, since the owner may release the claim at once.
            let window = windows.get(&Key::new(HOME, &claim.status.window)).filter(|_| report.report() == Report::Failed);
            let Some(window) = window else { return Ok(Vec::new()) };
            let mut doomed = window.record.clone();
            doomed.inbox.doomed.get_or_insert_with(|| claim.failure());
            Ok(vec![windows.put(window.key.clone(), Some(window.revision), doomed)?])
        };
        let claim = self.verbs.edit_with(&Key::new(&report.namespace, &report.name), take).await?;
        Ok(Response::new(ReportClaimResponse { claim: Some(claim) }))
    }

    async fn approve_claim(&self, request: Request<ApproveClaimRequest>) -> Result<Response<ApproveClaimResponse>> {
        let ApproveClaimRequest { namespace, name, reason, actor: who } = request.get_ref();
        let who = actor(Caller::of(&request), who)?;
        check_length("reason", reason)?;
        let approve = |claim: &mut ClaimRecord| _ = claim.inbox.approved_by.get_or_insert_with(|| who.clone());
        let claim = self.decide(&Key::new(namespace, name), Action::Approved, &who, reason, approve).await?;
        Ok(Response::new(ApproveClaimResponse { claim: Some(claim) }))
    }

    async fn deny_claim(&self, request: Request<DenyClaimRequest>) -> Result<Response<DenyClaimResponse>> {
        let DenyClaimRequest { namespace, name, reason, actor: who } = request.get_ref();
        let who = actor(Caller::of(&request), who)?;
        check_reason(reason)?;
        let deny = |claim: &mut ClaimRecord| claim.inbox.denied_because = Some(format!("denied by {who}: {reason}"));
        let claim = self.decide(&Key::new(namespace, name), Action::Denied, &who, reason, deny).await?;
        Ok(Response::new(DenyClaimResponse { claim: Some(claim) }))
    }

    async fn expedite_claim(&self, request: Request<ExpediteClaimRequest>) -> Result<Response<ExpediteClaimResponse>> {
        let ExpediteClaimRequest { namespace, name, reason, actor: who, duration: length } = request.get_ref();
        let who = actor(Caller::of(&request), who)?;
        check_reason(reason)?;
        let length = if length.is_some() { duration(*length) } else { Some(DEFAULT_EMERGENCY) };
        let length = length.filter(|length| !length.is_zero() && *length <= LONGEST_EMERGENCY);
        let until = SystemTime::now() + length.ok_or_else(|| status::invalid("duration", "must be above zero and at most a day"))?;
        let expedite = |claim: &mut ClaimRecord| claim.inbox.emergency_until = Some(until);
        let claim = self.decide(&Key::new(namespace, name), Action::Expedited, &who, reason, expedite).await?;
        Ok(Response::new(ExpediteClaimResponse { claim: Some(claim) }))
    }
}

impl ClaimApi {
    /// Records a person's decision on a queued claim, together with its entry in the history.
    async fn decide(
        &self,
        key: &Key,
        action: Action,
        who: &str,
        reason: &str,
        change: impl Fn(&mut ClaimRecord),
    ) -> Result<Claim> {
        let history = &self.verbs.kind().0.records.history;
        let decide = |claim: &mut ClaimRecord| {
            let before = claim.inbox.clone();
            change(claim);
            if claim.inbox == before {
                return Ok(Vec::new());
            }
            if !claim.is_queued() {
                return Err(status::unmet(
                    "status.state",
                    format!("claim {key} is no longer queued"),
                ));
            }
            let entry =
                history::entry(action, claim.spec.target.clone(), reason, SystemTime::now());
            Ok(vec![history::add(
                history,
                Entry { owner: claim.spec.owner.clone(), actor: who.into(), ..entry },
            )?])
        };
        self.verbs.edit_with(key, decide).await
    }
}

pub struct Claims(pub Arc<Scheduler>);

impl View for Claims {
    type Record = ClaimRecord;
    type Message = Claim;

    fn view(&self, claim: &ClaimRecord, _: Reader) -> Claim {
        let status = ClaimStatus {
            message: self.0.explain(&claim.status.message),
            expire_time: claim.expiry().map(Into::into),
            approved_by: claim.inbox.approved_by.clone().unwrap_or_default(),
            emergency_until: claim.inbox.emergency_until.map(Into::into),
            ..claim.status.0.clone()
        };
        Claim { metadata: None, spec: Some(claim.spec.0.clone()), status: Some(status) }
    }
}

impl Kind for Claims {
    fn complete(sent: &mut Claim) -> Result<()> {
        let name =
            claim_name(sent.spec.as_ref().ok_or_else(|| status::invalid("spec", "is required"))?);
        let metadata = sent.metadata_mut();
        if !metadata.name.is_empty() && metadata.name != name {
            return Err(status::invalid(
                "metadata.name",
                format!("must be empty or {name}, as the owner and target give it"),
            ));
        }
        metadata.name = name;
        Ok(())
    }

    fn admit(
        &self,
        metadata: Metadata,
        sent: &Claim,
        current: Option<&ClaimRecord>,
        now: SystemTime,
    ) -> Result<ClaimRecord> {
        let claim = take_claim(metadata, sent.spec.clone().unwrap_or_default(), current, now)?;
        if current.is_none() && !claim.is_from_kubernetes() {
            self.check_target(&claim.spec)?;
        }
        Ok(claim)
    }

    /// A service's owners are `ROLE` and `ROLE/...`. The gateway files for Kubernetes objects.
    fn check_caller(caller: Caller, claim: &ClaimRecord) -> Result<()> {
        let owner = &claim.spec.owner;
        let is_of = |role: Role| owner.split('/').next() == Some(role.name());
        let role = match caller {
            Caller::Local | Caller::Certified(Role::Admin) => return Ok(()),
            Caller::Certified(role) => role,
            Caller::Anonymous => return caller.require(Role::Admin),
        };
        let is_own = match role {
            Role::Gateway => claim.is_from_kubernetes() && !Role::SERVICES.into_iter().any(is_of),
            service => is_of(service),
        };
        if is_own {
            return Ok(());
        }
        let cause = format!("the {role} role may not touch a claim of {owner:.100}");
        Err(Status::permission_denied(cause))
    }

    fn same_spec(a: &ClaimRecord, b: &ClaimRecord) -> bool {
        a.spec == b.spec
    }
}

impl Claims {
    /// Refuses what waiting will not mend.
    fn check_target(&self, spec: &ClaimSpec) -> Result<()> {
        let node = spec.target.as_ref().and_then(|target| target.node.as_ref());
        if spec.no_change
            || spec.passive
            || !spec.hold.is_empty()
            || !spec.reboot
                && node.is_some_and(|node| self.0.records.nodes.get(&node_key(node)).is_some())
        {
            return Ok(());
        }
        match check_target(&self.0.fleet(), spec) {
            Err(unfit @ Unfit::Unknown(_)) => Err(status::unmet("spec.target", unfit.to_string())),
            Err(unfit @ Unfit::NoRebooter(_)) => {
                Err(status::unmet("spec.reboot", unfit.to_string()))
            }
            _ => Ok(()),
        }
    }
}
