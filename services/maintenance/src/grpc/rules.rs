//! `PolicyService`, `PoolService` and `LimitService`.

use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::maintenance::v1::limit_service_server::LimitService;
use rackwright_proto::maintenance::v1::policy_service_server::PolicyService;
use rackwright_proto::maintenance::v1::pool_service_server::PoolService;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Proto, resource_service};
use tonic::Result;

use super::{check_length, refuse};
use crate::record::{LimitRecord, PolicyRecord, PoolRecord};
use crate::schedule::{HOME, PoolRules};

pub struct PolicyApi {
    pub verbs: Verbs<Policies>,
}

resource_service! {
    impl PolicyService, for PolicyApi;
    fields: policy, policies;
    apply_policy(ApplyPolicyRequest) -> ApplyPolicyResponse;
    delete_policy(DeletePolicyRequest) -> DeletePolicyResponse;
    get_policy(GetPolicyRequest) -> GetPolicyResponse;
    list_policies(ListPoliciesRequest) -> ListPoliciesResponse;
    watch_policies(WatchPoliciesRequest) -> WatchPoliciesStream<WatchPoliciesResponse>;
}

pub struct Policies;

impl View for Policies {
    type Record = PolicyRecord;
    type Message = Policy;

    fn view(&self, policy: &PolicyRecord, _: Reader) -> Policy {
        Policy {
            metadata: None,
            spec: Some(policy.spec.0.clone()),
            status: Some(policy.status.0.clone()),
        }
    }
}

impl Kind for Policies {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Policy,
        current: Option<&PolicyRecord>,
        _: SystemTime,
    ) -> Result<PolicyRecord> {
        require_no_namespace(&metadata)?;
        let spec = sent.spec.clone().unwrap_or_default();
        // Kubernetes has stored it already. Refusing it would leave its nodes without its limits.
        if metadata.origin() != Origin::Kubernetes {
            refuse(rackwright_rules::read_policy(&spec).violations)?;
        }
        Ok(PolicyRecord {
            metadata: Proto(metadata),
            spec: Proto(spec),
            ..current.cloned().unwrap_or_default()
        })
    }

    fn same_spec(a: &PolicyRecord, b: &PolicyRecord) -> bool {
        a.spec == b.spec
    }
}

pub struct PoolApi {
    pub verbs: Verbs<Pools>,
}

resource_service! {
    impl PoolService, for PoolApi;
    fields: pool, pools;
    apply_pool(ApplyPoolRequest) -> ApplyPoolResponse;
    delete_pool(DeletePoolRequest) -> DeletePoolResponse;
    get_pool(GetPoolRequest) -> GetPoolResponse;
    list_pools(ListPoolsRequest) -> ListPoolsResponse;
    watch_pools(WatchPoolsRequest) -> WatchPoolsStream<WatchPoolsResponse>;
}

pub struct Pools;

impl View for Pools {
    type Record = PoolRecord;
    type Message = Pool;

    fn view(&self, pool: &PoolRecord, _: Reader) -> Pool {
        Pool {
            metadata: None,
            spec: Some(pool.spec.0.clone()),
            status: Some(pool.status.0.clone()),
        }
    }
}

impl Kind for Pools {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Pool,
        current: Option<&PoolRecord>,
        _: SystemTime,
    ) -> Result<PoolRecord> {
        let spec = sent.spec.clone().unwrap_or_default();
        check_length("spec.group", &spec.group)?;
        let faults = PoolRules::read(&spec).faults;
        if metadata.origin() != Origin::Kubernetes && !faults.is_empty() {
            let faults = faults.into_iter().map(|(field, why)| (field.to_owned(), why));
            return Err(status::invalid_fields(faults));
        }
        Ok(PoolRecord {
            metadata: Proto(metadata),
            spec: Proto(spec),
            ..current.cloned().unwrap_or_default()
        })
    }

    fn same_spec(a: &PoolRecord, b: &PoolRecord) -> bool {
        a.spec == b.spec
    }
}

pub struct LimitApi {
    pub verbs: Verbs<Limits>,
}

resource_service! {
    impl LimitService, for LimitApi;
    fields: limit, limits;
    apply_limit(ApplyLimitRequest) -> ApplyLimitResponse;
    delete_limit(DeleteLimitRequest) -> DeleteLimitResponse;
    get_limit(GetLimitRequest) -> GetLimitResponse;
    list_limits(ListLimitsRequest) -> ListLimitsResponse;
    watch_limits(WatchLimitsRequest) -> WatchLimitsStream<WatchLimitsResponse>;
}

pub struct Limits;

impl View for Limits {
    type Record = LimitRecord;
    type Message = Limit;

    fn view(&self, limit: &LimitRecord, _: Reader) -> Limit {
        Limit {
            metadata: None,
            spec: Some(limit.spec.0.clone()),
            status: limit.status.as_deref().cloned(),
        }
    }
}

impl Kind for Limits {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Limit,
        current: Option<&LimitRecord>,
        _: SystemTime,
    ) -> Result<LimitRecord> {
        require_no_namespace(&metadata)?;
        let spec = sent.spec.clone().unwrap_or_default();
        if metadata.origin() != Origin::Kubernetes && !(0..=100).contains(&spec.percent) {
            return Err(status::invalid("spec.percent", "must be from 0 to 100"));
        }
        Ok(LimitRecord {
            metadata: Proto(metadata),
            spec: Proto(spec),
            ..current.cloned().unwrap_or_default()
        })
    }

    fn same_spec(a: &LimitRecord, b: &LimitRecord) -> bool {
        a.spec == b.spec
    }
}

pub fn require_no_namespace(metadata: &Metadata) -> Result<()> {
    if metadata.namespace == HOME {
        Ok(())
    } else {
        Err(status::invalid("metadata.namespace", "must be empty or \"default\""))
    }
}
