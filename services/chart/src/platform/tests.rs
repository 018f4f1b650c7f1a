use serde_json::json;

use super::*;
use crate::images::tests::world::{World, toolkit_layer};

async fn cluster(secrets: &[&str]) -> World {
    let world = World::new().await;
    world.put("/version", json!({"gitVersion": "v1.34.1"}));
    let items: Vec<_> = secrets.iter().map(|it| json!({"metadata": {"name": it}})).collect();
    world.put("/api/v1/namespaces/ns/secrets", json!({"metadata": {}, "items": items}));
    world
}

async fn look(world: &World) -> Result<Platform> {
    survey(&world.cluster, &world.images(), "ns").await
}

#[tokio::test]
async fn plain_kubernetes_has_nothing_of_openshift() {
    let world = cluster(&["other"]).await;
    let (kube_version, api_versions) = ("v1.34.1".into(), vec!["v1".into(), "v1/Pod".into()]);
    let plain = Platform { kube_version, api_versions, ..Platform::default() };
    assert_eq!(look(&world).await.unwrap(), plain);
    assert_eq!(world.count("/"), 5);
}

#[tokio::test]
async fn an_old_server_is_asked_for_each_api() {
    let world = cluster(&[]).await;
    let list = |kind| json!({"resources": [{"name": "things", "kind": kind}]});
    world.put("/api", json!({"versions": ["v1"]}));
    world.put("/api/v1", list("Pod"));
    world.put("/apis", json!({"groups": [{"versions": [{"groupVersion": BUILD_CONFIG.0}]}]}));
    assert!(look(&world).await.unwrap_err().to_string().contains("is unavailable"));
    world.put("/apis/build.openshift.io/v1", list("BuildConfig"));
    assert!(look(&world).await.unwrap().is_openshift);
}

#[tokio::test]
async fn reads_each_openshift_source_that_exists() {
    let world = cluster(&["a", "builder-dockercfg-x"]).await;
    world.serve_kinds(&[BUILD_CONFIG, IMAGE_STREAM, CLUSTER_VERSION, PROXY].map(|it| (it.0, it.1)));
    let bare = look(&world).await.unwrap();
    assert_eq!((bare.is_openshift, &*bare.cluster_version, bare.toolkit), (true, "", None));

    let history = json!([
        {"state": "Partial", "version": "4.11.0"},
        {"state": "Completed", "version": "4.10.3"},
    ]);
    let config = "/apis/config.openshift.io/v1";
    world
        .put(&format!("{config}/clusterversions/version"), json!({"status": {"history": history}}));
    let proxy = json!({"metadata": {"name": "cluster"}, "spec": {"trustedCA": {"name": "ca"}}});
    world.put(&format!("{config}/proxies"), json!({"items": [proxy]}));
    let item = |year: &str| {
        let (_, image) = world.push("dtk", &[toolkit_layer(year)]);
        json!({"created": format!("{year}-01-01T00:00:00Z"), "dockerImageReference": image})
    };
    let tags = json!([{"tag": "latest", "items": (["2021", "2023", "2022"].map(item))}]);
    let stream = "/apis/image.openshift.io/v1/namespaces/openshift/imagestreams/driver-toolkit";
    world.put(stream, json!({"status": {"tags": tags}}));
    let full = look(&world).await.unwrap();
    assert_eq!(
        [full.cluster_version, full.push_secret_name, full.proxy.trusted_ca],
        ["4.10.3", "builder-dockercfg-x", "ca"]
    );
    assert_eq!(full.toolkit.unwrap().kernel, "2023");

    for source in ["clusterversions", "proxies", "imagestreams", "configmaps", "secrets", "blobs"] {
        world.served.lock().broken = Some(source);
        assert!(look(&world).await.is_err(), "{source}");
    }
}
