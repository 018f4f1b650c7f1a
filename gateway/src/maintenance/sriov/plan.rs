//! The decisions on upstream's drain annotations, free of any call.

use kube::api::ObjectMeta;
use rackwright_manifests::sriov::keys;
use rackwright_proto::maintenance::v1::{
    Claim, ClaimSpec, ClaimState, Drain, DrainOptions, NodeName, Target,
};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::{WireDuration, claim_name};
use rackwright_rules::sriov::{POOL_GROUP, resource_pattern};

use crate::maintenance::claims::ENDLESS_LEASE;
use crate::maintenance::plan::state_of;

pub const OWNER: &str = keys::CONFIG_DAEMON;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Drain,
    Reboot,
}

impl Request {
    pub fn of(node: &ObjectMeta) -> Option<Self> {
        match node.annotations.as_ref()?.get(keys::STATE_ANNOTATION)?.as_str() {
            keys::DRAIN_REQUIRED => Some(Self::Drain),
            keys::REBOOT_REQUIRED => Some(Self::Reboot),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Idle,
    Draining,
    DrainComplete,
}

impl Progress {
    pub fn of(state: &ObjectMeta) -> Option<Self> {
        let written = state.annotations.as_ref()?.get(keys::CURRENT_STATE_ANNOTATION)?;
        [Self::Idle, Self::Draining, Self::DrainComplete]
            .into_iter()
            .find(|it| it.word() == written)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Idle => keys::IDLE,
            Self::Draining => keys::DRAINING,
            Self::DrainComplete => keys::DRAIN_COMPLETE,
        }
    }

    pub fn is_granted(self) -> bool {
        self != Self::Idle
    }

    /// What follows from the claim. Work under way is not called off while a new store catches up.
    pub fn under(self, claim: &Claim) -> Self {
        use ClaimState::*;
        match state_of(claim) {
            Unspecified | Queued => self,
            Waiting if self == Self::DrainComplete => self,
            Waiting => Self::Draining,
            Working | Verifying => Self::DrainComplete,
            Done | Failed | Denied | Expired => Self::Idle,
        }
    }
}

pub fn claim_for(node: &ObjectMeta, request: Request, progress: Progress, prefix: &str) -> Claim {
    let options = Some(DrainOptions {
        force: true,
        delete_empty_dir_data: true,
        timeout: Some(WireDuration::default()),
        ..DrainOptions::default()
    });
    let (reason, resource_name_patterns) = match request {
        Request::Drain => ("reconfigures its NICs", vec![resource_pattern(prefix)]),
        Request::Reboot => ("reboots it", Vec::new()),
    };
    let name = node.name.clone().unwrap_or_default();
    let spec = ClaimSpec {
        owner: OWNER.into(),
        target: Some(Target { node: Some(NodeName { name, ..NodeName::default() }), host: None }),
        reason: format!("the node's SR-IOV daemon {reason}"),
        drain: Some(Drain {
            options,
            resource_name_patterns,
            evict_daemon_set_pods: request == Request::Drain,
            ..Drain::default()
        }),
        exclusive: true,
        // The daemon renews nothing, and is away while it reboots. Its annotation is its lease.
        lease: ENDLESS_LEASE.try_into().ok(),
        already_granted: progress.is_granted(),
        pool_group: POOL_GROUP.into(),
        ..ClaimSpec::default()
    };
    let metadata = Metadata {
        name: claim_name(&spec),
        uid: node.uid.clone().unwrap_or_default(),
        origin: Origin::Kubernetes.into(),
        generation: 1,
        ..Metadata::default()
    };
    Claim { metadata: Some(metadata), spec: Some(spec), status: None }
}

pub fn is_queued(claim: &Claim) -> bool {
    matches!(state_of(claim), ClaimState::Unspecified | ClaimState::Queued)
}

/// Whether a claim, which can no longer change, leaves pods that the request wants gone.
pub fn falls_short(held: &Claim, request: Request) -> bool {
    let drain = held.spec.as_ref().and_then(|spec| spec.drain.as_ref());
    request == Request::Reboot
        && !is_queued(held)
        && drain.is_some_and(|drain| !drain.resource_name_patterns.is_empty())
}
