use std::path::PathBuf;

use super::*;
use crate::desired::KERNEL_LABEL;

fn corpus(path: &str) -> PathBuf {
    let root = std::env::var_os("RACKWRIGHT_CORPUS").expect("RACKWRIGHT_CORPUS must be set");
    Path::new(&root).join("special-resources").join(path)
}

/// A chart, and the resource in its root. Rendering visits none of the addresses in them.
fn example(name: &str, version: &str) -> (Subject, Chart) {
    let chart = chart_in(&corpus(&format!("charts/{name}-{version}")));
    let document: Value = serde_saphyr::from_slice(&chart.files[&format!("{name}.yaml")]).unwrap();
    let namespace = document["spec"]["namespace"].as_str().unwrap().into();
    let values = document["spec"]["set"].clone();
    (Subject { name: name.into(), namespace, document, ..subject(values) }, chart)
}

async fn release(name: &str, version: &str) -> Desired {
    let (subject, chart) = example(name, version);
    let platform = Platform { toolkit: Some(toolkit(NEW)), ..Platform::default() };
    let bench = Bench::new().await;
    bench.renderer().await.release(&subject, &chart, &platform, &[kernel(NEW)]).await.unwrap()
}

fn kinds(desired: &Desired) -> Vec<String> {
    let of =
        |lane: &Lane| lane.objects.iter().map(|it| &*it.id.kind.kind).collect::<Vec<_>>().join(" ");
    desired.stages.iter().map(|stage| of(&stage.lanes[0])).collect()
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn simple_kmod() {
    let desired = release("simple-kmod", "0.0.1").await;
    assert_eq!(
        kinds(&desired),
        ["ImageStream BuildConfig", "ServiceAccount Role RoleBinding DaemonSet", ""]
    );
    let build = find(&desired, "BuildConfig simple-kmod-driver-build-e383247e62b56585");
    let driver = find(&desired, "DaemonSet simple-kmod-driver-container-e383247e62b56585");
    assert_eq!(build.body["spec"]["nodeSelector"][KERNEL_LABEL], NEW);
    assert_eq!(driver.body["spec"]["template"]["spec"]["nodeSelector"][KERNEL_LABEL], NEW);
    assert!(driver.is_driver && driver.vendor.is_some() && driver.vendor == build.vendor);
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn ping_pong() {
    let desired = release("ping-pong", "0.0.1").await;
    let expected =
        ["Secret", "Issuer", "Certificate Certificate", "Service Deployment", "Deployment", ""];
    assert_eq!(kinds(&desired), expected);
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn fpga_operator() {
    let desired = release("fpga-operator", "2.0.1").await;
    let all =
        "ServiceAccount Secret ClusterRole ClusterRoleBinding Role RoleBinding DaemonSet CSIDriver";
    assert_eq!(kinds(&desired), [all]);
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn acm_simple_kmod() {
    let (subject, chart) = example("acm-simple-kmod", "0.0.1");
    let bench = Bench::new().await;
    let renderer = bench.renderer().await;
    let desired =
        renderer.module(&subject, &chart, &Platform::default(), &[openshift(NEW)]).await.unwrap();
    assert_eq!(kinds(&desired), ["BuildConfig", "Policy", "PlacementBinding PlacementRule"]);
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn runtime_values_have_exactly_the_known_keys() {
    fn keys(tree: &Value, path: &str) -> Vec<String> {
        let fields = tree.as_object().into_iter().flatten();
        let own = fields.filter(|(key, _)| *key != "apiVersion" && !key.starts_with("special"));
        let mut all: Vec<_> =
            own.flat_map(|(key, it)| keys(it, &format!("{path}/{key}"))).collect();
        all.push(path.into());
        all.sort();
        all
    }
    let known = |file| -> Value {
        serde_saphyr::from_slice(&std::fs::read(corpus(file)).unwrap()).unwrap()
    };
    let subject = subject(json!({}));
    let variants = kernel_variants(&subject, &Platform::default(), &[kernel(NEW)]).unwrap();
    assert_eq!(keys(&variants[0].values.tree, ""), keys(&known("runtime-values.yaml"), ""));
    let mut module = known("runtime-values-module.yaml");
    module["kind"] = "Values".into();
    assert_eq!(
        keys(&toolkit_variant(&subject, &openshift(NEW)).values.tree, ""),
        keys(&module, "")
    );
}
