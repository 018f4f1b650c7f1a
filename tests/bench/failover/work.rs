//! For each part, a change that only its working replica can act on.

use std::cell::Cell;
use std::collections::BTreeMap;

use rackwright_mesh::Channel;
use rackwright_proto::chart::v1 as chart;
use rackwright_proto::firmware::v1 as firmware;
use rackwright_proto::image::v1 as image;
use rackwright_proto::inventory::v1 as inventory;
use rackwright_proto::machine::v1 as machine;
use rackwright_proto::maintenance::v1 as maintenance;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1 as network;
use rackwright_proto::rollout::v1 as rollout;
use rackwright_rules::sriov::DEFAULT_NAMESPACE;
use rackwright_sim::{Power, Server};
use serde_json::json;

use crate::support::{Lab, Mesh, Objects, Part, eventually};

/// Applies a new resource until that succeeds, and then reads it until its status is as wanted.
macro_rules! reconciled {
    ($client:expr, $apply:ident, $get:ident($request:path), $field:ident = $resource:expr,
     $wrap:path, $is_met:expr) => {{
        use {$request as Get, $wrap as Apply};
        let (mut client, resource) = ($client, $resource);
        let Metadata { namespace, name, .. } = resource.metadata.clone().unwrap();
        let request = Apply { $field: Some(resource), validate_only: false };
        accepted(async || client.$apply(request.clone()).await).await;
        let request = Get { namespace, name };
        eventually(stringify!($field), async || {
            let found = client.$get(request.clone()).await.ok()?.into_inner().$field?;
            found.status.filter($is_met).map(drop)
        })
        .await
    }};
}

pub struct Work<'a> {
    channels: BTreeMap<Part, Channel>,
    lab: &'a Lab,
    api: Objects,
    changes: Cell<u32>,
}

impl<'a> Work<'a> {
    pub fn new(mesh: &Mesh, lab: &'a Lab, api: Objects) -> Self {
        let channel = |part: Part| (part, mesh.channel(rackwright_mesh::Role::Admin, part.role()));
        Self { channels: Part::SERVICES.map(channel).into(), lab, api, changes: Cell::new(0) }
    }

    /// Inventory and firmware work on the server with the index `host`.
    pub async fn is_done(&self, part: Part, host: usize) {
        let name = format!("change-{}", self.changes.replace(self.changes.get() + 1));
        let (metadata, channel) = (named(&name), || self.channels[&part].clone());
        match part {
            Part::Inventory => switch_power(channel(), self.lab.rack.host(host)).await,
            Part::Firmware => judge_a_setting(channel(), self.lab.rack.host(host), name).await,
            Part::Image => {
                let url = self.lab.files.put(&name, name.clone());
                let format = image::ImageFormat::Firmware.into();
                let spec = Some(image::OsImageSpec { url, format, ..Default::default() });
                reconciled!(
                    image::os_image_service_client::OsImageServiceClient::new(channel()),
                    apply_os_image,
                    get_os_image(image::GetOsImageRequest),
                    os_image = image::OsImage { metadata, spec, status: None },
                    image::ApplyOsImageRequest,
                    |it| it.phase() == image::OsImagePhase::Ready
                );
            }
            Part::Maintenance => {
                let spec =
                    maintenance::PolicySpec { max_unavailable: "1".into(), ..Default::default() };
                reconciled!(
                    maintenance::policy_service_client::PolicyServiceClient::new(channel()),
                    apply_policy,
                    get_policy(maintenance::GetPolicyRequest),
                    policy = maintenance::Policy { metadata, spec: Some(spec), status: None },
                    maintenance::ApplyPolicyRequest,
                    |it| it.observed_generation > 0
                );
            }
            Part::Network => {
                let metadata = Some(Metadata {
                    namespace: DEFAULT_NAMESPACE.into(),
                    name,
                    ..Default::default()
                });
                let (resource_name, sriov) = ("fast".into(), Some(Default::default()));
                let spec =
                    Some(network::NetworkSpec { resource_name, sriov, ..Default::default() });
                reconciled!(
                    network::network_service_client::NetworkServiceClient::new(channel()),
                    apply_network,
                    get_network(network::GetNetworkRequest),
                    network = network::Network { metadata, spec, status: None },
                    network::ApplyNetworkRequest,
                    |it| it.observed_generation > 0
                );
            }
            Part::Chart => {
                let url = "cm://default/absent".into();
                let repository =
                    chart::Repository { name: "own".into(), url, ..Default::default() };
                let chart = Some(chart::ChartRef {
                    name: "driver".into(),
                    version: "1.0.0".into(),
                    repository: Some(repository),
                });
                let spec =
                    Some(chart::ReleaseSpec { chart, namespace: name, ..Default::default() });
                reconciled!(
                    chart::release_service_client::ReleaseServiceClient::new(channel()),
                    apply_release,
                    get_release(chart::GetReleaseRequest),
                    release = chart::Release { metadata, spec, status: None },
                    chart::ApplyReleaseRequest,
                    |it| it.observed_generation > 0
                );
            }
            Part::Machine => {
                let (resource_group, location) = (name, "rack".into());
                let spec =
                    Some(machine::ClusterSpec { resource_group, location, ..Default::default() });
                reconciled!(
                    machine::cluster_service_client::ClusterServiceClient::new(channel()),
                    apply_cluster,
                    get_cluster(machine::GetClusterRequest),
                    cluster = machine::Cluster { metadata, spec, status: None },
                    machine::ApplyClusterRequest,
                    |it| it.progress.as_ref().is_some_and(|it| it.observed_generation > 0)
                );
            }
            Part::Rollout => {
                let selector = "rack=absent".into();
                let spec =
                    Some(rollout::RolloutSpec { selector, reboot: true, ..Default::default() });
                reconciled!(
                    rollout::rollout_service_client::RolloutServiceClient::new(channel()),
                    apply_rollout,
                    get_rollout(rollout::GetRolloutRequest),
                    rollout = rollout::Rollout { metadata, spec, status: None },
                    rollout::ApplyRolloutRequest,
                    |it| it.observed_generation > 0
                );
            }
            Part::Gateway => {
                let policy = format!("MaintenancePolicy {name}");
                self.api.create(&policy, json!({"spec": {"maxUnavailable": 1}})).await;
                self.api.until_field(&policy, "/status/observedGeneration", 1).await;
            }
        }
    }
}

async fn switch_power(channel: Channel, server: &Server) {
    let mut hosts = inventory::host_service_client::HostServiceClient::new(channel);
    let request = inventory::GetHostRequest { name: server.name(), ..Default::default() };
    let host = accepted(async || hosts.get_host(request.clone()).await).await.host.unwrap();
    let mut spec = host.spec.unwrap();
    spec.online = !spec.online;
    let wanted = if spec.online { Power::On } else { Power::Off };
    let host =
        inventory::Host { metadata: named(&server.name()), spec: Some(spec), ..Default::default() };
    let request = inventory::ApplyHostRequest { host: Some(host), validate_only: false };
    accepted(async || hosts.apply_host(request.clone()).await).await;
    eventually("the power", async || (server.status().power == wanted).then_some(())).await;
}

/// The BIOS has no such setting, so nothing follows from it.
async fn judge_a_setting(channel: Channel, server: &Server, setting: String) {
    let spec = Some(firmware::BiosIntentSpec { settings: [(setting.clone(), "1".into())].into() });
    let bios_intent = Some(firmware::BiosIntent { metadata: named(&server.name()), spec });
    let request = firmware::ApplyBiosIntentRequest { bios_intent, validate_only: false };
    let mut intents =
        firmware::bios_intent_service_client::BiosIntentServiceClient::new(channel.clone());
    accepted(async || intents.apply_bios_intent(request.clone()).await).await;
    let mut reports = firmware::bios_report_service_client::BiosReportServiceClient::new(channel);
    let request = firmware::GetBiosReportRequest { name: server.name(), ..Default::default() };
    eventually("the verdict", async || {
        let report =
            reports.get_bios_report(request.clone()).await.ok()?.into_inner().bios_report?;
        report.verdict?.violations.iter().any(|it| it.contains(&setting)).then_some(())
    })
    .await;
}

fn named(name: &str) -> Option<Metadata> {
    Some(Metadata { name: name.into(), ..Metadata::default() })
}

async fn accepted<T>(mut call: impl AsyncFnMut() -> tonic::Result<tonic::Response<T>>) -> T {
    eventually("an answer", async || match call().await {
        Err(status) if status.code() == tonic::Code::InvalidArgument => panic!("{status}"),
        reply => reply.ok().map(tonic::Response::into_inner),
    })
    .await
}
