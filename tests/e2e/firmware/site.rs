//! A mesh that is quick about firmware, and what its tests ask of it.

use std::fmt::Debug;
use std::time::Duration;

use rackwright_mesh::{Channel, Role};
use rackwright_proto::firmware::v1::bios_intent_service_client::BiosIntentServiceClient;
use rackwright_proto::firmware::v1::bios_report_service_client::BiosReportServiceClient;
use rackwright_proto::firmware::v1::firmware_report_service_client::FirmwareReportServiceClient;
use rackwright_proto::firmware::v1::update_intent_service_client::UpdateIntentServiceClient;
use rackwright_proto::firmware::v1::update_policy_service_client::UpdatePolicyServiceClient;
use rackwright_proto::firmware::v1::{
    ApplyBiosIntentRequest, ApplyUpdateIntentRequest, ApplyUpdatePolicyRequest, BiosIntent,
    BiosIntentSpec, BiosReport, FirmwareReport, GetBiosReportRequest, GetFirmwareReportRequest,
    Moment, Update, UpdateIntent, UpdateIntentSpec, UpdatePolicy, UpdatePolicySpec,
};
use rackwright_proto::inventory::v1::{HostState, OperationalStatus};
use rackwright_proto::maintenance::v1::{
    ApplyClaimRequest, Claim, ClaimSpec, ClaimState, Drain, DrainMode, GetClaimRequest, HostName,
    ListClaimsRequest, Target, Timing,
};
use rackwright_proto::meta::v1::Metadata;
use rackwright_sim::{Component, NETWORK_ADAPTER, RackOptions, Running, Server, Vendor};

use crate::support::{Builder, DEADLINE, Lab, Mesh, eventually};

/// What every good image holds.
pub const NEW_VERSION: &str = "30.1.2";
/// A setting, and a value that no server has at first.
pub const CHANGE: (&str, &str) = ("ProcVirtualization", "Disabled");
/// Lines of a spec that leave only firmware and provisioning to boot a host.
pub const WITHOUT_AGENT: &str = "  inspectionMode: disabled\n  automatedCleaningMode: disabled\n";

pub fn rack_of(vendor: Vendor, hosts: usize) -> RackOptions {
    let boot_time = Duration::from_millis(50);
    RackOptions { vendor, hosts, boot_time, ..RackOptions::default() }
}

/// What an intent calls a part.
pub fn name_of(component: Component) -> String {
    match component {
        Component::Nic => format!("nic:{NETWORK_ADAPTER}"),
        _ => component.to_string(),
    }
}

pub struct Site {
    pub mesh: Mesh,
    pub lab: Lab,
    firmware: Channel,
}

impl Site {
    pub async fn start(rack: RackOptions) -> Self {
        Self::with(rack, Mesh::builder()).await
    }

    pub async fn with(rack: RackOptions, mesh: Builder) -> Self {
        let lab = Lab::with(rack).await;
        let mesh = mesh
            .separate()
            .boot_image(&lab)
            .env("RACKWRIGHT_FIRMWARE_REFRESH", "5s")
            .env("RACKWRIGHT_IDLE_FIRMWARE_REFRESH", "5s")
            .env("RACKWRIGHT_FIRMWARE_SETTLE_TIME", "1s")
            .env("RACKWRIGHT_GATHER_TIME", "10ms")
            .env("RACKWRIGHT_FIRST_BACKOFF", "200ms")
            .env("RACKWRIGHT_LONGEST_BACKOFF", "1s")
            .start()
            .await;
        let firmware = mesh.channel(Role::Admin, Role::Firmware);
        Self { mesh, lab, firmware }
    }

    /// Enrols servers with `spec` added, and does not wait for them.
    pub async fn enrol(&self, servers: impl IntoIterator<Item = &Server>, spec: &str) {
        let manifest = |server: &Server| server.manifests() + WITHOUT_AGENT + spec;
        self.mesh.apply(&servers.into_iter().map(manifest).collect::<String>()).await;
    }

    /// Returns once they run their operating system.
    pub async fn provision(&self, servers: &[Server]) {
        self.enrol(servers, &self.lab.image_yaml()).await;
        for server in servers {
            self.mesh.wait_for_state(&server.name(), HostState::Provisioned).await;
            server.wait_until(DEADLINE, |it| it.running == Running::OperatingSystem).await.unwrap();
        }
    }

    /// Serves `content` as an image for `component`.
    pub fn image(&self, component: Component, file: &str, content: String) -> Update {
        let url = self.lab.files.put(file, content);
        Update { component: name_of(component), url, ..Update::default() }
    }

    pub fn good_image(&self, component: Component) -> Update {
        let content = format!("version={NEW_VERSION} component={component}\n");
        self.image(component, &format!("{component}.bin"), content)
    }

    pub async fn want_settings(&self, server: &Server, settings: &[(&str, &str)]) {
        let settings = settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let spec = Some(BiosIntentSpec { settings });
        let bios_intent = Some(BiosIntent { metadata: metadata(server), spec });
        let request = ApplyBiosIntentRequest { bios_intent, validate_only: false };
        BiosIntentServiceClient::new(self.channel()).apply_bios_intent(request).await.unwrap();
    }

    pub async fn want_updates(&self, server: &Server, updates: Vec<Update>) {
        let spec = Some(UpdateIntentSpec { updates, ..UpdateIntentSpec::default() });
        let update_intent = Some(UpdateIntent { metadata: metadata(server), spec, recorded: None });
        let request = ApplyUpdateIntentRequest { update_intent, validate_only: false };
        UpdateIntentServiceClient::new(self.channel()).apply_update_intent(request).await.unwrap();
    }

    /// Asks for [`CHANGE`], and for a good image on each of `components`.
    pub async fn want(&self, server: &Server, components: &[Component]) {
        self.want_settings(server, &[CHANGE]).await;
        self.want_updates(server, components.iter().map(|&it| self.good_image(it)).collect()).await;
    }

    pub async fn allow_on_reboot(&self, server: &Server) {
        let moment = Moment::OnReboot.into();
        let spec = Some(UpdatePolicySpec { settings: moment, updates: moment });
        let update_policy = Some(UpdatePolicy { metadata: metadata(server), spec });
        let request = ApplyUpdatePolicyRequest { update_policy, validate_only: false };
        UpdatePolicyServiceClient::new(self.channel()).apply_update_policy(request).await.unwrap();
    }

    /// Waits until the firmware service has filed its passive claim.
    pub async fn until_claimed(&self, server: &Server) {
        let (mut claims, host) = (self.mesh.claims(), target(server).host);
        eventually(&format!("the firmware claim on {}", server.name()), async || {
            let listed = claims.list_claims(ListClaimsRequest::default()).await.ok()?.into_inner();
            listed.claims.into_iter().filter_map(|claim| claim.spec).find(|spec| {
                spec.owner == "firmware"
                    && spec.passive
                    && spec.target.as_ref().is_some_and(|target| target.host == host)
            })
        })
        .await;
    }

    /// Files a claim for a reboot and nothing else, and returns its name.
    pub async fn request_window(&self, server: &Server) -> String {
        let spec = Some(ClaimSpec {
            owner: "kernel".into(),
            target: Some(target(server)),
            drain: Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() }),
            reboot: true,
            timing: Timing::Never.into(),
            ..ClaimSpec::default()
        });
        let claim = Some(Claim { spec, ..Claim::default() });
        let request = ApplyClaimRequest { claim, validate_only: false };
        let filed = self.mesh.claims().apply_claim(request).await.unwrap();
        filed.into_inner().claim.unwrap().metadata.unwrap().name
    }

    pub async fn until_closed(&self, claim: &str) {
        let request = GetClaimRequest { namespace: String::new(), name: claim.into() };
        let mut claims = self.mesh.claims();
        let status =
            async || claims.get_claim(request.clone()).await.ok()?.into_inner().claim?.status;
        until(claim, status, |status| status.state() == ClaimState::Done).await;
    }

    pub async fn report(
        &self,
        host: &str,
        is_met: impl Fn(&FirmwareReport) -> bool,
    ) -> FirmwareReport {
        let request = GetFirmwareReportRequest { namespace: String::new(), name: host.into() };
        let mut reports = FirmwareReportServiceClient::new(self.channel());
        let look = async || {
            reports.get_firmware_report(request.clone()).await.ok()?.into_inner().firmware_report
        };
        until(&format!("the firmware report of {host}"), look, is_met).await
    }

    pub async fn bios(&self, host: &str, is_met: impl Fn(&BiosReport) -> bool) -> BiosReport {
        let request = GetBiosReportRequest { namespace: String::new(), name: host.into() };
        let mut reports = BiosReportServiceClient::new(self.channel());
        let look =
            async || reports.get_bios_report(request.clone()).await.ok()?.into_inner().bios_report;
        until(&format!("the BIOS report of {host}"), look, is_met).await
    }

    /// Waits until what [`Self::want`] asked for is reported done, and checks the server itself.
    pub async fn assert_done_once(&self, server: &Server, components: &[Component]) {
        let name = server.name();
        let is_verified = |report: &FirmwareReport| {
            let log = report.log.clone().unwrap_or_default();
            let is_flashed = |&component: &Component| {
                log.components.iter().any(|part| {
                    part.component == name_of(component)
                        && part.initial_version == component.factory_version()
                        && part.current_version == NEW_VERSION
                        && part.last_version_flashed == NEW_VERSION
                })
            };
            components.iter().all(is_flashed) && !log.flashing && report.activity.is_empty()
        };
        let report = self.report(&name, |it| is_verified(it) || !it.failure.is_empty()).await;
        assert_eq!((report.failure.as_str(), report.drifted_settings), ("", 0), "{name}");
        assert_eq!(self.bios(&name, |_| true).await.settings[CHANGE.0], CHANGE.1, "{name}");
        self.mesh.wait_for(&name, |host| host.operational_status() == OperationalStatus::Ok).await;

        assert_eq!(server.bios_setting(CHANGE.0), CHANGE.1, "{name}");
        for &component in components {
            assert_eq!(server.firmware_version(component), NEW_VERSION, "{component} of {name}");
        }
        assert_eq!(server.counts().flashes, components.len() as u64, "flashes of {name}");
    }

    pub fn channel(&self) -> Channel {
        self.firmware.clone()
    }
}

/// Waits for `is_met`, and shows the last thing seen if that fails.
async fn until<T: Clone + Debug>(
    what: &str,
    mut look: impl AsyncFnMut() -> Option<T>,
    is_met: impl Fn(&T) -> bool,
) -> T {
    struct LastSeen<T: Debug>(Option<T>);
    impl<T: Debug> Drop for LastSeen<T> {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("--- last seen: {:?}", self.0);
            }
        }
    }
    let mut last = LastSeen(None);
    eventually(what, async || {
        last.0 = look().await;
        last.0.clone().filter(&is_met)
    })
    .await
}

fn metadata(server: &Server) -> Option<Metadata> {
    Some(Metadata { name: server.name(), ..Metadata::default() })
}

fn target(server: &Server) -> Target {
    Target { node: None, host: Some(HostName { namespace: "default".into(), name: server.name() }) }
}
