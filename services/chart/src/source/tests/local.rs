use std::fs;
use std::os::unix::fs::symlink;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::*;

#[tokio::test]
async fn files_stay_within_the_chart_directory() {
    let temporary = tempfile::tempdir().unwrap();
    let at = |path: &str| temporary.path().join(path);
    for directory in ["charts/good", "charts/leaky", "charts-other"] {
        fs::create_dir_all(at(directory)).unwrap();
        fs::write(at(directory).join("index.yaml"), index("a.tgz", "")).unwrap();
    }
    fs::write(at("charts/good/a.tgz"), archive("1.0.0")).unwrap();
    fs::write(at("charts-other/a.tgz"), archive("1.0.0")).unwrap();
    symlink(at("charts-other/a.tgz"), at("charts/leaky/a.tgz")).unwrap();
    symlink("good", at("charts/alias")).unwrap();
    let sources = Sources { directory: at("charts"), ..Server::start().await.sources() };
    let chart = |path| reference(&format!("file://{}", at(path).display()));

    for path in ["charts/good/", "charts/alias"] {
        assert_eq!(sources.load(&chart(path)).await.unwrap().version, "1.0.0");
    }
    for path in ["charts/leaky", "charts-other", "charts/..%2Fcharts-other", "absent"] {
        assert_says(sources.refusal(&chart(path)).await, "outside the chart directory");
    }
    assert_says(sources.refusal(&chart("charts/absent")).await, "index.yaml: No such file");
}

#[tokio::test]
async fn a_config_map_is_read_anew_and_unpacked_once() {
    let cluster = Server::start().await;
    let sources = cluster.sources();
    let put = |link, version| {
        let map = json!({
            "data": {"index.yaml": index(link, &sha256(&archive("1.0.0")))},
            "binaryData": {"a.tgz": BASE64_STANDARD.encode(archive(version))},
        });
        cluster.put("/api/v1/namespaces/drivers/configmaps/charts", page(map.to_string()));
    };
    let chart = reference("configmap://drivers/charts/");
    assert_says(sources.refusal(&chart).await, "ConfigMap drivers/charts does not exist");
    put("b.tgz", "1.0.0");
    assert_says(sources.refusal(&chart).await, "b.tgz: ConfigMap drivers/charts has no such key");
    put("a.tgz", "1.0.0");
    let first = sources.load(&chart).await.unwrap();
    assert!(Arc::ptr_eq(&first, &sources.load(&chart).await.unwrap()));
    put("cm://drivers/charts/a.tgz", "1.0.1");
    assert_eq!(sources.load(&chart).await.unwrap().version, "1.0.1");
    assert_eq!(["cm://a", "cm://a/", "https://a/b"].map(config_map), [None, None, None]);
}
