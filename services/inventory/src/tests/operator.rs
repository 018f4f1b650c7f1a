use rackwright_mesh::Channel;
use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::bmc_service_client::BmcServiceClient;
use rackwright_proto::inventory::v1::operator_service_client::OperatorServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::*;
use rackwright_sim::{Fault, Health, HoldPoint};
use tonic::{Code, Result};

use super::rig::*;

const NO_RETRIES: &str = "--first-backoff 1h --longest-backoff 1h";

impl Rig {
    fn operator(&self) -> OperatorServiceClient<Channel> {
        OperatorServiceClient::new(self.channel.clone())
    }

    async fn rotate(&self, order_id: &str) -> Result<Vec<String>> {
        let (namespace, name, order_id) = (self.namespace.clone(), "host".into(), order_id.into());
        let request = RotateBmcPasswordRequest { namespace, name, order_id };
        Ok(self.operator().rotate_bmc_password(request).await?.into_inner().host_names)
    }

    async fn rotation_where(&self, is_met: impl Fn(&Rotation) -> bool) -> Secret {
        eventually("the rotation", async || {
            let request =
                GetSecretRequest { namespace: self.namespace.clone(), name: "login".into() };
            let reply = SecretServiceClient::new(self.channel.clone()).get_secret(request).await;
            reply.ok()?.into_inner().secret.filter(|it| it.rotation.as_ref().is_some_and(&is_met))
        })
        .await
    }

    /// Also waits until the hosts have logged in with the result.
    async fn rotated(&self, hosts: &[&str]) -> Secret {
        let secret = self.rotation_where(|it| it.phase() == RotationPhase::Done).await;
        let is_final = |good: &CredentialsVersion| good.version == secret.version;
        for host in hosts {
            self.host_where(host, |status| status.good_credentials.as_ref().is_some_and(is_final))
                .await;
            self.settled(host).await;
        }
        secret
    }

    async fn reset(&self, order_id: &str, force: bool) -> Result<()> {
        let (namespace, name, order_id) = (self.namespace.clone(), "host".into(), order_id.into());
        self.operator()
            .reset_bmc(ResetBmcRequest { namespace, name, order_id, force })
            .await
            .map(drop)
    }

    async fn logs(&self, limit: u32) -> GetHostLogsResponse {
        let (namespace, name) = (self.namespace.clone(), "host".into());
        let request = GetHostLogsRequest { namespace, name, limit, agent_only: false };
        self.operator().get_host_logs(request).await.unwrap().into_inner()
    }
}

#[tokio::test]
async fn one_order_rotates_a_shared_secret_once() {
    let (first, second, rig) = (rack().await, rack().await, Rig::start("").await);
    let (servers, old) = ([first.host(0), second.host(0)], first.host(0).password());
    rig.enrol(servers[0]).await;
    // The first servers of two racks have the same account, and the same MAC.
    let twin = HostSpec { boot_mac_address: "52:54:00:ff:ff:ff".into(), ..spec_of(servers[1]) };
    rig.apply_host("twin", HostSpec { paused: true, ..twin.clone() }).await;
    assert!(rig.rotate("1").await.unwrap_err().message().ends_with("twin: the host is paused"));
    rig.apply_host("twin", twin).await;
    rig.settled("twin").await;

    assert_eq!(rig.rotate("1").await.unwrap(), ["host", "twin"]);
    let secret = rig.rotated(&["host", "twin"]).await;
    assert_eq!(Vec::from_iter(secret.data.keys()), ["password", "username"]);
    assert!(secret.data.values().all(Vec::is_empty));
    assert!(servers[0].password() != old && servers[0].password() == servers[1].password());

    rig.rotate("1").await.unwrap();
    rig.apply_secret("login", &[("username", &servers[0].username()), ("password", &old)]).await;
    assert_eq!(rig.rotated(&["host", "twin"]).await, secret);
    for counts in servers.map(|server| server.counts()) {
        assert_eq!((counts.password_changes, counts.failed_logins), (1, 0));
    }
}

#[tokio::test]
async fn an_account_that_another_secret_also_holds_is_not_rotated() {
    let (rack, rig) = (rack().await, Rig::start("").await);
    rig.enrol(rack.host(0)).await;
    rig.apply_login("copy", rack.host(0)).await;
    let mut spec = spec_of(rack.host(0));
    spec.bmc.as_mut().unwrap().credentials_name = "copy".into();
    rig.apply_host("twin", spec).await;
    assert!(rig.rotate("1").await.unwrap_err().message().contains("the same BMC account"));
}

#[tokio::test]
async fn a_refused_password_is_reported_and_can_be_replaced() {
    let (rack, rig) = (rack().await, Rig::start("").await);
    let server = rack.host(0);
    let (username, old) = (server.username(), server.password());
    rig.enrol(server).await;
    let aim_at = async |next| {
        rig.apply_secret(
            "login",
            &[("username", &username), ("password", &old), ("nextPassword", next)],
        )
        .await
    };
    aim_at("qzqz").await;
    let refused =
        rig.rotation_where(|it| it.pending_hosts.values().any(|why| !why.is_empty())).await;
    let reason = &refused.rotation.unwrap().pending_hosts["host"];
    assert!(reason.contains("did not take") && !reason.contains("qzqz"), "{reason}");

    aim_at("long enough").await;
    rig.rotated(&["host"]).await;
    assert_eq!((&*server.password(), server.counts().failed_logins), ("long enough", 0));
}

#[tokio::test]
async fn a_password_that_was_just_refused_works_once_the_bmc_has_it() {
    let (rack, rig) = (rack().await, Rig::start(NO_RETRIES).await);
    let server = rack.host(0);
    let (username, old, new) = (server.username(), server.password(), "long enough");
    rig.enrol(server).await;
    rig.apply_secret("login", &[("username", &username), ("password", new)]).await;
    rig.host_where("host", |status| status.error_count > 0).await;
    let keys = [("username", &*username), ("password", &old), ("nextPassword", new)];
    rig.apply_secret("login", &keys).await;
    rig.rotated(&["host"]).await;
    assert_eq!(server.password(), new);
}

#[tokio::test]
async fn a_host_that_backs_off_needs_no_force_for_a_reset() {
    let (rack, rig) = (rack().await, Rig::start(&format!("{NO_RETRIES} --power-timeout 1s")).await);
    let server = rack.host(0);
    server.inject(Fault::NeverFetchesIso);
    server.inject(Fault::LiesAboutPower);
    rig.apply_login("login", server).await;
    let (url, format) = (format!("{}/live.iso", rack.url()), ImageFormat::LiveIso.into());
    let image = Some(Image { url, format, ..Image::default() });
    rig.apply_host("host", HostSpec { image, ..spec_of(server) }).await;
    rig.host_where("host", |it| it.state() == HostState::Provisioning && it.error_count > 0).await;
    rig.reset("1", false).await.unwrap();
    until("the restart", || server.counts().bmc_restarts == 1).await;
}

#[tokio::test]
async fn a_reset_happens_once_and_leaves_no_error() {
    let (rack, mut rig) = (rack().await, Rig::start("--poll-interval 100ms").await);
    let server = rack.host(0);
    rig.enrol(server).await;
    let away = server.hold(HoldPoint::BmcRestart);
    rig.reset("1", false).await.unwrap();
    away.reached(DEADLINE).await.unwrap();
    rig.host_where("host", |status| status.error_count > 0).await;
    rig.kill().await;
    rig.revive().await;
    // The BMC is away, so this would fail if it were sent.
    rig.reset("1", false).await.unwrap();
    away.release();
    rig.settled("host").await;
    assert_eq!((server.counts().bmc_restarts, server.counts().boots), (1, 1));
}

#[tokio::test]
async fn a_host_at_work_keeps_its_bmc_unless_forced() {
    let (rack, rig) = (rack().await, Rig::start("--power-timeout 1h").await);
    let server = rack.host(0);
    server.inject(Fault::NeverFetchesIso);
    server.inject(Fault::LiesAboutPower);
    rig.apply_login("login", server).await;
    let (url, format) = (format!("{}/live.iso", rack.url()), ImageFormat::LiveIso.into());
    let image = Some(Image { url, format, ..Image::default() });
    rig.apply_host("host", HostSpec { image, ..spec_of(server) }).await;
    until("the job's last step", || server.counts().power_writes > 0).await;
    let refusal = rig.reset("1", false).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert!(refusal.message().contains("is using the BMC"), "{refusal}");

    rig.reset("1", true).await.unwrap();
    until("the restart", || server.counts().bmc_restarts == 1).await;
}

#[tokio::test]
async fn logs_give_the_end_of_the_bmcs_or_say_why_not() {
    let (rack, rig) = (rack().await, Rig::start("").await);
    let server = rack.host(0);
    rig.enrol(server).await;
    server.set_health(Health::Warning);
    server.set_health(Health::Critical);
    let severities =
        Vec::from_iter(rig.logs(2).await.bmc_entries.into_iter().map(|it| it.severity));
    assert_eq!(severities, ["Warning", "Critical"]);
    server.inject(Fault::Html);
    assert_ne!(rig.logs(0).await.bmc_error, "");
}

#[tokio::test]
async fn firmware_learns_that_an_ipmi_host_has_nothing_to_change() {
    let rig = Rig::start("").await;
    let bmc = Some(Bmc {
        address: "ipmi://bmc.test".into(),
        credentials_name: "none".into(),
        ..Bmc::default()
    });
    let metadata =
        rig.named("host").map(|it| rackwright_proto::meta::v1::Metadata { uid: "7".into(), ..it });
    let host =
        Some(Host { metadata, spec: Some(HostSpec { bmc, ..HostSpec::default() }), status: None });
    rig.hosts().apply_host(ApplyHostRequest { host, validate_only: false }).await.unwrap();

    let host =
        Some(BmcTarget { namespace: rig.namespace.clone(), name: "host".into(), uid: "7".into() });
    let mut bmcs = BmcServiceClient::new(rig.channel.clone());
    let read =
        bmcs.read_firmware(ReadFirmwareRequest { host: host.clone(), with_pending: true }).await;
    let reading = read.unwrap().into_inner().reading.unwrap();
    assert!(reading.bios.is_none() && !reading.can_update);
    let registry = bmcs.read_bios_registry(ReadBiosRegistryRequest { host }).await;
    assert_eq!(registry.unwrap_err().code(), Code::Unimplemented);
}
