//! An agent speaks for its own host or node, and for no other.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rackwright_mesh::{Role, connect};
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::agent_service_client::AgentServiceClient;
use rackwright_proto::agent::v1::{BootConfig, CheckInRequest, Progress, Report, report};
use rackwright_proto::inventory::v1::DeleteHostRequest;
use rackwright_proto::network::v1::node_agent_service_client::NodeAgentServiceClient;
use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
use rackwright_proto::network::v1::operator_config_service_client::OperatorConfigServiceClient;
use rackwright_proto::network::v1::*;
use rackwright_sim::{Fault, Server};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::json;
use tonic::Code;

use super::{Site, code};
use crate::support::{Lab, Mesh, Part, eventually, http_client};

#[tokio::test(flavor = "multi_thread")]
async fn a_boot_token_is_good_for_one_boot_of_one_host() {
    let lab = Lab::start(2).await;
    let site = Site::start(Mesh::builder().boot_image(&lab)).await;
    let (own, other) = (lab.rack.host(0), lab.rack.host(1));
    own.inject(Fault::AgentNeverStarts);
    other.inject(Fault::AgentNeverStarts);
    site.mesh.apply(&(own.manifests() + &other.manifests())).await;
    let (token, others_token) = (boot_config(own).await.token, boot_config(other).await.token);

    let security = site.authority.issue(Role::Viewer).unwrap().into();
    let channel = connect(&site.mesh.agent_port.to_string(), Role::Inventory, &security).unwrap();
    let check_in = async |namespace: &str, name: &str, token: &str| {
        let state = Some(report::State::Progress(Progress::default()));
        let request = CheckInRequest {
            namespace: namespace.into(),
            name: name.into(),
            token: token.into(),
            report: Some(Report { task_id: String::new(), state }),
            log_lines: Vec::new(),
        };
        code(AgentServiceClient::new(channel.clone()).check_in(request).await)
    };
    assert_eq!(check_in("default", "host-0", &token).await, Code::Ok);
    assert_eq!(check_in("default", "host-1", &token).await, Code::Unauthenticated);
    assert_eq!(check_in("other", "host-0", &token).await, Code::Unauthenticated);
    assert_eq!(check_in("default", "host-1", "").await, Code::Unauthenticated);
    assert_eq!(check_in("default", "host-1", &others_token).await, Code::Ok);

    let forget = DeleteHostRequest { name: "host-0".into(), forget: true, ..Default::default() };
    site.mesh.hosts().delete_host(forget).await.unwrap();
    site.mesh.apply(&own.manifests()).await;
    assert_eq!(check_in("default", "host-0", &token).await, Code::Unauthenticated);

    let audit = site.audit();
    let check_ins =
        audit.iter().filter(|it| it["method"] == "rackwright.agent.v1.AgentService/CheckIn");
    let names = Vec::from_iter(check_ins.map(|it| &it["name"]));
    assert_eq!(names, ["host-1", "host-0", "host-1", "host-0"]);
    assert!(!json!(audit).to_string().contains(&token));
}

/// From the medium in the server's drive, where it is the one file of a cpio archive.
async fn boot_config(server: &Server) -> BootConfig {
    const HEADER_BYTES: usize = 110;
    const SIZE_FIELD: std::ops::Range<usize> = 54..62;
    let url = eventually("a boot medium", async || server.media_url()).await;
    let iso = http_client().get(url).send().await.unwrap().bytes().await.unwrap();
    let is_it = |rest: &&[u8]| {
        rest.starts_with(b"070701") && rest[HEADER_BYTES..].starts_with(BOOT_CONFIG_PATH.as_bytes())
    };
    let archive = (0..iso.len()).step_by(4).map(|at| &iso[at..]).find(is_it).unwrap();
    let size = usize::from_str_radix(str::from_utf8(&archive[SIZE_FIELD]).unwrap(), 16).unwrap();
    let start = (HEADER_BYTES + BOOT_CONFIG_PATH.len() + 1).next_multiple_of(4);
    prost::Message::decode(&archive[start..start + size]).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_token_is_good_for_one_node_and_one_agent() {
    let site =
        Site::start(Mesh::builder().flags(Part::Network, ["--sriov-namespace", "sriov"])).await;
    let issue = async |name: &str| {
        let mut nodes = NodeServiceClient::new(site.as_role(Role::Admin));
        let reply = nodes.issue_node_token(IssueNodeTokenRequest { name: name.into() }).await;
        reply.unwrap().into_inner().token
    };
    let speak_as = async |agent: &str, node: &str, token: &str| {
        let mut agents = NodeAgentServiceClient::new(site.mesh.node_agent_channel());
        let (node, token, secret) = (node.to_owned(), token.to_owned(), agent.repeat(32));
        let watch =
            WatchOrdersRequest { node: node.clone(), token: token.clone(), secret: secret.clone() };
        let report = ReportNodeRequest { node, token, secret, report: Some(NodeReport::default()) };
        [code(agents.watch_orders(watch).await), code(agents.report_node(report).await)]
    };
    let speak = async |node: &str, token: &str| speak_as("a", node, token).await;
    let (issued, _) = (issue("w1").await, issue("w2").await);
    assert_eq!(speak("w1", &issued).await, [Code::Ok; 2]);
    assert_eq!(speak("w2", &issued).await, [Code::Unauthenticated; 2]);
    for other in ["b", ""] {
        assert_eq!(speak_as(other, "w1", &issued).await, [Code::Unauthenticated; 2]);
    }
    assert_eq!(speak("w1", &issued).await, [Code::Ok; 2]);

    let (cluster, impostor) = (key_pair(), key_pair());
    let (x, y) = cluster.public_key().as_ref()[1..].split_at(32);
    let key =
        SigningKey { algorithm: "ES256".into(), x: x.into(), y: y.into(), ..Default::default() };
    let mut configs = OperatorConfigServiceClient::new(site.as_role(Role::Gateway));
    let settings = configs.get_settings(GetSettingsRequest {}).await.unwrap().into_inner();
    let sync = ReportSyncRequest { store_id: settings.store_id, signing_keys: vec![key] };
    configs.report_sync(sync).await.unwrap();
    assert_eq!(speak("w1", &projected(&cluster, "w1")).await, [Code::Ok; 2]);
    assert_eq!(speak("w2", &projected(&cluster, "w1")).await, [Code::PermissionDenied; 2]);
    assert_eq!(speak("w2", &projected(&impostor, "w2")).await, [Code::Unauthenticated; 2]);
}

fn key_pair() -> EcdsaKeyPair {
    let random = SystemRandom::new();
    let document = EcdsaKeyPair::generate_pkcs8(&ES256, &random).unwrap();
    EcdsaKeyPair::from_pkcs8(&ES256, document.as_ref(), &random).unwrap()
}

fn projected(key: &EcdsaKeyPair, node: &str) -> String {
    let claims = json!({
        "aud": ["rackwright"],
        "sub": "system:serviceaccount:sriov:sriov-network-config-daemon",
        "exp": u32::MAX,
        "kubernetes.io": {"node": {"name": node}},
    });
    let signed =
        [json!({"alg": "ES256"}), claims].map(|it| BASE64.encode(it.to_string())).join(".");
    let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64.encode(signature))
}
