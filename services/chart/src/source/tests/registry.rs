use serde_json::json;

use super::*;

const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

fn manifest(media_type: &str, archive: &[u8]) -> Page {
    let layers = [
        json!({"mediaType": "application/vnd.cncf.helm.chart.provenance.v1.prov", "digest": "a"}),
        json!({"mediaType": media_type, "digest": format!("sha256:{}", sha256(archive))}),
    ];
    page(json!({"layers": layers}).to_string())
}

#[tokio::test]
async fn tags_are_versions_and_a_token_stays_with_the_registry() {
    let (registry, storage) = (Server::start().await, Server::start().await);
    let challenge = format!("Bearer realm=\"{}\",service=\"r\"", registry.url("/token"));
    let put = |path: &str, page| {
        let guard = Some(("Bearer t", challenge.clone()));
        registry.put(&format!("/v2/driver/driver/{path}"), Page { guard, ..page });
    };
    let archive = archive("1.2.0+b");
    let link = ("link", "</v2/driver/driver/tags/list?last=a>; rel=\"next\"".into());
    registry.put("/token?service=r", private(page(r#"{"access_token": "t"}"#)));
    put("tags/list", Page { headers: vec![link], ..page(r#"{"tags": ["1.0.0", "latest"]}"#) });
    put("tags/list?last=a", page(r#"{"tags": ["1.2.0_b", "2.0.0-rc.1"]}"#));
    put("manifests/1.2.0_b", manifest(CHART, &archive));
    put(&format!("blobs/sha256:{}", sha256(&archive)), redirect(&storage.url("/blob")));
    storage.put("/blob", page(archive));

    let sources = registry.sources();
    for (path, version) in [("driver", ""), ("driver/driver/", "1.2.0+b"), ("driver", "1.2.0")] {
        let url = format!("oci://me:s3cr%40t@{}/{path}", registry.address);
        let chart = ChartRef { version: version.into(), ..reference(&url) };
        assert_eq!(sources.load(&chart).await.unwrap().version, "1.2.0+b");
    }
    assert_eq!(storage.take_log(), ["200 /blob"; 2], "once for each repository");
    let wrong = reference(&format!("oci://me:s3cr@{}/driver/driver", registry.address));
    assert_says(sources.refusal(&wrong).await, "cannot get a token");
}

#[tokio::test]
async fn only_an_intact_chart_is_taken() {
    let registry = Server::start().await;
    let sources = registry.sources();
    let chart = reference(&format!("oci://me:s3cr%40t@{}", registry.address));
    assert_says(sources.refusal(&chart).await, "404 Not Found");
    registry.put("/v2/driver/tags/list", private(page(r#"{"tags": ["1.0.0"]}"#)));
    registry
        .put("/v2/driver/manifests/1.0.0", manifest("application/vnd.oci.image.layer.v1.tar", b""));
    assert_says(sources.refusal(&chart).await, "1.0.0 is not a Helm chart");
    registry.put("/v2/driver/manifests/1.0.0", manifest(CHART, &archive("1.0.0")));
    let blob = format!("/v2/driver/blobs/sha256:{}", sha256(&archive("1.0.0")));
    registry.put(&blob, page(archive("6.6.6")));
    assert_says(sources.refusal(&chart).await, "does not have the digest");

    registry.put(&blob, page(archive("1.0.0")));
    registry
        .put("/index.yaml", page(index(&format!("oci://{}/driver:1.0.0", registry.address), "")));
    assert_eq!(sources.load(&reference(&registry.url(""))).await.unwrap().version, "1.0.0");
}
