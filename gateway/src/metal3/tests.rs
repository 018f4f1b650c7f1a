//! The decisions of this group, without a cluster.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use rackwright_manifests::metal3::keys::*;
use rackwright_manifests::metal3::{BareMetalHost, HardwareData, status_from_proto};
use rackwright_proto::Timestamp;
use rackwright_proto::hardware::v1::{Cpu, Hardware};
use rackwright_proto::inventory::v1::{self as api, HostState, Step};
use rackwright_proto::meta::v1::Metadata;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::events::{Trouble, current_events};
use super::hardware_data::{is_input, wanted};
use super::objects::{HostObject, secrets_of};
use super::plan::{Standing, Urgency, hardware_news, next_status, status_for, tidy, went_with_crd};
use super::registry_auth::{Pull, enforce_type};
use super::secret_plan::Users;
use super::{data_image, plan};
use crate::cache::{Cached, SecretMetadata};
use crate::custody::HostScope;

static EVERY_HOST: LazyLock<HostScope> = LazyLock::new(HostScope::default);

fn standing(host: &BareMetalHost) -> Standing {
    plan::standing(host, &EVERY_HOST)
}

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn host(name: &str) -> BareMetalHost {
    parse(json!({
        "metadata": {"namespace": "rack", "name": name, "uid": name, "finalizers": [HOST_FINALIZER]},
        "spec": {"bmc": {"address": "redfish://192.0.2.1", "credentialsName": "login"}},
    }))
}

fn annotated(mut host: BareMetalHost, key: &str, value: &str) -> BareMetalHost {
    host.annotations_mut().insert(key.into(), value.into());
    host
}

fn deleted(mut host: BareMetalHost) -> BareMetalHost {
    host.metadata.deletion_timestamp = Some(parse(json!("2026-01-01T00:00:00Z")));
    host
}

fn at(seconds: i64) -> Option<Timestamp> {
    Some(Timestamp { seconds, nanos: 0 })
}

fn status(state: HostState) -> api::HostStatus {
    api::HostStatus { state: state.into(), update_time: at(100), ..Default::default() }
}

fn recording(status: &api::HostStatus) -> BareMetalHost {
    BareMetalHost { status: Some(status_from_proto(status, None)), ..host("a") }
}

fn stored(uid: &str, status: api::HostStatus) -> api::Host {
    let metadata = Metadata { name: "a".into(), uid: uid.into(), ..Default::default() };
    api::Host { metadata: Some(metadata), spec: None, status: Some(status) }
}

fn inspected(cores: u32) -> api::HostStatus {
    let cpu = Cpu { arch: "x86_64".into(), count: cores, ..Default::default() };
    let inspect = Some(api::Interval { start_time: at(90), end_time: at(100) });
    api::HostStatus {
        hardware: Some(Hardware { cpu: Some(cpu), ..Default::default() }),
        history: Some(api::OperationHistory { inspect, ..Default::default() }),
        ..status(HostState::Available)
    }
}

#[test]
fn only_a_deletion_that_waits_for_us_is_passed_on() {
    assert_eq!(standing(&deleted(host("a"))), Standing::Managed);
    let moved = annotated(deleted(host("a")), DELETE_FOR_MOVE_ANNOTATION, "");
    assert_eq!(standing(&moved), Standing::Moved);
    assert_eq!(standing(&annotated(deleted(host("a")), PAUSED_ANNOTATION, "")), Standing::Paused);
    let mut unclaimed = deleted(host("a"));
    unclaimed.finalizers_mut().clear();
    assert_eq!(standing(&unclaimed), Standing::Unclaimed);
    let garbled = annotated(host("a"), STATUS_ANNOTATION, "{");
    assert!(matches!(standing(&garbled), Standing::Unreadable(_)));
}

#[test]
fn a_deletion_is_an_order_only_under_a_crd_that_was_there_and_stays() {
    let (before, after) = ("2025-01-01T00:00:00Z", "2026-01-02T00:00:00Z");
    let went = |crd: Value| went_with_crd(&deleted(host("a")), parse::<Option<_>>(crd).as_ref());
    assert!(!went(json!({"creationTimestamp": before})));
    assert!(went(json!({"creationTimestamp": before, "deletionTimestamp": after})));
    assert!(went(json!({"creationTimestamp": after})));
    assert!(went(Value::Null));
}

#[test]
fn a_status_of_another_object_or_without_a_state_is_not_written() {
    assert!(status_for(&host("a"), &stored("a", status(HostState::Available))).is_some());
    assert!(status_for(&host("a"), &stored("b", status(HostState::Available))).is_none());
    assert!(status_for(&host("a"), &stored("a", status(HostState::Unspecified))).is_none());
}

#[test]
fn only_progress_may_wait() {
    let doing = |step: Step, percent| api::HostStatus {
        activity: Some(api::Activity { step: step.into(), percent, ..Default::default() }),
        ..status(HostState::Provisioning)
    };
    let writing = doing(Step::WritingImage, Some(10));
    let host = recording(&writing);
    let urgency = |next| next_status(&host, &next).map(|(_, urgency)| urgency);

    assert_eq!(urgency(api::HostStatus { update_time: at(200), ..writing.clone() }), None);
    assert_eq!(urgency(doing(Step::WritingImage, Some(20))), Some(Urgency::Progress));
    assert_eq!(urgency(doing(Step::EjectingMedia, None)), Some(Urgency::Progress));
    for next in [
        doing(Step::AwaitingRetry, None),
        status(HostState::Provisioned),
        api::HostStatus { powered_on: true, ..writing.clone() },
        api::HostStatus { error_message: "no disk".into(), ..writing.clone() },
    ] {
        assert_eq!(urgency(next), Some(Urgency::Prompt));
    }
}

#[test]
fn tidying_removes_what_is_spent_and_fills_in_the_architecture() {
    let host = annotated(annotated(host("a"), REBOOT_ANNOTATION, ""), "reboot.metal3.io/x", "");
    assert!(tidy(&host, None, &status(HostState::Provisioned)).is_empty());
    let done =
        api::HostStatus { completed_reboots: vec![REBOOT_ANNOTATION.into()], ..inspected(2) };
    let expected = json!({
        "metadata": {"annotations": {REBOOT_ANNOTATION: null}},
        "spec": {"architecture": "x86_64"},
    });
    assert_eq!(tidy(&host, None, &done), expected);
}

#[test]
fn a_host_reaches_only_the_secrets_of_its_namespace() {
    let mut host = host("a");
    host.spec.user_data = parse(json!({"name": "theirs", "namespace": "other"}));
    host.spec.meta_data = parse(json!({"name": "../../other/secrets/theirs"}));
    host.spec.network_data = parse(json!({"name": "net", "namespace": "rack"}));
    let host = annotated(host, BMC_CA_SECRET_ANNOTATION, "authority");
    let names: Vec<_> = secrets_of(&host).iter().map(ToString::to_string).collect();
    assert_eq!(names, ["rack/authority", "rack/login", "rack/net"]);
}

#[test]
fn kubectls_copy_of_a_secret_is_not_cached() {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter2"});
    let mut secret: SecretMetadata = parse(json!({"metadata": {"annotations": annotations}}));
    secret.trim();
    assert!(!format!("{secret:?}").contains("hunter2"));
}

fn owner(name: &str) -> Value {
    json!({"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost", "name": name, "uid": name})
}

fn marked(owners: &[&str]) -> ObjectMeta {
    parse(json!({
        "name": "login",
        "labels": {ENVIRONMENT_LABEL: ENVIRONMENT_LABEL_VALUE},
        "finalizers": ["theirs", SECRET_FINALIZER],
        "ownerReferences": owners.iter().map(|name| owner(name)).collect::<Vec<_>>(),
    }))
}

fn users<'a>(hosts: &[&'a BareMetalHost]) -> Users<'a> {
    Users { scope: &EVERY_HOST, referring: hosts.to_vec(), owning: Vec::new(), leaving: None }
}

#[test]
fn credentials_get_every_mark_and_other_secrets_the_label() {
    let (a, b) = (host("a"), host("b"));
    let labels = json!({ENVIRONMENT_LABEL: ENVIRONMENT_LABEL_VALUE});
    let expected = json!({"metadata": {
        "labels": labels,
        "ownerReferences": [owner("a"), owner("b")],
        "finalizers": [SECRET_FINALIZER],
    }});
    assert_eq!(users(&[&a, &b]).patch(&parse(json!({"name": "login"}))), expected);
    assert!(users(&[&a, &b]).patch(&marked(&["a", "b"])).is_empty());
    let user_data = parse(json!({"name": "user-data"}));
    assert_eq!(users(&[&a]).patch(&user_data), json!({"metadata": {"labels": labels}}));
}

#[test]
fn a_shared_secret_is_held_until_its_last_host_leaves() {
    let (a, b, secret) = (deleted(host("a")), deleted(host("b")), marked(&["a", "b"]));
    assert!(Users { leaving: Some(&a), ..users(&[&a, &b]) }.patch(&secret).is_empty());
    let freed = json!({"metadata": {"finalizers": ["theirs"]}});
    assert_eq!(Users { leaving: Some(&b), ..users(&[&b]) }.patch(&secret), freed);
    assert_eq!(users(&[]).patch(&secret), freed);
    assert!(!users(&[]).need_it());
}

#[test]
fn former_credentials_are_let_go_unless_the_host_is_paused_or_undecodable() {
    let mut changed = host("a");
    changed.spec.bmc.credentials_name = "new".into();
    let patch = |owner: Value| {
        let owner: HostObject = parse(owner);
        Users { owning: vec![&owner], ..users(&[]) }.patch(&marked(&["a"]))
    };
    let freed = json!({"metadata": {"ownerReferences": [], "finalizers": ["theirs"]}});
    assert_eq!(patch(json!(changed)), freed);
    assert!(patch(json!(annotated(changed, PAUSED_ANNOTATION, ""))).is_empty());
    assert!(patch(json!({"metadata": {"uid": "a"}, "spec": {"online": "yes"}})).is_empty());
}

#[test]
fn the_secret_of_a_paused_host_is_sent_but_not_marked() {
    let paused = annotated(host("a"), PAUSED_ANNOTATION, "");
    assert!(users(&[&paused]).need_it());
    assert!(users(&[&paused]).patch(&parse(json!({"name": "login"}))).is_empty());
}

#[test]
fn hardware_data_follows_inspection() {
    let host = recording(&inspected(2));
    assert_eq!(wanted(&host, &stored("a", status(HostState::Available)), None), None);
    let made = wanted(&host, &stored("a", inspected(2)), None).unwrap();
    assert_eq!(made.finalizers(), [HARDWARE_DATA_FINALIZER]);
    assert_eq!(made.owner_references()[0].controller, Some(true));
    assert_eq!(wanted(&host, &stored("a", inspected(2)), Some(&made)), None);

    let replaced = wanted(&host, &stored("a", inspected(4)), Some(&made)).unwrap();
    assert_eq!(replaced.metadata, made.metadata);
    assert_ne!(replaced.spec, made.spec);
    assert_eq!(wanted(&deleted(host), &stored("a", inspected(2)), None), None);
}

#[test]
fn supplied_hardware_data_stands_until_a_later_inspection() {
    let supplied = |created: &str| -> HardwareData {
        parse(json!({"metadata": {"creationTimestamp": created}, "spec": {}}))
    };
    let (earlier, later) = (supplied("1970-01-01T00:00:01Z"), supplied("2026-01-01T00:00:00Z"));
    let stored = stored("a", inspected(2));
    assert!(wanted(&host("a"), &stored, Some(&earlier)).is_some());
    assert!(wanted(&host("a"), &stored, Some(&later)).is_none());
    let uninspected = annotated(host("a"), INSPECT_ANNOTATION, "disabled");
    assert!(wanted(&uninspected, &stored, Some(&earlier)).is_none());
    assert!(is_input(&later, &recording(&inspected(2))));
}

#[test]
fn our_own_hardware_data_is_sent_only_to_restore_a_status() {
    let made = wanted(&host("a"), &stored("a", inspected(2)), None).unwrap();
    assert!(is_input(&made, &host("a")));
    assert!(!is_input(&made, &recording(&inspected(2))));
    assert!(!is_input(&made, &host("successor")));
}

#[test]
fn an_event_has_one_name_for_as_long_as_it_could_be_repeated() {
    let event = |sequence, seconds| api::Event {
        sequence,
        time: at(seconds),
        reason: "PowerOn".into(),
        message: "on".into(),
    };
    let names = |host: &BareMetalHost, seconds| -> Vec<_> {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let events = current_events(host, &[event(1, 10), event(2, 10), event(1, 500)], now);
        events.iter().map(ResourceExt::name_any).collect()
    };
    let first = names(&host("a"), 600);
    assert!(first[0].starts_with("PowerOn-") && first[0] != first[1] && first[0] != first[2]);
    assert_eq!(names(&host("a"), 700), first);
    assert_eq!(names(&host("a"), 3700), first[2..]);
    assert_ne!(names(&host("b"), 600)[0], first[0]);
}

#[test]
fn an_unreadable_reboot_value_is_reported() {
    let host = annotated(host("a"), REBOOT_ANNOTATION, "now");
    let events = current_events(&host, &[], SystemTime::now());
    assert_eq!(events.len(), 1);
    assert_eq!(events[0].reason.as_deref(), Some("InvalidAnnotationValue"));
}

#[test]
fn a_host_outside_the_selector_is_theirs_even_in_deletion_and_keeps_its_secret() {
    let scope = &"rack=a".parse::<HostScope>().unwrap();
    let (mut ours, theirs) = (deleted(host("a")), deleted(host("b")));
    ours.labels_mut().insert("rack".into(), "a".into());
    assert_eq!(plan::standing(&ours, scope), Standing::Managed);
    assert_eq!(plan::standing(&theirs, scope), Standing::Theirs);

    let shared = Users { scope, leaving: Some(&ours), ..users(&[&ours, &theirs]) };
    assert!(shared.patch(&marked(&["a", "b"])).is_empty());
    let settled = host("b");
    let only_theirs = Users { scope, ..users(&[&settled]) };
    assert!(!only_theirs.need_it());
    assert!(only_theirs.patch(&parse(json!({"name": "login"}))).is_empty());
}

#[test]
fn a_deleted_data_image_stays_while_it_is_attached_or_still_asked_for() {
    let image = deleted(host("a")).metadata;
    let spent = |asked: &str, attached: &str, detach: Option<api::Detach>| {
        let data_image =
            Some(api::DataImageStatus { attached_url: attached.into(), ..Default::default() });
        let spec =
            Some(api::HostSpec { data_image_url: asked.into(), detach, ..Default::default() });
        let stored = stored("a", api::HostStatus { data_image, ..status(HostState::Provisioned) });
        data_image::is_spent(&image, &api::Host { spec, ..stored })
    };
    assert!(spent("", "", None) && spent("", "http://iso", Some(api::Detach::default())));
    assert!(!spent("", "http://iso", None) && !spent("http://iso", "", None));
    assert!(data_image::marks(&image, &host("a")).is_empty());
}

#[test]
fn a_registry_secret_needs_its_type_and_the_images_registry() {
    const TYPE: &str = "kubernetes.io/dockerconfigjson";
    let secret = |type_: &str, key: &str, config: Value| Secret {
        type_: Some(type_.into()),
        data: Some([(key.into(), ByteString(config.to_string().into()))].into()),
        ..Secret::default()
    };
    let trouble = |url: &str, secret: &Secret| {
        let mut host = host("a");
        host.spec.image = parse(json!({"url": url, "ociAuthSecretName": "pull"}));
        Pull::of(&host).unwrap().objection(secret).map(|(trouble, message)| {
            assert!(!message.contains("c2VjcmV0"), "{message}");
            trouble
        })
    };
    let login = json!({"auth": "c2VjcmV0"});
    let entries = json!({"registry.test:5000": login, "https://index.docker.io/v1/": login});
    let current = secret(TYPE, ".dockerconfigjson", json!({"auths": entries}));
    let legacy = secret("kubernetes.io/dockercfg", ".dockercfg", entries);
    let opaque = Secret { type_: Some("Opaque".into()), ..current.clone() };
    let garbled = secret(TYPE, ".dockerconfigjson", json!("c2VjcmV0"));

    assert_eq!(trouble("oci://registry.test:5000/os@sha256:00", &current), None);
    assert_eq!(trouble("oci://docker.io/library/os", &legacy), None);
    assert_eq!(trouble("oci://registry.test/os", &current), Some(Trouble::ImageAuthParse));
    assert_eq!(trouble("oci://docker.io/os", &garbled), Some(Trouble::ImageAuthParse));
    assert_eq!(trouble("oci://docker.io/os", &opaque), Some(Trouble::ImageAuthFormat));

    for (secret, kept) in [(current, 1), (opaque, 0)] {
        let data = [(".dockerconfigjson".into(), Vec::new())].into();
        let mut message = api::Secret { data, ..Default::default() };
        enforce_type(&secret, &mut message);
        assert_eq!(message.data.len(), kept);
    }
}

#[test]
fn a_supplied_inventory_is_told_of_as_taken_or_ignored() {
    let supplying = |cores| {
        let spec =
            api::HostSpec { supplied_hardware: inspected(cores).hardware, ..Default::default() };
        api::Host { spec: Some(spec), ..stored("a", inspected(2)) }
    };
    let after = recording(&inspected(2));
    let reason = |before: &BareMetalHost, cores| {
        hardware_news(before, &after, &supplying(cores)).map(|(reason, _)| reason)
    };
    assert_eq!(reason(&host("a"), 2), Some("UpdateHardwareDetails"));
    let offering = annotated(after.clone(), HARDWARE_DETAILS_ANNOTATION, "{}");
    assert_eq!(reason(&offering, 4), Some("RemoveAnnotation"));
    assert_eq!((reason(&after, 2), reason(&host("a"), 4)), (None, None));
}
