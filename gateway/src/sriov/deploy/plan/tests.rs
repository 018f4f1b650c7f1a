use clap::{Args, Command, FromArgMatches};
use rackwright_proto::network::v1::NodeTerm;
use serde_json::Value;

use super::*;
use crate::webhook::Address;

const AGENT: &str = "sriov-network-config-daemon";
const PLUGIN: &str = "sriov-device-plugin";

#[derive(Default)]
struct Case {
    flags: Vec<&'static str>,
    spec: OperatorConfigSpec,
    status: OperatorConfigStatus,
    ca_pem: &'static str,
    overflow: bool,
    webhook: Option<Address>,
}

impl Case {
    fn everything() -> Self {
        let gates = [("metricsExporter".into(), true)].into();
        Self {
            spec: OperatorConfigSpec {
                enable_injector: true,
                feature_gates: gates,
                ..Default::default()
            },
            status: OperatorConfigStatus { needs_device_plugin: true, ..Default::default() },
            webhook: Some(Address::Service { namespace: "home".into(), name: "gateway".into() }),
            ..Self::default()
        }
    }

    fn plan(&self) -> Plan {
        let command = Options::augment_args(Command::new("gateway")).no_binary_name(true);
        let settings = GetSettingsResponse {
            namespace: "sriov".into(),
            resource_prefix: "example.com".into(),
            agent_url: "https://network.example:7705".into(),
            ca_pem: self.ca_pem.into(),
            ..Default::default()
        };
        let certificate = Certificate::default();
        let registration = |address| Registration { address, ca_bundle: String::new() };
        plan(&Inputs {
            uid: "1234",
            spec: &self.spec,
            status: &self.status,
            settings: &settings,
            options: &Options::from_arg_matches(&command.get_matches_from(&self.flags)).unwrap(),
            overflow: self.overflow,
            injector: (INJECTOR.is_on)(&self.spec).then_some(&certificate),
            exporter: (EXPORTER.is_on)(&self.spec).then_some(&certificate),
            webhook: self.webhook.clone().map(registration).as_ref(),
        })
    }

    fn body(&self, kind: Kind, name: &str) -> Value {
        self.plan().apply.into_iter().find(|it| (it.kind, it.name) == (kind, name)).unwrap().body
    }

    fn pod(&self, name: &str) -> Value {
        self.body(Kind::DaemonSet, name)["spec"]["template"]["spec"].take()
    }
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap_or(&Value::Null)
}

#[test]
fn a_bare_config_deploys_the_agent_and_removes_all_that_the_options_add() {
    let (bare, full) = (Case::default().plan(), Case::everything().plan());
    assert_eq!(bare.apply.iter().map(|it| it.name).collect::<Vec<_>>(), [AGENT]);
    for Object { kind, name, body } in full.apply.iter().filter(|it| it.name != AGENT) {
        assert!(bare.remove.contains(&(*kind, name)), "{kind:?} {name}");
        assert!(!full.remove.contains(&(*kind, name)), "{kind:?} {name}");
        assert_eq!(body["metadata"]["labels"][OWNER_LABEL], "sriov");
        assert_eq!(body["metadata"]["ownerReferences"][0]["uid"] == "1234", kind.is_namespaced());
    }
    // A webhook is registered after its server, and goes before it.
    assert!(full.apply.last().unwrap().kind.is_webhook() && bare.remove[0].0.is_webhook());
}

#[test]
fn the_agent_gets_a_token_that_the_api_server_would_not_take() {
    let case = Case { ca_pem: "authority", ..Case::default() };
    let pod = case.pod(AGENT);
    assert_eq!(pod["automountServiceAccountToken"], false);
    assert_eq!(pod["serviceAccountName"], AGENT);
    let sources = &named(&pod["volumes"], "identity")["projected"]["sources"];
    assert_eq!(sources[1]["serviceAccountToken"]["audience"], "rackwright");
    let authority = case.body(Kind::ConfigMap, sources[0]["configMap"]["name"].as_str().unwrap());
    assert_eq!(authority["data"]["ca.crt"], "authority");
    assert_eq!(case.plan().apply.len(), 3, "no role is bound to it");
}

#[test]
fn options_choose_the_images_and_where_plugins_go() {
    let flags = vec![
        "--ovs-cni-image=",
        "--rdma-cni-image=own",
        "--cni-bin-dir=/cni",
        "--image-pull-secrets=a,b",
    ];
    let case = Case { flags, ..Case::everything() };
    let pod = case.pod(AGENT);
    assert!(named(&pod["initContainers"], "ovs-cni").is_null());
    assert_eq!(named(&pod["initContainers"], "rdma-cni")["image"], "own");
    assert_eq!(named(&pod["volumes"], "cni")["hostPath"]["path"], "/cni");
    for set in case.plan().apply.iter().filter(|it| it.kind == Kind::DaemonSet) {
        assert_eq!(case.pod(set.name)["imagePullSecrets"], json!([{"name": "a"}, {"name": "b"}]));
    }
}

#[test]
fn the_device_plugin_follows_the_terms_and_the_overflow() {
    let mut case = Case::everything();
    let pod = case.pod(PLUGIN);
    assert!(pod["affinity"].is_null());
    assert_eq!(named(&pod["volumes"], "config")["configMap"]["name"], "device-plugin-config");

    case.overflow = true;
    case.status.device_plugin_terms =
        vec![NodeTerm { labels: [("nic".into(), "true".into())].into() }];
    let pod = case.pod(PLUGIN);
    assert_eq!(
        pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"],
        json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "nic", "operator": "In", "values": ["true"]}]}]})
    );
    assert_eq!(named(&pod["volumes"], "config")["hostPath"]["path"], "/var/lib/rackwright/pcidp");
}

#[test]
fn only_a_webhook_behind_a_service_fails_closed() {
    let hook = |case: &Case| {
        case.body(Kind::ValidatingWebhookConfiguration, webhook::sriov::CONFIGURATION)["webhooks"]
            [0]
        .take()
    };
    let in_cluster = hook(&Case::everything());
    assert_eq!(in_cluster["failurePolicy"], "Fail");
    assert_eq!(in_cluster["clientConfig"]["service"]["namespace"], "home");

    let webhook = Some(Address::Url("https://127.0.0.1:9".parse().unwrap()));
    let outside = hook(&Case { webhook, ..Case::default() });
    assert_eq!(outside["failurePolicy"], "Ignore");
    assert_eq!(outside["clientConfig"]["url"], "https://127.0.0.1:9/validating-custom-resource");
}

#[test]
fn the_injector_meets_the_restricted_pod_security_standard() {
    let pod = Case::everything().pod("network-resources-injector");
    assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
    assert_eq!(pod["securityContext"]["seccompProfile"]["type"], "RuntimeDefault");
    for container in pod["containers"].as_array().unwrap() {
        assert_eq!(container["securityContext"]["allowPrivilegeEscalation"], false);
        assert_eq!(container["securityContext"]["capabilities"]["drop"][0], "ALL");
    }
    for volume in pod["volumes"].as_array().unwrap() {
        assert!(volume["secret"].is_object(), "{volume}");
    }
    assert!(["hostNetwork", "hostPID", "hostIPC"].iter().all(|field| pod[field].is_null()));
}
