//! `BiosIntentService`, `UpdateIntentService` and `UpdatePolicyService`.

use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::Named;
use rackwright_proto::firmware::v1::bios_intent_service_server::BiosIntentService;
use rackwright_proto::firmware::v1::update_intent_service_server::UpdateIntentService;
use rackwright_proto::firmware::v1::update_policy_service_server::UpdatePolicyService;
use rackwright_proto::firmware::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_rules::{self as rules, Violation};
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Collection, Key, Proto, resource_service};
use tonic::Result;

use super::secrets::{drop_passwords, hide_credentials, hide_secrets};
use crate::intent::{BiosIntentRecord, PolicyRecord, UpdateIntentRecord};
use crate::record::FirmwareRecord;

pub struct BiosIntentApi {
    pub verbs: Verbs<BiosIntents>,
}

resource_service! {
    impl BiosIntentService, for BiosIntentApi;
    fields: bios_intent, bios_intents;
    apply_bios_intent(ApplyBiosIntentRequest) -> ApplyBiosIntentResponse;
    delete_bios_intent(DeleteBiosIntentRequest) -> DeleteBiosIntentResponse;
    get_bios_intent(GetBiosIntentRequest) -> GetBiosIntentResponse;
    list_bios_intents(ListBiosIntentsRequest) -> ListBiosIntentsResponse;
    watch_bios_intents(WatchBiosIntentsRequest) -> WatchBiosIntentsStream<WatchBiosIntentsResponse>;
}

pub struct BiosIntents(pub Collection<FirmwareRecord>);

impl View for BiosIntents {
    type Record = BiosIntentRecord;
    type Message = BiosIntent;

    fn view(&self, intent: &BiosIntentRecord, _: Reader) -> BiosIntent {
        let mut spec = intent.spec.0.clone();
        hide_secrets(&self.0, &Key::of(&intent.metadata), &mut spec.settings);
        BiosIntent { metadata: None, spec: Some(spec) }
    }
}

impl Kind for BiosIntents {
    fn complete(sent: &mut BiosIntent) -> Result<()> {
        sent.metadata_mut().annotations.clear();
        Ok(())
    }

    fn admit(
        &self,
        metadata: Metadata,
        sent: &BiosIntent,
        _: Option<&BiosIntentRecord>,
        _: SystemTime,
    ) -> Result<BiosIntentRecord> {
        let mut spec = sent.spec.clone().unwrap_or_default();
        drop_passwords(&self.0, &Key::of(&metadata), &mut spec.settings);
        refuse(&metadata, rules::check_bios_intent(&spec))?;
        Ok(BiosIntentRecord { metadata: Proto(metadata), spec: Proto(spec) })
    }

    fn same_spec(a: &BiosIntentRecord, b: &BiosIntentRecord) -> bool {
        a.spec == b.spec
    }
}

pub struct UpdateIntentApi {
    pub verbs: Verbs<UpdateIntents>,
}

resource_service! {
    impl UpdateIntentService, for UpdateIntentApi;
    fields: update_intent, update_intents;
    apply_update_intent(ApplyUpdateIntentRequest) -> ApplyUpdateIntentResponse;
    delete_update_intent(DeleteUpdateIntentRequest) -> DeleteUpdateIntentResponse;
    get_update_intent(GetUpdateIntentRequest) -> GetUpdateIntentResponse;
    list_update_intents(ListUpdateIntentsRequest) -> ListUpdateIntentsResponse;
    watch_update_intents(WatchUpdateIntentsRequest) -> WatchUpdateIntentsStream<WatchUpdateIntentsResponse>;
}

pub struct UpdateIntents;

impl View for UpdateIntents {
    type Record = UpdateIntentRecord;
    type Message = UpdateIntent;

    fn view(&self, intent: &UpdateIntentRecord, _: Reader) -> UpdateIntent {
        UpdateIntent { metadata: None, spec: Some(intent.spec.0.clone()), recorded: None }
    }

    fn conceal(intent: &mut UpdateIntent) {
        intent.spec.iter_mut().for_each(|spec| hide_credentials(&mut spec.updates));
    }
}

impl Kind for UpdateIntents {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &UpdateIntent,
        _: Option<&UpdateIntentRecord>,
        _: SystemTime,
    ) -> Result<UpdateIntentRecord> {
        let spec = Proto(sent.spec.clone().unwrap_or_default());
        refuse(&metadata, rules::check_update_intent(&spec))?;
        let recorded = Proto(sent.recorded.clone().unwrap_or_default());
        Ok(UpdateIntentRecord { metadata: Proto(metadata), spec, recorded })
    }

    fn same_spec(a: &UpdateIntentRecord, b: &UpdateIntentRecord) -> bool {
        a.spec == b.spec
    }
}

pub struct PolicyApi {
    pub verbs: Verbs<Policies>,
}

resource_service! {
    impl UpdatePolicyService, for PolicyApi;
    fields: update_policy, update_policies;
    apply_update_policy(ApplyUpdatePolicyRequest) -> ApplyUpdatePolicyResponse;
    delete_update_policy(DeleteUpdatePolicyRequest) -> DeleteUpdatePolicyResponse;
    get_update_policy(GetUpdatePolicyRequest) -> GetUpdatePolicyResponse;
    list_update_policies(ListUpdatePoliciesRequest) -> ListUpdatePoliciesResponse;
    watch_update_policies(WatchUpdatePoliciesRequest) -> WatchUpdatePoliciesStream<WatchUpdatePoliciesResponse>;
}

pub struct Policies;

impl View for Policies {
    type Record = PolicyRecord;
    type Message = UpdatePolicy;

    fn view(&self, policy: &PolicyRecord, _: Reader) -> UpdatePolicy {
        UpdatePolicy { metadata: None, spec: Some(policy.spec.0) }
    }
}

impl Kind for Policies {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &UpdatePolicy,
        _: Option<&PolicyRecord>,
        _: SystemTime,
    ) -> Result<PolicyRecord> {
        let spec = Proto(sent.spec.unwrap_or_default());
        refuse(&metadata, rules::check_update_policy(&spec))?;
        Ok(PolicyRecord { metadata: Proto(metadata), spec })
    }

    fn same_spec(a: &PolicyRecord, b: &PolicyRecord) -> bool {
        a.spec == b.spec
    }
}

/// Refusing would not undo an object in Kubernetes, so there the plan reports what is wrong.
fn refuse(metadata: &Metadata, violations: Vec<Violation>) -> Result<()> {
    if violations.is_empty() || metadata.origin() == Origin::Kubernetes {
        return Ok(());
    }
    Err(status::invalid_fields(violations.into_iter().map(|it| (it.field, it.message))))
}
