//! What the audit log holds, and what it leaves out.

use std::fs;
use std::net::SocketAddr;

use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::{ApplySecretRequest, ListSecretsRequest, Secret};
use serde_json::{Value, json};

use super::{Site, lines_in, named};
use crate::support::{Mesh, Part, eventually, http_client, rackwright};

fn secret(password: &str, validate_only: bool) -> ApplySecretRequest {
    let data = [("password".into(), password.into())].into();
    let secret = Some(Secret { metadata: named("lab", "bmc"), data, ..Secret::default() });
    ApplySecretRequest { secret, validate_only }
}

/// The named fields of the lines whose method begins with `method`.
fn columns(lines: &[Value], method: &str, fields: &[&str]) -> Value {
    let lines = lines.iter().filter(|line| line["method"].as_str().unwrap().starts_with(method));
    lines.map(|line| Value::from_iter(fields.iter().map(|field| line[field].clone()))).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_refusals_and_logins_are_kept_without_their_secrets() {
    const SECRETS: &str = "rackwright.inventory.v1.SecretService/";
    let mut site = Site::start(Mesh::builder()).await;
    let client = |role| SecretServiceClient::new(site.as_role(role));
    client(Role::Admin).apply_secret(secret("hunter1", true)).await.unwrap();
    client(Role::Gateway).apply_secret(secret("hunter1", false)).await.unwrap();
    client(Role::Gateway).apply_secret(secret("hunter1", false)).await.unwrap();
    client(Role::Admin).apply_secret(secret("hunter1", false)).await.unwrap();
    client(Role::Viewer).list_secrets(ListSecretsRequest::default()).await.unwrap();
    client(Role::Viewer).apply_secret(secret("hunter2", false)).await.unwrap_err();

    let audit = site.audit();
    let fields = ["role", "certificate", "namespace", "name", "dry_run", "outcome", "effect"];
    let expected = json!([
        ["admin", "admin", "lab", "bmc", true, "Ok", "created"],
        ["gateway", "gateway", "lab", "bmc", false, "Ok", "created"],
        ["admin", "admin", "lab", "bmc", false, "Ok", "unchanged"],
        ["viewer", "viewer", "lab", "bmc", false, "PermissionDenied", null],
    ]);
    assert_eq!(columns(&audit, SECRETS, &fields), expected);
    let origins = columns(&audit, SECRETS, &["audit", "peer", "serial"]);
    let text = |column: usize| origins[0][column].as_str().unwrap();
    humantime::parse_rfc3339(text(0)).unwrap();
    assert!(text(1).parse::<SocketAddr>().unwrap().ip().is_loopback());
    assert!(hex::decode(text(2)).is_ok() && origins[0][2] != origins[2][2], "{origins}");

    let announced = site.mesh.process(Part::Inventory).line_after("dashboard: ").await;
    let url = announced.split(' ').next().unwrap();
    let post = |path: &str, body: Value| {
        http_client().post(format!("{url}/api/{path}")).header("origin", url).json(&body)
    };
    let token = fs::read_to_string(site.mesh.data_dir().join("dashboard/viewer.token")).unwrap();
    post("login", json!({"token": "hunter3"})).send().await.unwrap();
    let login = post("login", json!({"token": token, "name": "Ada"})).send().await.unwrap();
    let cookie = login.headers()["set-cookie"].clone();
    let proof = login.json::<Value>().await.unwrap()["proof"].as_str().unwrap().to_owned();
    let order = post("steer", json!({"name": "spring", "order": "abort"}));
    order.header("cookie", cookie).header("x-session-proof", &proof).send().await.unwrap();

    let audit = site.audit();
    let expected = json!([
        ["dashboard/api/login", "none", null, "Unauthenticated"],
        ["dashboard/api/login", "viewer", "Ada", "Ok"],
        ["dashboard/api/steer", "viewer", "Ada", "PermissionDenied"],
    ]);
    assert_eq!(columns(&audit, "dashboard", &["method", "role", "actor", "outcome"]), expected);
    assert!(audit.iter().all(|line| line["peer"].is_string()));
    let audit = json!(audit).to_string();
    assert!(["hunter", token.trim(), &proof].iter().all(|secret| !audit.contains(secret)));
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_file_it_goes_to_standard_error_and_routine_can_be_kept() {
    let mesh =
        Mesh::builder().flags(Part::Inventory, ["--log=off", "--audit-routine"]).start().await;
    for _ in 0..2 {
        mesh.secrets().apply_secret(secret("hunter1", false)).await.unwrap();
    }
    let expected = json!([["local", "created"], ["local", "unchanged"]]);
    let lines = || columns(&lines_in(&mesh.logs()), "rackwright.inventory", &["role", "effect"]);
    eventually("both lines", async || (lines() == expected).then_some(())).await;

    let (data, file) = (mesh.data_dir().join("second"), mesh.data_dir().join("nowhere/audit"));
    let up = rackwright(["up", "--insecure", "--listen=127.0.0.1:0", "--audit-log"]).arg(file);
    let refusal = up.env("RACKWRIGHT_DATA_DIR", data).fails().await;
    assert!(refusal.contains("cannot open the audit log"), "{refusal}");
}
