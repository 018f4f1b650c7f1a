//! Secrets that come late, change, are shared and are given up.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_manifests::metal3::keys::SECRET_FINALIZER;

use super::site::Site;
use crate::support::eventually;

fn login(name: &str, username: &str, password: &str) -> String {
    let data = serde_json::json!({"username": username, "password": password});
    format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {data}\n")
}

/// The BareMetalHost of a server alone, with `secret` as its credentials.
fn host_using(site: &Site, index: usize, secret: &str) -> String {
    let manifests = site.manifests(index);
    manifests.rsplit("---\n").next().unwrap().replace(&format!("host-{index}-bmc"), secret)
}

fn error(host: &BareMetalHost) -> &str {
    host.status.as_ref().map_or("", |status| &status.error_message)
}

#[tokio::test]
async fn a_missing_or_wrong_secret_heals() {
    let site = Site::start().await;
    let server = site.lab.rack.host(0);
    site.apply(&login("unrelated", "somebody", "else")).await;
    site.apply(&host_using(&site, 0, "late")).await;
    site.host_where(0, "missing its Secret", |host| error(host).contains("doesn't exist")).await;
    site.events("BMCCredentialError").await;

    site.apply(&login("late", &server.username(), "wrong")).await;
    site.events("RegistrationError").await;
    site.apply(&login("late", &server.username(), &server.password())).await;
    assert_eq!(error(&site.state(0, "available").await), "");

    assert_eq!(site.stored_secrets().await, ["late"]);
    assert!(site.api::<Secret>().get("unrelated").await.unwrap().labels().is_empty());

    site.kubectl("delete secret late --wait=false").await;
    site.kubectl(r#"patch secret late --type=merge -p {"metadata":{"finalizers":null}}"#).await;
    site.host_where(0, "missing its Secret", |host| error(host).contains("doesn't exist")).await;
    assert!(site.stored_secrets().await.is_empty());
}

#[tokio::test]
async fn a_shared_secret_is_held_until_no_host_uses_it() {
    let site = Site::start().await;
    let (username, password) = (site.lab.rack.host(0).username(), site.lab.rack.host(0).password());
    site.apply(&login("shared", &username, &password)).await;
    site.apply(&login("next", &username, &password)).await;
    for index in 0..2 {
        site.apply(&host_using(&site, index, "shared")).await;
    }
    let shared = async || site.api::<Secret>().get("shared").await.unwrap();
    eventually("two owners", async || (shared().await.owner_references().len() == 2).then_some(()))
        .await;
    site.state(0, "available").await;

    site.kubectl("delete bmh host-1").await;
    assert_eq!(shared().await.finalizers(), [SECRET_FINALIZER]);

    site.apply(&host_using(&site, 0, "next")).await;
    eventually("the old Secret to be let go", async || {
        let secret = shared().await;
        let free = secret.finalizers().is_empty() && secret.owner_references().is_empty();
        (free && site.stored_secrets().await == ["next"]).then_some(())
    })
    .await;
    site.kubectl("delete bmh host-0").await;
    site.gone::<Secret>("next").await;
    assert_eq!(shared().await.metadata.deletion_timestamp, None);
}
