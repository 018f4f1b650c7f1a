//! Secrets stay away from viewers, and from other namespaces.

use futures::stream;
use prost::Message;
use rackwright_mesh::Role;
use rackwright_proto::chart::v1::release_service_client::ReleaseServiceClient;
use rackwright_proto::chart::v1::{self as chart, ChartRef, Release, ReleaseSpec, Repository};
use rackwright_proto::firmware::v1::update_intent_service_client::UpdateIntentServiceClient;
use rackwright_proto::firmware::v1::{self as firmware, Update, UpdateIntent, UpdateIntentSpec};
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::subscription_service_client::SubscriptionServiceClient;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::rollout::v1::PreviewPlanRequest;
use rackwright_proto::rollout::v1::plan_service_client::PlanServiceClient;
use tonic::Code;

use super::{Site, code, named};
use crate::support::{Lab, Mesh, Port, eventually};

fn tells(reply: tonic::Result<tonic::Response<impl Message>>) -> bool {
    String::from_utf8_lossy(&reply.unwrap().get_ref().encode_to_vec()).contains("hunter2")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_viewer_reads_no_credential_and_has_no_chart_fetched() {
    let (site, closed) = (Site::start(Mesh::builder()).await, Port::reserve());
    let url = format!("http://ada:hunter2@{closed}/file?signature=hunter2");
    let (admin, metadata) = (site.as_role(Role::Admin), named("", "one"));

    let image = Image { url: url.clone(), checksum: url.clone(), ..Image::default() };
    let spec = HostSpec { image: Some(image), data_image_url: url.clone(), ..Default::default() };
    let mut host = Host { metadata: metadata.clone(), spec: Some(spec), status: None };
    host.metadata.as_mut().unwrap().annotations.insert("source".into(), url.clone());
    let host = ApplyHostRequest { host: Some(host), validate_only: false };
    HostServiceClient::new(admin.clone()).apply_host(host).await.unwrap();

    let (host_name, destination, context) = ("absent".into(), url.clone(), "hunter2".into());
    let spec = Some(SubscriptionSpec { host_name, destination, context, ..Default::default() });
    let subscription = Some(Subscription { metadata: metadata.clone(), spec, status: None });
    let subscription = ApplySubscriptionRequest { subscription, validate_only: false };
    SubscriptionServiceClient::new(admin.clone()).apply_subscription(subscription).await.unwrap();

    let updates = vec![Update { component: "bios".into(), url, ..Update::default() }];
    let spec = Some(UpdateIntentSpec { updates, ..Default::default() });
    let update_intent = Some(UpdateIntent { metadata: metadata.clone(), spec, recorded: None });
    let intent = firmware::ApplyUpdateIntentRequest { update_intent, validate_only: false };
    UpdateIntentServiceClient::new(admin.clone()).apply_update_intent(intent).await.unwrap();

    let repository = Some(Repository { url: format!("http://{closed}"), ..Default::default() });
    let chart = Some(ChartRef { name: "driver".into(), repository, ..Default::default() });
    let values_json = r#"{"licence":"hunter2"}"#.into();
    let spec = Some(ReleaseSpec { chart, values_json, ..Default::default() });
    let release = Release { metadata: metadata.clone(), spec, status: None };
    let request =
        chart::ApplyReleaseRequest { release: Some(release.clone()), validate_only: false };
    ReleaseServiceClient::new(admin.clone()).apply_release(request).await.unwrap();

    let data = [("password".into(), b"hunter2".to_vec())].into();
    let secret = Some(Secret { metadata, data, ..Secret::default() });
    let secret = ApplySecretRequest { secret, validate_only: false };
    assert!(!tells(SecretServiceClient::new(admin).apply_secret(secret).await));

    for role in [Role::Admin, Role::Viewer] {
        let channel = || site.as_role(role);
        let mut hosts = HostServiceClient::new(channel());
        let mut watch = hosts.watch_hosts(WatchHostsRequest::default()).await.unwrap().into_inner();
        let told = [
            tells(watch.message().await.map(|first| tonic::Response::new(first.unwrap()))),
            tells(
                hosts.get_host(GetHostRequest { name: "one".into(), ..Default::default() }).await,
            ),
            tells(hosts.list_hosts(ListHostsRequest::default()).await),
            tells(
                SubscriptionServiceClient::new(channel())
                    .list_subscriptions(ListSubscriptionsRequest::default())
                    .await,
            ),
            tells(
                UpdateIntentServiceClient::new(channel())
                    .list_update_intents(firmware::ListUpdateIntentsRequest::default())
                    .await,
            ),
            tells(
                ReleaseServiceClient::new(channel())
                    .list_releases(chart::ListReleasesRequest::default())
                    .await,
            ),
        ];
        assert_eq!(told, [role == Role::Admin; 6], "{role}");
        let mut secrets = SecretServiceClient::new(channel());
        assert!(!tells(secrets.list_secrets(ListSecretsRequest::default()).await));
    }

    let changes = PreviewPlanRequest { releases: vec![release], ..Default::default() };
    let mut plans = PlanServiceClient::new(site.as_role(Role::Viewer));
    assert_eq!(code(plans.preview_plan(stream::iter([changes])).await), Code::PermissionDenied);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_reaches_no_secret_of_another_namespace() {
    let (lab, mesh) = (Lab::start(4).await, Mesh::builder().start().await);
    // It is there to be found in `default`, where a careless lookup would end.
    let keep = async |namespace, name: &str, server: usize| {
        let server = lab.rack.host(server);
        let data = [("username", server.username()), ("password", server.password())];
        let data = data.map(|(key, value)| (key.into(), value.into())).into();
        let secret = Some(Secret { metadata: named(namespace, name), data, ..Secret::default() });
        let request = ApplySecretRequest { secret, validate_only: false };
        mesh.secrets().apply_secret(request).await.unwrap();
    };
    keep("default", "theirs", 0).await;
    let apply = async |index: usize, change: &dyn Fn(&mut HostSpec, &mut Bmc)| {
        let server = lab.rack.host(index);
        keep("tenant", &server.name(), index).await;
        let (address, credentials_name) = (server.bmc_address(), server.name());
        let mut bmc = Bmc { address, credentials_name, ..Bmc::default() };
        let mut spec = HostSpec { boot_mac_address: server.mac(), ..HostSpec::default() };
        change(&mut spec, &mut bmc);
        let spec = Some(HostSpec { bmc: Some(bmc), ..spec });
        let host = Some(Host { metadata: named("tenant", &server.name()), spec, status: None });
        mesh.hosts().apply_host(ApplyHostRequest { host, validate_only: false }).await
    };
    let misses_it = async |host: &str| {
        mesh.wait_for(host, |status| status.error_message.contains("tenant/theirs")).await;
    };

    apply(0, &|_, bmc| bmc.credentials_name = "theirs".into()).await.unwrap();
    misses_it("tenant/host-0").await;
    assert_eq!(lab.rack.host(0).counts().logins, 0);

    apply(1, &|_, bmc| bmc.ca_secret_name = "theirs".into()).await.unwrap();
    misses_it("tenant/host-1").await;

    let theirs = || Some(SecretReference { name: "theirs".into(), namespace: "default".into() });
    for refusal in [
        apply(2, &|spec, _| spec.user_data = theirs()).await,
        apply(2, &|spec, _| spec.network_data = theirs()).await,
        apply(2, &|spec, _| spec.meta_data = theirs()).await,
    ] {
        assert!(refusal.unwrap_err().message().contains("the host's own namespace"));
    }

    apply(3, &|spec, _| spec.externally_provisioned = true).await.unwrap();
    let spec = Some(SubscriptionSpec {
        host_name: "host-3".into(),
        destination: lab.image_url(),
        headers_secret_name: "theirs".into(),
        ..SubscriptionSpec::default()
    });
    let subscription =
        Some(Subscription { metadata: named("tenant", "alerts"), spec, status: None });
    let mut client = SubscriptionServiceClient::new(mesh.channel(Role::Admin, Role::Inventory));
    let request = ApplySubscriptionRequest { subscription, validate_only: false };
    client.apply_subscription(request).await.unwrap();
    eventually("the subscription to miss its headers", async || {
        let request = GetSubscriptionRequest { namespace: "tenant".into(), name: "alerts".into() };
        let status =
            client.get_subscription(request).await.ok()?.into_inner().subscription?.status?;
        status.error_message.contains("tenant/theirs").then_some(())
    })
    .await;
}
