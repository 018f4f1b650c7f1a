//! Reaching the services.

mod addresses;
mod bios;
mod follow;
mod pursue;
mod selection;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use rackwright_mesh::{Channel, Role, Security, SecurityOptions, connect, status};
use rackwright_proto::chart::v1::module_service_client::ModuleServiceClient;
use rackwright_proto::chart::v1::preflight_service_client::PreflightServiceClient;
use rackwright_proto::chart::v1::release_service_client::ReleaseServiceClient;
use rackwright_proto::firmware::v1::bios_intent_service_client::BiosIntentServiceClient;
use rackwright_proto::firmware::v1::bios_report_service_client::BiosReportServiceClient;
use rackwright_proto::firmware::v1::bios_schema_service_client::BiosSchemaServiceClient;
use rackwright_proto::firmware::v1::firmware_report_service_client::FirmwareReportServiceClient;
use rackwright_proto::firmware::v1::update_intent_service_client::UpdateIntentServiceClient;
use rackwright_proto::firmware::v1::update_policy_service_client::UpdatePolicyServiceClient;
use rackwright_proto::image::v1::os_image_service_client::OsImageServiceClient;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::operator_service_client::OperatorServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::subscription_service_client::SubscriptionServiceClient;
use rackwright_proto::machine::v1::cluster_service_client::ClusterServiceClient as HciClusterClient;
use rackwright_proto::machine::v1::load_balancer_service_client::LoadBalancerServiceClient;
use rackwright_proto::machine::v1::login_service_client::LoginServiceClient;
use rackwright_proto::machine::v1::virtual_machine_service_client::VirtualMachineServiceClient;
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::cluster_service_client::ClusterServiceClient;
use rackwright_proto::maintenance::v1::history_service_client::HistoryServiceClient;
use rackwright_proto::maintenance::v1::limit_service_client::LimitServiceClient;
use rackwright_proto::maintenance::v1::node_service_client::NodeServiceClient;
use rackwright_proto::maintenance::v1::policy_service_client::PolicyServiceClient;
use rackwright_proto::maintenance::v1::pool_service_client::PoolServiceClient;
use rackwright_proto::maintenance::v1::window_service_client::WindowServiceClient;
use rackwright_proto::network::v1::GetSettingsRequest;
use rackwright_proto::network::v1::network_service_client::NetworkServiceClient;
use rackwright_proto::network::v1::node_policy_service_client::NodePolicyServiceClient;
use rackwright_proto::network::v1::node_service_client::NodeServiceClient as NetworkNodeClient;
use rackwright_proto::network::v1::operator_config_service_client::OperatorConfigServiceClient;
use rackwright_proto::rollout::v1::plan_service_client::PlanServiceClient;
use rackwright_proto::rollout::v1::rollout_service_client::RolloutServiceClient;
use rackwright_proto::rollout::v1::timeline_service_client::TimelineServiceClient;
use rackwright_rules::sriov;
use tokio::sync::OnceCell;
use tonic::{Code, Status};

pub use addresses::Addresses;
pub use bios::Bios;
pub use follow::{Follower, Update};
pub use pursue::{Goal, Pursuit, Seen, Targets};
pub use selection::{Namespace, Query, Selection, Selector, Subject};

use crate::data_dir::DataDirOption;

pub const DEFAULT_SERVER: &str = "127.0.0.1:7700";

/// How many calls a command has under way at once. Enough for the store to commit them in batches.
pub const CONCURRENT_CALLS: usize = 64;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
#[command(mut_arg("tls_dir", |option| option.help(
    "Directory with ca.crt, tls.crt and tls.key [default: pki/admin in the data directory]"
)))]
pub struct Connection {
    #[command(flatten)]
    pub addresses: Addresses,

    #[command(flatten)]
    pub security: SecurityOptions,

    #[command(flatten)]
    pub data_dir: DataDirOption,
}

impl Connection {
    pub fn open(&self) -> Result<Server> {
        Server::at(self.addresses.clone(), &self.identity()?)
    }

    pub fn identity(&self) -> Result<Security> {
        self.data_dir.security(&self.security, Role::Admin)
    }
}

/// Lets a script pass the same options to every client command, even one that needs no server.
#[derive(clap::Args)]
#[command(mut_args(|option| match option.get_help_heading() {
    Some("Connection" | addresses::HEADING) => option.hide(true),
    _ => option,
}))]
pub struct Offline {
    #[command(flatten)]
    _unused: Connection,
}

#[derive(Clone)]
pub struct Server {
    addresses: Arc<Addresses>,
    plaintext: bool,
    inventory: Channel,
    image: Channel,
    maintenance: Channel,
    firmware: Channel,
    network: Channel,
    chart: Channel,
    machine: Channel,
    rollout: Channel,
    operator_namespace: Arc<OnceCell<String>>,
}

impl Server {
    pub fn new(address: &str, security: &Security) -> Result<Self> {
        Self::at(Addresses::all_at(address), security)
    }

    fn at(addresses: Addresses, security: &Security) -> Result<Self> {
        let channel = |service| connect(addresses.of(service), service, security);
        Ok(Self {
            plaintext: security.identity().is_none(),
            inventory: channel(Role::Inventory)?,
            image: channel(Role::Image)?,
            maintenance: channel(Role::Maintenance)?,
            firmware: channel(Role::Firmware)?,
            network: channel(Role::Network)?,
            chart: channel(Role::Chart)?,
            machine: channel(Role::Machine)?,
            rollout: channel(Role::Rollout)?,
            operator_namespace: Arc::default(),
            addresses: Arc::new(addresses),
        })
    }

    pub fn hosts(&self) -> HostServiceClient<Channel> {
        HostServiceClient::new(self.inventory.clone())
    }

    pub fn operator(&self) -> OperatorServiceClient<Channel> {
        OperatorServiceClient::new(self.inventory.clone())
    }

    pub fn secrets(&self) -> SecretServiceClient<Channel> {
        SecretServiceClient::new(self.inventory.clone())
    }

    pub fn subscriptions(&self) -> SubscriptionServiceClient<Channel> {
        SubscriptionServiceClient::new(self.inventory.clone())
    }

    pub fn images(&self) -> OsImageServiceClient<Channel> {
        OsImageServiceClient::new(self.image.clone())
    }

    pub fn claims(&self) -> ClaimServiceClient<Channel> {
        ClaimServiceClient::new(self.maintenance.clone())
    }

    pub fn windows(&self) -> WindowServiceClient<Channel> {
        WindowServiceClient::new(self.maintenance.clone())
    }

    pub fn policies(&self) -> PolicyServiceClient<Channel> {
        PolicyServiceClient::new(self.maintenance.clone())
    }

    pub fn limits(&self) -> LimitServiceClient<Channel> {
        LimitServiceClient::new(self.maintenance.clone())
    }

    pub fn nodes(&self) -> NodeServiceClient<Channel> {
        NodeServiceClient::new(self.maintenance.clone())
    }

    pub fn clusters(&self) -> ClusterServiceClient<Channel> {
        ClusterServiceClient::new(self.maintenance.clone())
    }

    pub fn history(&self) -> HistoryServiceClient<Channel> {
        HistoryServiceClient::new(self.maintenance.clone())
    }

    pub fn bios_intents(&self) -> BiosIntentServiceClient<Channel> {
        BiosIntentServiceClient::new(self.firmware.clone())
    }

    pub fn bios_reports(&self) -> BiosReportServiceClient<Channel> {
        BiosReportServiceClient::new(self.firmware.clone())
    }

    pub fn bios_schemas(&self) -> BiosSchemaServiceClient<Channel> {
        BiosSchemaServiceClient::new(self.firmware.clone())
    }

    pub fn firmware_reports(&self) -> FirmwareReportServiceClient<Channel> {
        FirmwareReportServiceClient::new(self.firmware.clone())
    }

    pub fn update_intents(&self) -> UpdateIntentServiceClient<Channel> {
        UpdateIntentServiceClient::new(self.firmware.clone())
    }

    pub fn update_policies(&self) -> UpdatePolicyServiceClient<Channel> {
        UpdatePolicyServiceClient::new(self.firmware.clone())
    }

    pub fn pools(&self) -> PoolServiceClient<Channel> {
        PoolServiceClient::new(self.maintenance.clone())
    }

    pub fn networks(&self) -> NetworkServiceClient<Channel> {
        NetworkServiceClient::new(self.network.clone())
    }

    pub fn node_policies(&self) -> NodePolicyServiceClient<Channel> {
        NodePolicyServiceClient::new(self.network.clone())
    }

    pub fn network_nodes(&self) -> NetworkNodeClient<Channel> {
        NetworkNodeClient::new(self.network.clone())
    }

    pub fn operator_configs(&self) -> OperatorConfigServiceClient<Channel> {
        OperatorConfigServiceClient::new(self.network.clone())
    }

    pub fn releases(&self) -> ReleaseServiceClient<Channel> {
        ReleaseServiceClient::new(self.chart.clone())
    }

    pub fn modules(&self) -> ModuleServiceClient<Channel> {
        ModuleServiceClient::new(self.chart.clone())
    }

    pub fn preflights(&self) -> PreflightServiceClient<Channel> {
        PreflightServiceClient::new(self.chart.clone())
    }

    pub fn hci_clusters(&self) -> HciClusterClient<Channel> {
        HciClusterClient::new(self.machine.clone())
    }

    pub fn hci_vms(&self) -> VirtualMachineServiceClient<Channel> {
        VirtualMachineServiceClient::new(self.machine.clone())
    }

    pub fn hci_balancers(&self) -> LoadBalancerServiceClient<Channel> {
        LoadBalancerServiceClient::new(self.machine.clone())
    }

    pub fn hci_logins(&self) -> LoginServiceClient<Channel> {
        LoginServiceClient::new(self.machine.clone())
    }

    pub fn rollouts(&self) -> RolloutServiceClient<Channel> {
        RolloutServiceClient::new(self.rollout.clone())
    }

    pub fn plans(&self) -> PlanServiceClient<Channel> {
        PlanServiceClient::new(self.rollout.clone())
    }

    pub fn timelines(&self) -> TimelineServiceClient<Channel> {
        TimelineServiceClient::new(self.rollout.clone())
    }

    /// Where the SR-IOV kinds live. A maintenance service on its own has pools and cannot tell,
    /// so there it is the usual one.
    pub async fn operator_namespace(&self) -> Result<&str, Status> {
        let ask = async || match self.operator_configs().get_settings(GetSettingsRequest {}).await {
            Err(failure) if lacks_service(&failure) => Ok(sriov::DEFAULT_NAMESPACE.into()),
            reply => reply.map(|reply| reply.into_inner().namespace),
        };
        self.operator_namespace.get_or_try_init(ask).await.map(String::as_str)
    }

    /// A failed call in one line, with what to try if it never reached a service.
    pub fn explain(&self, service: Role, failure: Status) -> anyhow::Error {
        let (address, cause) = (self.addresses.of(service), status::describe(&failure));
        match self.advice(service, &failure, &self.addresses.option(service)) {
            Some(advice) => anyhow!("cannot reach {address}: {cause}; {advice}"),
            None => anyhow!(cause),
        }
    }

    /// What to try about a call that never reached the service at the address of `option`.
    pub fn advice(&self, service: Role, failure: &Status, option: &str) -> Option<String> {
        let cause = status::describe(failure);
        let mentions = |words: &[&str]| words.iter().any(|word| cause.contains(word));
        let advice = match failure.code() {
            Code::Unavailable if mentions(&["tcp connect error", "dns error", "timed out"]) => {
                &format!("is `rackwright up` running there? {option} names another address")
            }
            _ if lacks_service(failure) => &format!(
                "another service listens there; point --{service}-server at the {service} \
                 service, which `rackwright serve {service}` runs"
            ),
            // The service itself says so.
            Code::Unavailable if mentions(&["database", "lease", "store", "replica"]) => {
                return None;
            }
            Code::Unavailable if self.plaintext => {
                "if the server uses TLS, leave out --insecure and give its --data-dir or --tls-dir"
            }
            Code::Unavailable if mentions(&["ertificate", "UnknownCA", "DecryptError"]) => {
                "point --tls-dir or --data-dir at certificates from this server's authority"
            }
            Code::Unavailable => "if the server runs with --insecure, add --insecure here too",
            _ => return None,
        };
        Some(advice.into())
    }
}

/// Whether a call failed for a reason that is not about its object, so that all others would too.
pub fn is_general(failure: &Status) -> bool {
    use Code::{DeadlineExceeded, PermissionDenied, Unauthenticated, Unavailable, Unimplemented};
    [Unavailable, DeadlineExceeded, PermissionDenied, Unauthenticated, Unimplemented]
        .contains(&failure.code())
}

/// Whether the server answered, but runs other services than the one that was called.
pub fn lacks_service(failure: &Status) -> bool {
    let cause = status::describe(failure);
    [Code::Unimplemented, Code::Unavailable].contains(&failure.code())
        && ["no such service", "not valid for name"].iter().any(|words| cause.contains(words))
}

/// Turns NOT_FOUND into `None`.
pub fn found<T>(reply: Result<T, Status>) -> Result<Option<T>, Status> {
    match reply {
        Err(failure) if failure.code() == Code::NotFound => Ok(None),
        reply => reply.map(Some),
    }
}
