use super::*;

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: it}\n";

#[test]
fn scalars_are_read_as_kubernetes_reads_them() {
    let comments = "  # a remark\n".repeat(100);
    let spec = format!(
        "spec:\n{comments}  mode: 0644\n  flag: yes\n  word: \"yes\"\n  twice: 1\n  twice: 2\n  \
         big: 1e+07\n  half: 0.5\n  9000: port\n  sign: =\n  day: 2024-01-02\n  tag: 1.2.3\n  \
         command: [sleep, infinity, inf, nan]\n  script: |\n    true\n"
    );
    let expected = json!({
        "mode": 420, "flag": true, "word": "yes", "twice": 2, "big": 10_000_000, "half": 0.5,
        "9000": "port", "sign": "=", "day": "2024-01-02", "tag": "1.2.3",
        "command": ["sleep", "infinity", "inf", "nan"], "script": "true\n",
    });
    let next = "---\n# Source: demo/templates/empty.yaml\n";
    assert_eq!(read(&format!("{HEAD}{spec}{next}")).unwrap()[0].body["spec"], expected);
}

#[test]
fn lists_are_opened_and_what_apply_would_refuse_is_mended() {
    let yaml = "# nothing\n---\n{}\n---
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: a, creationTimestamp: null, annotations: null, labels: {blank: null}}
  spec:
    nodeSelector: {worker: null}
    volumes:
    containers:
    - env: [{name: A, value: first}, {name: B}, {name: A, value: last}]
  status: {}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {blank: null}}
- {apiVersion: v1, kind: Secret, metadata: {name: c}, data: {a: YQ==, b: YQ==}, stringData: {b: b}}
- {apiVersion: v1, kind: Pod, metadata: {generateName: d, annotations: {helm.sh/hook: test}}}
";
    let all = read(yaml).unwrap();
    let containers = json!([{ "env": [{ "name": "B" }, { "name": "A", "value": "last" }] }]);
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": "a", "labels": { "blank": "" } },
        "spec": { "nodeSelector": { "worker": "" }, "containers": containers },
    });
    assert_eq!((all.len(), &all[0].body), (3, &pod));
    assert_eq!(all[1].body["data"], json!({ "blank": "" }));
    assert_eq!(all[2].body["data"], json!({ "a": "YQ==", "b": "Yg==" }));
    assert_eq!(all[2].body.get("stringData"), None);
}

#[test]
fn what_is_no_object_is_refused_with_its_file() {
    for (yaml, cause) in [
        ("- a\n", "not an object"),
        ("apiVersion: v1\nmetadata: {name: a}\n", "has no kind"),
        ("apiVersion: v1\nkind: Job\nmetadata: {generateName: a}\n", "a Job has no name"),
        ("kind: Job\nmetadata: {name: a}\n", "Job a has no apiVersion"),
        ("apiVersion: v1\nkind: Job\nmetadata: {name: a, labels: [b]}\n", "labels of Job a"),
        (
            "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {b: [hunter2]}}",
            "stringData.b",
        ),
        ("password: hunter2\nb: [\n", "line"),
    ] {
        let error = failure(read(yaml));
        assert!(error.contains("templates/it.yaml") && error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn hooks_and_kinds_are_put_in_order() {
    let object = |kind: &str, name: &str, hook: &str, weight: &str| {
        let annotations = match hook {
            "" => json!({}),
            _ => json!({ "helm.sh/hook": hook, "helm.sh/hook-weight": weight }),
        };
        let metadata = json!({ "name": name, "annotations": annotations });
        format!("---\n{}\n", json!({ "apiVersion": "v1", "kind": kind, "metadata": metadata }))
    };
    let yaml = [
        object("Job", "10", "post-upgrade, post-install", "-9"),
        object("Zebra", "9", "", ""),
        object("Certificate", "8", "", ""),
        object("Service", "7", "", ""),
        object("BuildConfig", "6", "", ""),
        object("ImageStream", "5", "", ""),
        object("Role", "4", "", ""),
        object("Pod", "never", "test,pre-delete", ""),
        object("Secret", "3", "pre-install", "10"),
        object("Job", "2", "post-install,pre-install", "10"),
        object("Job", "1", "pre-install", "9"),
    ];
    let arranged = order::arrange(read(&yaml.concat()).unwrap());
    let names: Vec<_> = arranged.iter().map(|(_, it)| it.name()).collect();
    assert_eq!(names, ["1", "2", "3", "4", "5", "6", "7", "8", "9", "10"]);

    let twins = [
        object("Job", "uses-it", "pre-install", "2"),
        object("Secret", "twin", "", ""),
        object("Secret", "twin", "pre-install", "1"),
    ];
    let arranged = order::arrange(read(&twins.concat()).unwrap());
    let found: Vec<_> = arranged.iter().map(|(step, it)| (it.name(), step.is_hook())).collect();
    assert_eq!(found[..2], [("twin", false), ("uses-it", true)]);
}
