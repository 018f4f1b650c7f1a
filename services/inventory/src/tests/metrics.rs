use rackwright_mesh::Tasks;
use rackwright_proto::inventory::v1::*;

use super::rig::*;

struct Scraper(String, reqwest::Client);

impl Scraper {
    async fn start() -> Self {
        let address =
            rackwright_mesh::metrics::serve(([127, 0, 0, 1], 0).into(), &Tasks::default()).await;
        Self(format!("http://{}/metrics", address.unwrap()), http_client())
    }

    async fn page(&self) -> String {
        self.1.get(&self.0).send().await.unwrap().text().await.unwrap()
    }

    async fn reaches(&self, series: &str, least: u32) {
        let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse::<u32>().ok();
        eventually(series, async || {
            self.page().await.lines().find_map(value).filter(|it| *it >= least)
        })
        .await;
    }

    /// The names of the series of one rig's hosts.
    async fn names(&self, rig: &Rig) -> Vec<String> {
        let page = self.page().await;
        let lines = page.lines().filter(|line| line.contains(&rig.namespace));
        lines.filter_map(|line| Some(line.split_once('{')?.0.into())).collect()
    }
}

#[tokio::test]
async fn a_hosts_series_come_with_its_work_and_go_with_it() {
    let (rack, rig, scraper) = (rack().await, Rig::start("").await, Scraper::start().await);
    let server = rack.host(0);
    rig.apply_host("host", spec_of(server)).await;
    scraper.reaches("metal3_credentials_missing_total", 1).await;
    rig.apply_secret("login", &[("username", &server.username())]).await;
    scraper.reaches("metal3_credentials_invalid_total", 1).await;
    rig.apply_secret("login", &[("username", &server.username()), ("password", "wrong")]).await;
    scraper.reaches(r#"metal3_host_error_total{error_type="RegistrationError"}"#, 1).await;
    rig.enrol(server).await;
    rig.apply_host("host", HostSpec { online: false, ..spec_of(server) }).await;

    let host = format!(r#"host="host",namespace="{}""#, rig.namespace);
    for series in [
        &*format!("reconcile_total{{{host}}}"),
        &format!(r#"operation_power_change_total{{{host},on_off="on"}}"#),
        &format!(r#"operation_power_change_total{{{host},on_off="off"}}"#),
        &format!("operation_register_duration_seconds_count{{{host}}}"),
        r#"provisioning_state_change_total{new_state="registering",prev_state=""}"#,
        r#"provisioning_state_change_total{new_state="preparing",prev_state="registering"}"#,
        "reconcile_error_total",
        "credentials_updated_total",
        "credentials_no_management_access_total",
        "host_registration_required_total",
    ] {
        scraper.reaches(&format!("metal3_{series}"), 1).await;
    }
    for series in [
        &*format!(r#"operation_register_duration_seconds_bucket{{{host},le="0.005"}}"#),
        "credentials_unhandled_error_total",
        "host_unmanaged_total",
        "delete_without_deprovisioning_total",
        "delete_delayed_for_detached_total",
        "provisioner_not_ready_total",
    ] {
        scraper.reaches(&format!("metal3_{series}"), 0).await;
    }

    rig.delete_host("host").await;
    eventually("the series to go", async || scraper.names(&rig).await.is_empty().then_some(()))
        .await;
}

#[tokio::test]
async fn neither_an_adoption_nor_a_restart_counts_as_work() {
    let (rack, mut rig, scraper) = (rack().await, Rig::start("").await, Scraper::start().await);
    let server = rack.host(0);
    let done =
        Some(Interval { start_time: Some(Default::default()), end_time: Some(Default::default()) });
    let status = HostStatus {
        state: HostState::ExternallyProvisioned.into(),
        history: Some(OperationHistory { register: done, inspect: done, ..Default::default() }),
        events: vec![Event { sequence: 7, reason: "PowerOn".into(), ..Event::default() }],
        ..HostStatus::default()
    };
    rig.apply_login("login", server).await;
    let spec = HostSpec { online: false, externally_provisioned: true, ..spec_of(server) };
    rig.adopt_host("host", spec.clone(), Some(status)).await;
    rig.host_where("host", |status| status.good_credentials.is_some()).await;
    rig.kill().await;
    rig.revive().await;
    let detach = Some(Detach { delay_deletion: true, ..Detach::default() });
    rig.apply_host("host", HostSpec { detach, ..spec }).await;
    rig.delete_host("host").await;
    scraper.reaches("metal3_delete_delayed_for_detached_total", 1).await;
    assert_eq!(scraper.names(&rig).await, ["metal3_reconcile_total"]);
}

#[tokio::test]
async fn the_series_of_deploys_have_upstreams_names_and_buckets() {
    use crate::record::HostRecord;

    let (directory, scraper) = (tempfile::TempDir::new().unwrap(), Scraper::start().await);
    let store =
        rackwright_store::Store::open(directory.path(), &directory.path().join("key")).await;
    let secrets = store.unwrap().collection().await.unwrap();
    let mut secret = crate::secrets::SecretRecord::default();
    secret.content.data.insert("misspelt".into(), Vec::new());
    let write = secrets.put(rackwright_store::Key::new("deploys", "data"), None, secret);
    secrets.store().commit([write.unwrap()]).await.unwrap();

    let mut host = HostRecord::default();
    (host.metadata.namespace, host.metadata.name) = ("deploys".into(), "h".into());
    host.spec.user_data = Some(SecretReference { name: "data".into(), ..Default::default() });
    host.status.set_state(HostState::Inspecting);
    let mut change = |edit: &dyn Fn(&mut HostStatus)| {
        let before = host.clone();
        edit(&mut host.status);
        crate::metrics::note_change(&before, &host, &secrets);
    };
    for state in [HostState::Provisioning, HostState::Deprovisioning] {
        change(&|status| status.set_operational_status(OperationalStatus::Delayed));
        change(&|status| status.set_operational_status(OperationalStatus::Ok));
        change(&|status| status.set_state(state));
    }
    change(&|status| status.set_operational_status(OperationalStatus::Delayed));
    let at = |seconds| Some(rackwright_proto::Timestamp { seconds, nanos: 0 });
    let took = Some(Interval { start_time: at(5), end_time: at(105) });
    let history =
        OperationHistory { register: None, inspect: took, provision: took, deprovision: took };
    change(&|status| status.history = Some(history));

    let (page, host) = (scraper.page().await, r#"host="h",namespace="deploys""#);
    let has =
        |line: String| assert!(page.lines().any(|it| it == format!("metal3_{line}")), "{line}");
    has(format!("delayed__provisioning_total{{{host}}} 2"));
    has(format!("delayed__deprovisioning_total{{{host}}} 1"));
    has(r#"host_config_data_error_total{host_data_type="userData"} 1"#.into());
    has(r#"provisioning_state_change_total{new_state="preparing",prev_state="inspecting"} 1"#
        .into());
    for operation in ["inspect", "provision", "deprovision"] {
        let name = format!("operation_{operation}_duration_seconds");
        has(format!("{name}_sum{{{host}}} 100"));
        for (bound, count) in
            [("30", 0), ("90", 0), ("180", 1), ("360", 1), ("720", 1), ("1440", 1), ("+Inf", 1)]
        {
            has(format!(r#"{name}_bucket{{{host},le="{bound}"}} {count}"#));
        }
    }
}
