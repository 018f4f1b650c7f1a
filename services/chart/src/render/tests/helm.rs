use std::process::Command;

use super::*;

async fn render(renderer: &Renderer, chart: &Chart, values: Value) -> Result<Desired> {
    renderer.release(&subject(values), chart, &Platform::default(), &[kernel(NEW)]).await
}

#[tokio::test]
async fn values_and_capabilities_reach_the_chart() {
    let seen = r#"{{ printf "%T %v %T %T %T %T" .Values.big .Values.big
        (index .Values "a.b=c,[d]\\ é") (index .Values.list 1 0) (index .Values.list 2).n .Values.half | quote }}
  text: {{ .Values.text | b64enc }}
  rest: {{ list .Values.kept (index .Values.list 0) .Release.Name .Release.Namespace
        .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "a.example/v1/B") | join " " }}"#;
    let template = config_map("seen", seen);
    let chart =
        chart(&[("values.yaml", "kept: default\nbig: 1\n"), ("templates/a.yaml", &template)]);
    let values = json!({
        "big": 10_000_000, "a.b=c,[d]\\ é": -1, "list": ["007", [0], { "n": 2 }], "half": 0.5,
        "": 1, "text": "\u{7f}\u{85}\n",
    });
    let platform = Platform {
        kube_version: "v1.31.2-eks-7f9249a".into(),
        api_versions: vec!["a.example/v1".into(), "a.example/v1/B".into()],
        ..Platform::default()
    };
    let bench = Bench::new().await;
    let (subject, kernels) = (subject(values), [kernel(NEW)]);
    let desired =
        bench.renderer().await.release(&subject, &chart, &platform, &kernels).await.unwrap();
    let expected = json!({
        "it": "int64 10000000 int64 int64 int64 float64",
        "text": "f8KFCg==",
        "rest": "default 007 demo drivers 31 true",
    });
    assert_eq!(find(&desired, "ConfigMap seen").body["data"], expected);

    let fewer = Platform { api_versions: Vec::new(), ..platform };
    let outcome = bench.without_helm().await.release(&subject, &chart, &fewer, &kernels).await;
    assert!(failure(outcome).contains("helm is missing"));
}

#[tokio::test]
async fn output_is_kept_until_it_is_replaced_or_forgotten() {
    let template = config_map(
        "drawn",
        "x{{ randAlphaNum 16 }}{{ if .Values.bad }}{{ fail \"no card\" }}{{ end }}",
    );
    let chart = chart(&[("templates/0000-a.yaml", &template)]);
    let bench = Bench::new().await;
    let (renderer, idle) = (bench.renderer().await, bench.without_helm().await);
    let (one, two) = (json!({ "a": 1, "b": 1 }), json!({ "a": 2 }));
    let first = render(&renderer, &chart, one.clone()).await.unwrap();

    let error = failure(render(&renderer, &chart, json!({ "bad": true })).await);
    assert!(error.starts_with(&format!("cannot render templates/0000-a.yaml for {NEW}: helm: ")));
    assert!(error.ends_with("no card"), "{error}");
    renderer
        .preview(&subject(two.clone()), &chart, &Platform::default(), &[kernel(NEW)])
        .await
        .unwrap();
    assert!(render(&idle, &chart, two.clone()).await.is_err());

    let with_crd = Platform { api_versions: vec!["a.example/v1".into()], ..Platform::default() };
    let reordered = subject(json!({ "b": 1, "a": 1 }));
    let again = idle.release(&reordered, &chart, &with_crd, &[kernel(NEW)]).await.unwrap();
    assert_eq!(find(&again, "ConfigMap drawn").body, find(&first, "ConfigMap drawn").body);

    render(&renderer, &chart, two.clone()).await.unwrap();
    assert!(render(&idle, &chart, one).await.is_err());
    render(&idle, &chart, two.clone()).await.unwrap();
    idle.forget("release/demo").await.unwrap();
    assert!(render(&idle, &chart, two).await.is_err());
}

#[tokio::test]
async fn a_template_that_never_ends_is_stopped() {
    let endless = "{{ $n := until 100000 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}";
    let bench = Bench::new().await;
    let renderer = bench.renderer_with("helm", Duration::from_millis(200)).await;
    let error =
        failure(render(&renderer, &chart(&[("templates/a.yaml", endless)]), json!({})).await);
    assert!(error.ends_with("helm did not finish within 200ms"), "{error}");
}

/// How a render fails with this script in place of helm.
async fn failure_with(script: &str, values: Value) -> String {
    let bench = Bench::new().await;
    let program = bench.directory.path().join("helm");
    // A file that this process wrote could still be open in another test's child, and not run.
    let install = r#"printf '#!/bin/sh\n%s\n' "$1" > "$2" && chmod +x "$2""#;
    assert!(
        Command::new("sh")
            .args(["-c", install, "sh", script])
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let renderer = bench.renderer_with(program, Duration::from_secs(120)).await;
    failure(render(&renderer, &chart(&[("templates/a.yaml", "")]), values).await)
}

#[tokio::test]
async fn helm_gets_no_environment_and_no_string_value_as_an_argument() {
    let script = r#"echo "Error: $HOME/file $* $(export -p)" >&2; exit 1"#;
    let error = failure_with(script, json!({ "password": "hunter2" })).await;
    assert!(error.contains("helm: file template --values=-"), "{error}");
    assert!(!error.contains("hunter2") && !error.contains("PATH"), "{error}");
}

#[tokio::test]
async fn endless_output_is_cut_off() {
    let error = failure_with("exec cat /dev/zero", json!({})).await;
    assert!(error.ends_with("helm's output is larger than 16 MiB"), "{error}");
}

#[tokio::test]
async fn a_strict_schema_checks_the_users_values_alone() {
    let top =
        json!({ "additionalProperties": false, "properties": { "n": { "type": "integer" } } });
    let schema = json!({ "$ref": "#/$defs/top", "$defs": { "top": top } }).to_string();
    let chart = chart(&[("values.schema.json", &schema), ("templates/a.yaml", "")]);
    let bench = Bench::new().await;
    let renderer = bench.renderer().await;
    render(&renderer, &chart, json!({ "n": 1 })).await.unwrap();
    let error = failure(render(&renderer, &chart, json!({ "stray": 1 })).await);
    assert!(error.contains("stray") && !error.contains("kernelFullVersion"), "{error}");
}

#[tokio::test]
async fn a_schema_in_a_packed_subchart_makes_helm_fetch_nothing() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let schema = json!({ "$ref": format!("http://{}/it.json", server.local_addr().unwrap()) });
    let inner = chart(&[
        ("Chart.yaml", "apiVersion: v2\nname: inner\nversion: 1.0.0\n"),
        ("values.schema.json", &schema.to_string()),
        ("templates/a.yaml", &config_map("inner", "a")),
    ]);
    let mut outer = chart(&[]);
    let packed = Layout::of(&inner).unwrap().pack(&["templates/a.yaml"], &[]).unwrap();
    outer.files.insert("charts/inner-1.0.0.tgz".into(), packed);
    let bench = Bench::new().await;
    let desired = render(&bench.renderer().await, &outer, json!({})).await.unwrap();
    assert_eq!(names(&desired.stages[0].lanes[0]), ["ConfigMap inner"]);
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn helms_own_starter_chart_renders() {
    let bench = Bench::new().await;
    let home = bench.directory.path();
    let made =
        Command::new("helm").args(["create", "demo"]).current_dir(home).env("HOME", home).output();
    assert!(made.expect("helm must be on PATH").status.success());
    let desired =
        render(&bench.renderer().await, &chart_in(&home.join("demo")), json!({})).await.unwrap();
    assert_eq!(
        names(&desired.stages[0].lanes[0]),
        ["ServiceAccount demo", "Service demo", "Deployment demo"]
    );
}

#[tokio::test]
async fn the_edition_outlasts_the_store_and_new_kernels_but_no_change() {
    let template = config_map("a", "'{{ .Values.tag }} {{ randAlphaNum 8 }}'");
    let edition = async |tag: &str, comment: &str, kernels: &[Kernel]| {
        let bench = Bench::new().await;
        let chart = chart(&[("templates/0000-a.yaml", &format!("{template}#{comment}\n"))]);
        let (subject, platform) = (subject(json!({ "tag": tag })), Platform::default());
        bench.renderer().await.release(&subject, &chart, &platform, kernels).await.unwrap().edition
    };
    let first = edition("1", "", &[kernel(NEW)]).await;
    assert_eq!(first, edition("1", "", &[kernel(OLD), kernel(NEW)]).await);
    assert_ne!(first, edition("2", "", &[kernel(NEW)]).await);
    assert_ne!(first, edition("1", "edited", &[kernel(NEW)]).await);
}
