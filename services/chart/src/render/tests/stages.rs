use std::sync::Arc;

use super::*;
use crate::desired::VARIANT_ANNOTATION;

const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: cards.a.example}
";
const DRIVER: &str = r#"
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: driver
  annotations: {{ include "affine" . }}
"#;

#[tokio::test]
async fn states_come_alone_and_in_order_and_each_object_once() {
    let driver = format!("{DRIVER}{}", config_map("shared", "{{ .Values.kernelFullVersion }}"));
    let chart = chart(&[
        ("crds/cards.yaml", CRD),
        ("charts/inner/Chart.yaml", "apiVersion: v2\nname: inner\nversion: 1.0.0\n"),
        ("charts/inner/templates/a.yaml", &config_map("inner", "x{{ randAlphaNum 8 }}")),
        (
            "templates/_helpers.tpl",
            r#"{{ define "affine" }}{specialresource.openshift.io/kernel-affine: "true"}{{ end }}"#,
        ),
        (
            "templates/0000_first.yaml",
            &config_map("first", r#"{{ define "own" }}a{{ end }}{{ include "own" . }}"#),
        ),
        ("templates/1000-driver.yaml", &driver),
        (
            "templates/2000-rest.yml",
            &config_map("rest", r#"{{ define "own" }}b{{ end }}{{ include "own" . }}"#),
        ),
        ("templates/NOTES.txt", "Thanks: [ {{ .Release.Name }}"),
    ]);
    let bench = Bench::new().await;
    let (renderer, kernels) = (bench.renderer().await, [kernel(OLD), kernel(NEW)]);
    let desired = renderer
        .release(&subject(json!({})), &chart, &Platform::default(), &kernels)
        .await
        .unwrap();

    let [first, driver, rest] = &desired.stages[..] else { panic!("there are not three stages") };
    let templates = [&first.template, &driver.template, &rest.template];
    assert_eq!(templates, ["templates/0000_first.yaml", "templates/1000-driver.yaml", ""]);
    let ([first], [old, new], [rest]) = (&first.lanes[..], &driver.lanes[..], &rest.lanes[..])
    else {
        panic!("only the driver should have a lane for each kernel")
    };
    assert_eq!([&first.variant, &old.variant, &new.variant], ["", OLD, NEW]);
    assert_eq!(
        names(first),
        ["CustomResourceDefinition cards.a.example", "ConfigMap inner", "ConfigMap first"]
    );
    assert_eq!(names(old), ["ConfigMap shared", "DaemonSet driver-bfb16b50984f16f0"]);
    assert_eq!(names(new), ["ConfigMap shared", "DaemonSet driver-e383247e62b56585"]);
    assert_eq!(names(rest), ["ConfigMap rest"]);

    assert!(Arc::ptr_eq(&old.objects[0], &new.objects[0]));
    assert_eq!([&new.objects[0].variant, &new.objects[1].variant], ["", NEW]);
    assert_eq!(new.objects[1].body["metadata"]["annotations"][VARIANT_ANNOTATION], NEW);
    let data = |name| &find(&desired, name).body["data"]["it"];
    assert_eq!(
        ["ConfigMap first", "ConfigMap shared", "ConfigMap rest"].map(data),
        ["a", OLD, "b"]
    );
}

#[tokio::test]
async fn helm_runs_only_if_there_is_something_to_render() {
    let bench = Bench::new().await;
    let (subject, platform, kernels) = (subject(json!({})), Platform::default(), [kernel(NEW)]);
    let empty = chart(&[("templates/_helpers.tpl", ""), ("templates/NOTES.txt", "")]);
    let desired =
        bench.without_helm().await.release(&subject, &empty, &platform, &kernels).await.unwrap();
    assert_eq!((desired.stages.len(), desired.objects().count()), (1, 0));

    let only_crds = chart(&[("crds/cards.yaml", CRD)]);
    let desired =
        bench.renderer().await.release(&subject, &only_crds, &platform, &kernels).await.unwrap();
    assert_eq!(names(&desired.stages[0].lanes[0]), ["CustomResourceDefinition cards.a.example"]);
}

#[tokio::test]
async fn a_module_has_a_lane_for_each_toolkit() {
    let build = config_map("{{ .Values.kernelFullVersion }}", "{{ .Values.driverToolkitImage }}");
    let common = config_map("common", "{{ .Values.specialResourceModule.metadata.name }}");
    let chart = chart(&[("templates/0001-build.yaml", &build), ("templates/common.yaml", &common)]);
    let bench = Bench::new().await;
    let (renderer, versions) = (bench.renderer().await, [openshift(OLD), openshift(NEW)]);
    let desired = renderer
        .module(&subject(json!({})), &chart, &Platform::default(), &versions)
        .await
        .unwrap();

    assert_eq!((desired.stages.len(), desired.stages[0].lanes.len()), (1, 2));
    for (lane, OpenShift { toolkit, .. }) in desired.stages[0].lanes.iter().zip(&versions) {
        let [own, common] = &lane.objects[..] else { panic!("{:?}", names(lane)) };
        assert_eq!([&lane.variant, &own.variant], [&toolkit.image; 2]);
        assert_eq!(own.body["data"]["it"], toolkit.image);
        assert_eq!(own.body["metadata"]["labels"][MODULE_OWNED_LABEL], "true");
        assert_eq!(common.variant, "");
        assert_eq!(common.body["data"]["it"], "demo");
    }
}
