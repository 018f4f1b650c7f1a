//! What is admitted of each kind, and what is shown of it.

use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_moc::Ticket;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::machine::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_rules::Violation;
use rackwright_rules::machine::*;
use rackwright_store::api::{Kind, Reader, View};
use rackwright_store::{Collection, Key, Proto};
use tonic::Result;

use crate::ledger::Ledger;
use crate::record::{BalancerRecord, ClusterRecord, LoginRecord, VmRecord, phase};

pub struct Logins(pub Collection<LoginRecord>);
pub struct Clusters;
pub struct Vms;
pub struct Balancers;

/// Refusing would not undo an object in Kubernetes, so there the status tells what is wrong.
fn refuse(metadata: &Metadata, violations: Vec<Violation>) -> Result<()> {
    if violations.is_empty() || metadata.origin() == Origin::Kubernetes {
        return Ok(());
    }
    Err(status::invalid_fields(violations.into_iter().map(|it| (it.field, it.message))))
}

/// Returns whether Kubernetes says that it has been provisioned. Only a new record needs the ledger
/// told, since a store knows the past of its own.
fn recall(metadata: &Metadata, sent: (bool, &Option<Progress>), new: Option<&mut Ledger>) -> bool {
    let (is_kubernetes, (provisioned, progress)) = (metadata.origin() == Origin::Kubernetes, sent);
    if let Some(ledger) = new.filter(|_| is_kubernetes) {
        let has_begun = !matches!(phase(progress), Phase::Unspecified | Phase::Pending);
        ledger.has_past = provisioned || has_begun || metadata.delete_time.is_some();
    }
    is_kubernetes && provisioned
}

impl View for Logins {
    type Record = LoginRecord;
    type Message = Login;

    fn view(&self, record: &LoginRecord, _: Reader) -> Login {
        Login { metadata: None, spec: None, status: Some(record.status.0.clone()) }
    }
}

impl Kind for Logins {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &Login,
        _: Option<&LoginRecord>,
        _: SystemTime,
    ) -> Result<LoginRecord> {
        let is_shared = metadata.namespace == DEFAULT_NAMESPACE && metadata.name == SHARED_LOGIN;
        if !is_shared && metadata.name != OWN_LOGIN {
            let cause = format!("must be {OWN_LOGIN}, or {SHARED_LOGIN} in the default namespace");
            return Err(status::invalid("metadata.name", cause));
        }
        let spec = sent.spec.clone().unwrap_or_default();
        if metadata.origin() != Origin::Kubernetes {
            Ticket::read(&spec.document)
                .map_err(|error| status::invalid("spec.document", format!("{error:#}")))?;
        }
        // Also one with another UID: a Secret that is made anew may hold a token that is spent.
        let earlier = self.0.get(&Key::of(&metadata)).map(|it| it.record.clone());
        let mut record = LoginRecord { spec: Proto(spec), ..earlier.unwrap_or_default() };
        // To apply it again takes back a deletion that still waits.
        record.metadata = Proto(Metadata { delete_time: None, ..metadata });
        Ok(record)
    }

    fn same_spec(a: &LoginRecord, b: &LoginRecord) -> bool {
        a.spec == b.spec
    }
}

impl View for Clusters {
    type Record = ClusterRecord;
    type Message = Cluster;

    fn view(&self, record: &ClusterRecord, _: Reader) -> Cluster {
        let spec = ClusterSpec { kubeconfig: String::new(), ..record.spec.0.clone() };
        Cluster { metadata: None, spec: Some(spec), status: Some(record.status.0.clone()) }
    }
}

impl Kind for Clusters {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &Cluster,
        current: Option<&ClusterRecord>,
        _: SystemTime,
    ) -> Result<ClusterRecord> {
        let (spec, told) =
            (sent.spec.clone().unwrap_or_default(), sent.status.clone().unwrap_or_default());
        refuse(&metadata, check_cluster(&spec))?;
        let mut record =
            ClusterRecord { spec: Proto(spec), ..current.cloned().unwrap_or_default() };
        let new = current.is_none().then_some(&mut record.ledger);
        record.status.provisioned |= recall(&metadata, (told.provisioned, &told.progress), new);
        Ok(ClusterRecord { metadata: Proto(metadata), ..record })
    }

    fn same_spec(a: &ClusterRecord, b: &ClusterRecord) -> bool {
        a.spec == b.spec
    }
}

impl View for Vms {
    type Record = VmRecord;
    type Message = VirtualMachine;

    fn view(&self, record: &VmRecord, _: Reader) -> VirtualMachine {
        let spec = VirtualMachineSpec { bootstrap_data: Vec::new(), ..record.spec.0.clone() };
        VirtualMachine { metadata: None, spec: Some(spec), status: Some(record.status.0.clone()) }
    }
}

impl Kind for Vms {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &VirtualMachine,
        current: Option<&VmRecord>,
        _: SystemTime,
    ) -> Result<VmRecord> {
        let (spec, told) =
            (sent.spec.clone().unwrap_or_default(), sent.status.clone().unwrap_or_default());
        refuse(&metadata, check_virtual_machine(&spec))?;
        let mut record = VmRecord { spec: Proto(spec), ..current.cloned().unwrap_or_default() };
        let new = current.is_none().then_some(&mut record.ledger);
        record.status.provisioned |= recall(&metadata, (told.provisioned, &told.progress), new);
        if record.status.provisioned {
            record.spec.bootstrap_data = Vec::new();
        }
        Ok(VmRecord { metadata: Proto(metadata), ..record })
    }

    fn same_spec(a: &VmRecord, b: &VmRecord) -> bool {
        a.spec == b.spec
    }
}

impl View for Balancers {
    type Record = BalancerRecord;
    type Message = LoadBalancer;

    fn view(&self, record: &BalancerRecord, _: Reader) -> LoadBalancer {
        let (spec, status) = (record.spec.0.clone(), record.status.0.clone());
        LoadBalancer { metadata: None, spec: Some(spec), status: Some(status) }
    }
}

impl Kind for Balancers {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &LoadBalancer,
        current: Option<&BalancerRecord>,
        _: SystemTime,
    ) -> Result<BalancerRecord> {
        let (spec, told) =
            (sent.spec.clone().unwrap_or_default(), sent.status.clone().unwrap_or_default());
        refuse(&metadata, check_load_balancer(&metadata.name, &spec))?;
        let mut record =
            BalancerRecord { spec: Proto(spec), ..current.cloned().unwrap_or_default() };
        let new = current.is_none().then_some(&mut record.ledger);
        record.status.provisioned |= recall(&metadata, (told.provisioned, &told.progress), new);
        Ok(BalancerRecord { metadata: Proto(metadata), ..record })
    }

    fn same_spec(a: &BalancerRecord, b: &BalancerRecord) -> bool {
        a.spec == b.spec
    }
}
