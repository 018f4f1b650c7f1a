//! `rackwright pki bootstrap`, as its Job and its CronJob run it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use rackwright_mesh::Role;
use rackwright_mesh::pki::{Authority, Validity};
use rackwright_store::StoreKey;
use serde_json::Value;

use crate::support::{Cluster, Manifests, eventually, rackwright};

#[tokio::test]
async fn bootstrap_makes_what_is_missing_and_renews_what_is_due() {
    let cluster = Cluster::shared().await;
    let (account, manifests) = (cluster.accounts().await.bootstrap(), Manifests::plain().await);
    let namespace = cluster.own_namespace().await;
    eventually("the binding to count", async || {
        let may = cluster.kubectl(&format!("auth can-i create secrets -n {namespace}"));
        may.arg("--kubeconfig").arg(&account).output().await.code.filter(|code| *code == 0)
    })
    .await;
    let run = |job: &Value| {
        let arguments = job["spec"]["template"]["spec"]["containers"][0]["args"].as_array();
        rackwright(arguments.unwrap().iter().map(|it| it.as_str().unwrap()))
            .args(["--namespace", &namespace, "--kubeconfig"])
            .arg(&account)
    };
    let bootstrap = || run(manifests.get("Job", "bootstrap"));
    let secrets = Api::<Secret>::namespaced(cluster.client().await, &namespace);
    let contents = async || -> BTreeMap<_, _> {
        let all = secrets.list(&Default::default()).await.unwrap().into_iter();
        all.map(|secret| (secret.name_any(), secret.data.unwrap())).collect()
    };
    let delete = async |name| drop(secrets.delete(name, &Default::default()).await.unwrap());

    tokio::join!(bootstrap().succeeds(), bootstrap().succeeds());
    let mut first = contents().await;
    assert_eq!(first.len(), Role::ALL.len() + 3);
    for role in Role::ALL {
        let trusted = &first[&format!("rackwright-tls-{role}")]["ca.crt"].0;
        assert!(first["rackwright-ca"]["authority.pem"].0.starts_with(trusted));
    }
    let key_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key_file, &first["rackwright-store-key"]["store.key"].0).unwrap();
    StoreKey::open(key_file.path()).unwrap();

    delete("rackwright-tls-image").await;
    bootstrap().succeeds().await;
    let mut second = contents().await;
    let [old, new] =
        [&mut first, &mut second].map(|all| all.remove("rackwright-tls-image").unwrap());
    assert!(old["tls.key"] != new["tls.key"] && old["ca.crt"] == new["ca.crt"]);
    assert!(first == second);

    let text = |file: &ByteString| String::from_utf8(file.0.clone()).unwrap();
    let authority = Authority::from_pem(&text(&first["rackwright-ca"]["authority.pem"])).unwrap();
    let long_ago = SystemTime::now() - Duration::from_hours(600 * 24);
    let aged = authority.issue_at(Role::Image, long_ago).unwrap();
    let mut secret = secrets.get("rackwright-tls-image").await.unwrap();
    secret.data = Some(aged.files().map(|(name, it)| (name.into(), ByteString(it.into()))).into());
    secrets.replace("rackwright-tls-image", &Default::default(), &secret).await.unwrap();
    delete("rackwright-store-key").await;
    second.remove("rackwright-store-key");
    run(&manifests.get("CronJob", "renew-certificates")["spec"]["jobTemplate"]).succeeds().await;
    let mut third = contents().await;
    let renewed = text(&third.remove("rackwright-tls-image").unwrap()["tls.crt"]);
    assert!(!Validity::of_pem(&renewed).unwrap().is_due(SystemTime::now()));
    assert!(second == third);

    delete("rackwright-tls-image").await;
    delete("rackwright-ca").await;
    assert!(bootstrap().fails().await.contains("does not trust"));
}
