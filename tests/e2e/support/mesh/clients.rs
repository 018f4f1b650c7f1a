//! The CLI and gRPC clients of a running mesh.

use std::ffi::OsStr;

use rackwright_mesh::pki::Identity;
use rackwright_mesh::{Channel, Role, Security, connect};
use rackwright_proto::image::v1::os_image_service_client::OsImageServiceClient;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::{GetHostRequest, Host, HostState, HostStatus};
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::history_service_client::HistoryServiceClient;
use rackwright_proto::maintenance::v1::limit_service_client::LimitServiceClient;
use rackwright_proto::maintenance::v1::node_service_client::NodeServiceClient;
use rackwright_proto::maintenance::v1::policy_service_client::PolicyServiceClient;
use rackwright_proto::maintenance::v1::window_service_client::WindowServiceClient;
use rackwright_proto::rollout::v1::rollout_service_client::RolloutServiceClient;

use super::Mesh;
use crate::support::{Run, eventually, rackwright};

impl Mesh {
    /// A client command, as the admin.
    pub fn cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.common(rackwright(arguments)).env("RACKWRIGHT_SERVER", self.address(Role::Inventory))
    }

    /// A client command for the maintenance service, as the admin.
    pub fn maintenance_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Maintenance))
    }

    /// A client command for the firmware service, as the admin.
    pub fn firmware_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Firmware))
    }

    /// A client command for the network service, as the admin.
    pub fn network_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Network))
    }

    /// A client command for the chart service, as the admin.
    pub fn chart_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Chart))
    }

    /// A client command for the machine service, as the admin.
    pub fn machine_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Machine))
    }

    /// A client command for the rollout service, as the admin.
    pub fn rollout_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Rollout))
    }

    /// Runs `rackwright apply`, which must succeed, and returns what it printed.
    pub async fn apply(&self, manifests: &str) -> String {
        self.cli(["apply", "-f", "-"]).stdin(manifests).succeeds().await
    }

    pub fn channel(&self, caller: Role, service: Role) -> Channel {
        connect(&self.address(service), service, &self.security(caller)).unwrap()
    }

    /// To the listener for node agents, where a certificate counts for nothing.
    pub fn node_agent_channel(&self) -> Channel {
        let security = self.security(Role::Viewer);
        connect(&self.node_agent_port.to_string(), Role::Network, &security).unwrap()
    }

    fn security(&self, caller: Role) -> Security {
        let identity = self.setup.tls.then(|| Identity::load(&self.tls_dir(caller)).unwrap());
        identity.map_or(Security::Plaintext, Security::from)
    }

    pub fn hosts(&self) -> HostServiceClient<Channel> {
        HostServiceClient::new(self.channel(Role::Admin, Role::Inventory))
    }

    pub fn secrets(&self) -> SecretServiceClient<Channel> {
        SecretServiceClient::new(self.channel(Role::Admin, Role::Inventory))
    }

    pub fn images(&self) -> OsImageServiceClient<Channel> {
        OsImageServiceClient::new(self.channel(Role::Admin, Role::Image))
    }

    pub fn claims(&self) -> ClaimServiceClient<Channel> {
        ClaimServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn windows(&self) -> WindowServiceClient<Channel> {
        WindowServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn policies(&self) -> PolicyServiceClient<Channel> {
        PolicyServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn limits(&self) -> LimitServiceClient<Channel> {
        LimitServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn nodes(&self) -> NodeServiceClient<Channel> {
        NodeServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn history(&self) -> HistoryServiceClient<Channel> {
        HistoryServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn rollouts(&self) -> RolloutServiceClient<Channel> {
        RolloutServiceClient::new(self.channel(Role::Admin, Role::Rollout))
    }

    /// The host `NAME` or `NAMESPACE/NAME`, if it exists.
    pub async fn host(&self, name: &str) -> Option<Host> {
        match self.hosts().get_host(request_for(name)).await {
            Err(status) if status.code() == tonic::Code::NotFound => None,
            reply => reply.unwrap().into_inner().host,
        }
    }

    /// Waits until the host exists and its status satisfies `is_met`. A state that passes quickly
    /// can be missed.
    pub async fn wait_for(&self, name: &str, is_met: impl Fn(&HostStatus) -> bool) -> HostStatus {
        let (mut hosts, mut last) = (self.hosts(), LastSeen(name, None));
        eventually(&format!("the status of {name}"), async || {
            last.1 = hosts.get_host(request_for(name)).await.ok()?.into_inner().host?.status;
            last.1.clone().filter(&is_met)
        })
        .await
    }

    pub async fn wait_for_state(&self, name: &str, state: HostState) -> HostStatus {
        self.wait_for(name, |status| status.state() == state).await
    }
}

fn request_for(name: &str) -> GetHostRequest {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    GetHostRequest { namespace: namespace.into(), name: name.into() }
}

/// Shows how far a host had come, if the wait for it fails.
struct LastSeen<'a>(&'a str, Option<HostStatus>);

impl Drop for LastSeen<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let status = self.1.take().map(|status| HostStatus { hardware: None, ..status });
            eprintln!("--- {} was last seen as {status:?}", self.0);
        }
    }
}
