//! The RPCs. They validate and record.

pub mod kinds;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rackwright_mesh::{Api, Caller, Role, status};
use rackwright_proto::machine::v1::cluster_service_server::{ClusterService, ClusterServiceServer};
use rackwright_proto::machine::v1::load_balancer_service_server::{
    LoadBalancerService, LoadBalancerServiceServer,
};
use rackwright_proto::machine::v1::login_service_server::{LoginService, LoginServiceServer};
use rackwright_proto::machine::v1::virtual_machine_service_server::{
    VirtualMachineService, VirtualMachineServiceServer,
};
use rackwright_proto::machine::v1::*;
use rackwright_store::api::{Verbs, View};
use rackwright_store::resource_service;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Result};

use self::kinds::{Balancers, Clusters, Logins, Vms};
use crate::State;

struct Served<K: View> {
    verbs: Verbs<K>,
}

struct ClusterApi {
    verbs: Verbs<Clusters>,
    state: Arc<State>,
}

pub fn api(state: &Arc<State>, stop: &CancellationToken) -> Api {
    let logins = Served {
        verbs: Verbs::new(Logins(state.logins.clone()), state.logins.clone(), stop.clone()),
    };
    let vms = Served { verbs: Verbs::new(Vms, state.vms.clone(), stop.clone()) };
    let balancers = Served { verbs: Verbs::new(Balancers, state.balancers.clone(), stop.clone()) };
    let verbs = Verbs::new(Clusters, state.clusters.clone(), stop.clone());
    Api::default()
        .with(LoginServiceServer::new(logins))
        .with(ClusterServiceServer::new(ClusterApi { verbs, state: state.clone() }))
        .with(VirtualMachineServiceServer::new(vms))
        .with(LoadBalancerServiceServer::new(balancers))
}

resource_service! {
    impl LoginService, for Served<Logins>;
    fields: login, logins;
    apply_login(ApplyLoginRequest) -> ApplyLoginResponse;
    delete_login(DeleteLoginRequest) -> DeleteLoginResponse;
    get_login(GetLoginRequest) -> GetLoginResponse;
    list_logins(ListLoginsRequest) -> ListLoginsResponse;
    watch_logins(WatchLoginsRequest) -> WatchLoginsStream<WatchLoginsResponse>;
}

resource_service! {
    impl VirtualMachineService, for Served<Vms>;
    fields: virtual_machine, virtual_machines;
    apply_virtual_machine(ApplyVirtualMachineRequest) -> ApplyVirtualMachineResponse;
    delete_virtual_machine(DeleteVirtualMachineRequest) -> DeleteVirtualMachineResponse;
    get_virtual_machine(GetVirtualMachineRequest) -> GetVirtualMachineResponse;
    list_virtual_machines(ListVirtualMachinesRequest) -> ListVirtualMachinesResponse;
    watch_virtual_machines(WatchVirtualMachinesRequest) -> WatchVirtualMachinesStream<WatchVirtualMachinesResponse>;
}

resource_service! {
    impl LoadBalancerService, for Served<Balancers>;
    fields: load_balancer, load_balancers;
    apply_load_balancer(ApplyLoadBalancerRequest) -> ApplyLoadBalancerResponse;
    delete_load_balancer(DeleteLoadBalancerRequest) -> DeleteLoadBalancerResponse;
    get_load_balancer(GetLoadBalancerRequest) -> GetLoadBalancerResponse;
    list_load_balancers(ListLoadBalancersRequest) -> ListLoadBalancersResponse;
    watch_load_balancers(WatchLoadBalancersRequest) -> WatchLoadBalancersStream<WatchLoadBalancersResponse>;
}

resource_service! {
    impl ClusterService, for ClusterApi;
    fields: cluster, clusters;
    apply_cluster(ApplyClusterRequest) -> ApplyClusterResponse;
    delete_cluster(DeleteClusterRequest) -> DeleteClusterResponse;
    get_cluster(GetClusterRequest) -> GetClusterResponse;
    list_clusters(ListClustersRequest) -> ListClustersResponse;
    watch_clusters(WatchClustersRequest) -> WatchClustersStream<WatchClustersResponse>;

    async fn report_sync(&self, request: Request<ReportSyncRequest>) -> Result<Response<ReportSyncResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        let State { clusters, is_synced, wakers, .. } = &*self.state;
        if request.get_ref().store_id != clusters.store().id() {
            return Err(status::unmet("store_id", "the resources were sent to another store"));
        }
        is_synced.store(true, Ordering::Relaxed);
        wakers.clusters.wake_all();
        wakers.vms.wake_all();
        wakers.balancers.wake_all();
        Ok(Response::new(ReportSyncResponse {}))
    }
}
