//! A password rotation whose Secret is in Kubernetes.

use k8s_openapi::api::core::v1::Secret;
use rackwright_sim::HoldPoint::After;
use rackwright_sim::RedfishWrite::ChangePassword;

use super::site::Site;
use crate::support::{DEADLINE, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn a_rotation_survives_the_loss_of_the_store() {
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

    let hold = server.hold(After(ChangePassword));
    let rotate = site.mesh.cli(["bmc", "rotate", "host-0", "-n", &site.namespace]).spawn();
    hold.reached(DEADLINE).await.unwrap();
    drop(rotate);
    let new = server.password();
    assert_eq!(keys().await, [Some(old), Some(new.clone())]);
    site.replace_store().await;
    hold.discard();

    eventually("the promotion", async || (keys().await == [Some(new.clone()), None]).then_some(()))
        .await;
    let version = secrets.get("host-0-bmc").await.unwrap().metadata.resource_version;
    site.stored_where(0, |status| status.good_credentials.clone().map(|it| it.version) == version)
        .await;
    assert_eq!((server.password(), server.counts().password_changes), (new, 1));
    assert!(server.counts().failed_logins <= 2);
}
