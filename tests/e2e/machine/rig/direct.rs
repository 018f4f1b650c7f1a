//! The machine service over gRPC, with no Kubernetes.

use rackwright_mesh::Role;
use rackwright_proto::machine::v1::cluster_service_client::ClusterServiceClient;
use rackwright_proto::machine::v1::login_service_client::LoginServiceClient;
use rackwright_proto::machine::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_sim::moc::CloudAgent;

use crate::support::{Mesh, eventually};

pub fn metadata(name: &str) -> Option<Metadata> {
    Some(Metadata { name: name.into(), ..Metadata::default() })
}

pub async fn log_in(mesh: &Mesh, agent: &CloudAgent) {
    let spec = Some(LoginSpec { document: agent.login_document().into() });
    let login = Some(Login { metadata: metadata("caphlogintoken"), spec, status: None });
    let mut logins = LoginServiceClient::new(mesh.channel(Role::Admin, Role::Machine));
    logins.apply_login(ApplyLoginRequest { login, validate_only: false }).await.unwrap();
}

/// Makes a cluster in a group of the same name, and waits for it.
pub async fn provision(mesh: &Mesh, name: &str) {
    let (resource_group, location) = (name.into(), "rack".into());
    let spec = Some(ClusterSpec { resource_group, location, ..ClusterSpec::default() });
    let cluster = Some(Cluster { metadata: metadata(name), spec, status: None });
    let mut clusters = ClusterServiceClient::new(mesh.channel(Role::Admin, Role::Machine));
    clusters.apply_cluster(ApplyClusterRequest { cluster, validate_only: false }).await.unwrap();
    eventually(&format!("the cluster {name}"), async || {
        let request = GetClusterRequest { namespace: String::new(), name: name.into() };
        let cluster = clusters.get_cluster(request).await.unwrap().into_inner().cluster?;
        cluster.status?.provisioned.then_some(())
    })
    .await;
}
