//! The gateway's calls to the machine service.

use prost::Message;
use rackwright_proto::machine::v1::cluster_service_client::ClusterServiceClient;
use rackwright_proto::machine::v1::load_balancer_service_client::LoadBalancerServiceClient;
use rackwright_proto::machine::v1::login_service_client::LoginServiceClient;
use rackwright_proto::machine::v1::virtual_machine_service_client::VirtualMachineServiceClient;
use rackwright_proto::machine::v1::*;
use rackwright_proto::meta::v1::Metadata;

use crate::channel::Channel;
use crate::error::{Result, found};
use crate::verbs::{Writable, verbs};

pub trait Resource: Writable + Message {
    /// Drops what a feed need not keep.
    fn trim(&mut self);
    /// Drops the record, and undoes nothing.
    fn forget(service: &Channel, metadata: &Metadata) -> impl Future<Output = Result<()>> + Send;
}

macro_rules! resource {
    ($kind:ty, $field:ident, $client:ident, $get:ident($Get:ident), $watch:ident($Watch:ident),
     $apply:ident($Apply:ident), $delete:ident($Delete:ident)) => {
        verbs! { $kind, $field, $client, $get($Get), $watch($Watch), $apply($Apply), $delete($Delete) }

        impl Resource for $kind {
            fn trim(&mut self) {
                self.spec = None;
            }

            async fn forget(service: &Channel, metadata: &Metadata) -> Result<()> {
                let Metadata { namespace, name, uid, origin, .. } = metadata.clone();
                let request = $Delete { namespace, name, uid, origin, forget: true };
                found($client::new(service.clone()).$delete(request).await).map(drop)
            }
        }
    };
}

resource! {
    Login, login, LoginServiceClient,
    get_login(GetLoginRequest), watch_logins(WatchLoginsRequest),
    apply_login(ApplyLoginRequest), delete_login(DeleteLoginRequest)
}
resource! {
    Cluster, cluster, ClusterServiceClient,
    get_cluster(GetClusterRequest), watch_clusters(WatchClustersRequest),
    apply_cluster(ApplyClusterRequest), delete_cluster(DeleteClusterRequest)
}
resource! {
    LoadBalancer, load_balancer, LoadBalancerServiceClient,
    get_load_balancer(GetLoadBalancerRequest), watch_load_balancers(WatchLoadBalancersRequest),
    apply_load_balancer(ApplyLoadBalancerRequest), delete_load_balancer(DeleteLoadBalancerRequest)
}
resource! {
    VirtualMachine, virtual_machine, VirtualMachineServiceClient,
    get_virtual_machine(GetVirtualMachineRequest), watch_virtual_machines(WatchVirtualMachinesRequest),
    apply_virtual_machine(ApplyVirtualMachineRequest), delete_virtual_machine(DeleteVirtualMachineRequest)
}

pub async fn report_sync(service: &Channel, store_id: &str) -> Result<()> {
    let request = ReportSyncRequest { store_id: store_id.into() };
    ClusterServiceClient::new(service.clone()).report_sync(request).await?;
    Ok(())
}
