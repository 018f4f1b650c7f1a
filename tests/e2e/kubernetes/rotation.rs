//! A password rotation whose Secret is in Kubernetes.

use k8s_openapi::api::core::v1::Secret;
use rackwright_sim::HoldPoint::After;
use rackwright_sim::RedfishWrite::ChangePassword;
use serde_json::json;

use super::site::{Site, object};
use crate::support::{DEADLINE, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn a_rotation_waits_for_every_host_and_survives_the_loss_of_the_store() {
    let mut site = Site::start().await;
    let server = site.lab.rack.host(0).clone();
    let old = server.password();
    site.enrol(0, "  externallyProvisioned: true\n").await;
    site.state(0, "externally provisioned").await;
    let secrets = site.api::<Secret>();
    let keys = async || {
        let mut data = secrets.get("host-0-bmc").await.unwrap().data.unwrap();
        ["password", "nextPassword"]
            .map(|key| data.remove(key).map(|it| String::from_utf8(it.0).unwrap()))
    };

    // Inventory refuses this host, since one of its name was made directly.
    let twin = |spec| object("BareMetalHost", "twin", spec);
    let direct = site.mesh.cli(["apply", "-f", "-", "-n", &site.namespace]);
    direct.stdin(twin(json!({"online": false}))).succeeds().await;
    let other = site.lab.rack.host(1);
    let bmc = json!({"address": other.bmc_address(), "credentialsName": "host-0-bmc"});
    site.apply(&twin(json!({"online": false, "bmc": bmc, "bootMACAddress": other.mac()}))).await;
    site.events("HostRefused").await;

    let hold = server.hold(After(ChangePassword));
    let rotate = site.mesh.cli(["bmc", "rotate", "host-0", "-n", &site.namespace]).spawn();
    let blocked = site.events("PasswordRotationBlocked").await.remove(0).message.unwrap();
    assert!(blocked.contains("/twin logs in with it too"), "{blocked}");
    assert_eq!(keys().await, [Some(old.clone()), None]);
    site.kubectl("delete bmh twin").await;
    hold.reached(DEADLINE).await.unwrap();
    drop(rotate);
    let new = server.password();
    assert_eq!(keys().await, [Some(old), Some(new.clone())]);
    site.replace_store().await;
    hold.discard();

    eventually("the promotion", async || (keys().await == [Some(new.clone()), None]).then_some(()))
        .await;
    // The garbage collector writes to the Secret in its own time.
    eventually("the host to log in with it", async || {
        let version = secrets.get("host-0-bmc").await.unwrap().metadata.resource_version?;
        site.stored(0).await?.status?.good_credentials.filter(|it| it.version == version)
    })
    .await;
    assert_eq!((server.password(), server.counts().password_changes), (new, 1));
    assert!(server.counts().failed_logins <= 2);
}
