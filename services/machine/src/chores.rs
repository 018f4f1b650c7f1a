//! A load balancer's effects on maintenance, and on the records of its replicas.

use std::time::SystemTime;

use rackwright_claims::{ClaimSight, Claims, Owner};
use rackwright_mesh::{Channel, status};
use rackwright_proto::machine::v1::Replica;
use rackwright_proto::maintenance::v1::node_service_client::NodeServiceClient;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Collection, Edit, Key, Known, Proto};
use tonic::{Code, Result};

use crate::plan::Chore;
use crate::record::VmRecord;

/// A replica is no Kubernetes node. While it is replaced, maintenance has it as a node of this cluster.
const CLUSTER: &str = "load-balancers";
const BALANCER_LABEL: &str = "msft.microsoft/load-balancer";

#[derive(Clone, PartialEq)]
struct MachineService;

impl Owner for MachineService {
    const NAME: &str = "machine";
}

pub struct Chores {
    claims: Claims<MachineService>,
    maintenance: Channel,
    vms: Collection<VmRecord>,
}

impl Chores {
    pub fn new(maintenance: Channel, vms: Collection<VmRecord>) -> Self {
        Self { claims: Claims::new(maintenance.clone()), maintenance, vms }
    }

    /// Never returns.
    pub async fn follow_claims(&self, changed: impl Fn()) {
        self.claims.follow(|_| changed()).await;
    }

    pub fn claim_on(&self, balancer: &Metadata, replica: &str) -> Known<ClaimSight> {
        self.claims.get(&claim(balancer, replica))
    }

    /// A replica of the load balancer that has a claim.
    pub fn claimed(&self, balancer: &Metadata) -> Option<String> {
        self.claims.all()?.iter().find_map(|sight| {
            let replica = sight.node()?.strip_prefix(&node_name(balancer, ""))?;
            (*sight.spec == claim(balancer, replica)).then(|| replica.into())
        })
    }

    pub async fn perform(&self, balancer: &Metadata, chore: &Chore) -> Result<()> {
        match chore {
            Chore::Staff { add, remove } => {
                for replica in add {
                    self.add(balancer, replica).await?;
                }
                for name in remove {
                    self.remove(balancer, name).await?;
                }
                Ok(())
            }
            Chore::Claim(replica) => self.file(balancer, replica).await,
            Chore::Release(replica) => {
                unless_absent(self.claims.release(&claim(balancer, replica)).await)?;
                let (namespace, name) = (CLUSTER.into(), node_name(balancer, replica));
                let request = DeleteNodeRequest { namespace, name, ..Default::default() };
                unless_absent(self.nodes().delete_node(request).await)
            }
        }
    }

    async fn file(&self, balancer: &Metadata, replica: &str) -> Result<()> {
        let metadata = Metadata {
            namespace: CLUSTER.into(),
            name: node_name(balancer, replica),
            labels: [(BALANCER_LABEL.into(), balancer.name.clone())].into(),
            ..Metadata::default()
        };
        let spec = NodeSpec { readiness: Readiness::Ready.into(), ..NodeSpec::default() };
        let node = Some(Node { metadata: Some(metadata), spec: Some(spec) });
        self.nodes().apply_node(ApplyNodeRequest { node, validate_only: false }).await?;
        self.claims.file(claim(balancer, replica)).await
    }

    async fn add(&self, balancer: &Metadata, Replica { name, spec }: &Replica) -> Result<()> {
        let now = SystemTime::now();
        let metadata = Metadata {
            namespace: balancer.namespace.clone(),
            name: name.clone(),
            uid: uuid::Uuid::new_v4().to_string(),
            origin: Origin::Direct.into(),
            generation: 1,
            labels: [(BALANCER_LABEL.into(), balancer.name.clone())].into(),
            create_time: Some(now.into()),
            ..Metadata::default()
        };
        let (key, spec) = (Key::of(&metadata), Proto(spec.clone().unwrap_or_default()));
        let record = VmRecord { metadata: Proto(metadata), spec, ..VmRecord::default() };
        let decide = |current: Option<&VmRecord>| match current {
            None => Ok(Edit::Put(record.clone())),
            Some(it) if it.spec.load_balancer == balancer.name => Ok(Edit::Keep),
            Some(_) => {
                Err(status::unmet("metadata.name", format!("{key} is another machine's name")))
            }
        };
        self.vms.update(&key, decide).await.map(drop)
    }

    async fn remove(&self, balancer: &Metadata, name: &str) -> Result<()> {
        let decide = |current: Option<&VmRecord>| {
            let own = current.filter(|it| it.spec.load_balancer == balancer.name).cloned();
            Ok(own.map_or(Edit::Keep, |mut record| {
                record.metadata.delete_time.get_or_insert_with(|| SystemTime::now().into());
                Edit::Put(record)
            }))
        };
        self.vms.update(&Key::new(&balancer.namespace, name), decide).await.map(drop)
    }

    fn nodes(&self) -> NodeServiceClient<Channel> {
        NodeServiceClient::new(self.maintenance.clone())
    }
}

fn node_name(balancer: &Metadata, replica: &str) -> String {
    format!("{}.{replica}", balancer.namespace)
}

fn claim(balancer: &Metadata, replica: &str) -> ClaimSpec {
    let node = Some(NodeName { cluster: CLUSTER.into(), name: node_name(balancer, replica) });
    ClaimSpec {
        owner: format!("{}/load-balancer", MachineService::NAME),
        target: Some(Target { node, host: None }),
        reason: format!("a new image for the load balancer {}", Key::of(balancer)),
        drain: Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() }),
        exclusive: true,
        ..ClaimSpec::default()
    }
}

fn unless_absent<T>(reply: Result<T>) -> Result<()> {
    match reply {
        Err(status) if status.code() != Code::NotFound => Err(status),
        _ => Ok(()),
    }
}
