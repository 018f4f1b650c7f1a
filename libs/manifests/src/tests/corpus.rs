//! Agreement with the upstream projects' own CRDs, examples and verdicts.

use std::collections::HashSet;
use std::path::PathBuf;
use std::{env, fs};

use serde_json::{Value, json};

use super::{HOST, host, try_read};
use crate::metal3::{admit_host, admit_host_update};
use crate::{Manifest, Options, hci, metal3, nvidia, read, repairman};

pub(super) fn corpus(path: &str) -> PathBuf {
    let root = env::var_os("RACKWRIGHT_CORPUS").expect("RACKWRIGHT_CORPUS is not set");
    PathBuf::from(root).join("metal3").join(path)
}

pub(super) fn load(path: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(corpus(path)).unwrap()).unwrap()
}

/// Every leaf of `value` but the descriptions, as `path = value`.
fn facts(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::Object(fields) if !fields.is_empty() => fields
            .iter()
            .filter(|(name, value)| *name != "description" || !value.is_string())
            .flat_map(|(name, value)| facts(value, &format!("{at}.{name}")))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(n, item)| facts(item, &format!("{at}[{n}]")))
            .collect(),
        Value::Number(number) => vec![format!("{at} = {}", number.as_f64().unwrap())],
        leaf => vec![format!("{at} = {leaf}")],
    }
}

pub(super) fn assert_same(ours: &Value, theirs: &Value) {
    let (ours, theirs) = (facts(ours, ""), facts(theirs, ""));
    let extra = Vec::from_iter(ours.iter().filter(|fact| !theirs.contains(fact)));
    let missing = Vec::from_iter(theirs.iter().filter(|fact| !ours.contains(fact)));
    assert!(extra.is_empty() && missing.is_empty(), "extra: {extra:#?}\nmissing: {missing:#?}");
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn crds_equal_upstreams_but_for_descriptions() {
    assert_eq!(metal3::crds().len(), 11);
    for crd in metal3::crds() {
        let mut theirs = load(&format!("crds/metal3.io_{}.yaml", crd.spec.names.plural));
        theirs["metadata"].as_object_mut().unwrap().remove("annotations");
        assert_same(&json!(crd), &theirs);
    }
}

/// The path of every field of `schema`.
fn fields(schema: &Value, at: &str) -> Vec<String> {
    let named = schema["properties"].as_object().into_iter().flatten();
    let unnamed = ["items", "additionalProperties"].map(|key| Some((key, schema.get(key)?)));
    let children = named.map(|(name, child)| (&**name, child)).chain(unnamed.into_iter().flatten());
    children
        .flat_map(|(name, child)| fields(child, &format!("{at}.{name}")))
        .chain([at.into()])
        .collect()
}

fn fields_of_versions(crd: &Value) -> Vec<String> {
    let of_version = |version: &Value| {
        let at = format!("{} {}", crd["metadata"]["name"], version["name"]);
        fields(&version["schema"]["openAPIV3Schema"], &at)
    };
    crd["spec"]["versions"].as_array().unwrap().iter().flat_map(of_version).collect()
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn the_crds_have_every_field_of_all_five_operators() {
    let ours = |crds: Vec<_>| -> HashSet<String> {
        crds.iter().flat_map(|crd| fields_of_versions(&json!(crd))).collect()
    };
    let (current, oldest) = (ours(crate::crds()), ours(hci::v1alpha3_crds()));
    for (folder, ours) in [
        ("metal3/crds", &current),
        ("maintenance/crds", &current),
        ("sriov/crds", &current),
        ("special-resources/crds", &current),
        ("machines/crds", &current),
        ("machines/crds/v1alpha3", &oldest),
    ] {
        let paths = fs::read_dir(corpus("..").join(folder)).unwrap().map(|it| it.unwrap().path());
        let theirs: Vec<String> = paths
            .filter(|path| path.extension().is_some_and(|extension| extension == "yaml"))
            .flat_map(|path| fields_of_versions(&load(path.to_str().unwrap())))
            .collect();
        let missing = Vec::from_iter(theirs.iter().filter(|field| !ours.contains(*field)));
        assert!(!theirs.is_empty() && missing.is_empty(), "{folder} has more: {missing:#?}");
    }
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn every_example_is_admitted() {
    // One example has no namespace of its own, yet refers to a Secret in this one.
    let options = Options { namespace: "openshift-machine-api".into(), ..Options::default() };
    let mut files: Vec<_> = read(&[corpus("examples")], &options).unwrap();
    files.dedup_by(|one, other| one.file == other.file);
    assert_eq!(files.len(), fs::read_dir(corpus("examples")).unwrap().count());
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn admission_cases_get_their_verdicts_for_their_causes() {
    let field_of = |cause: &str| match cause {
        "mac-required" | "mac-invalid" | "mac-immutable" => "spec.bootMACAddress",
        "name-is-uuid" => "metadata.name",
        "bmc-unknown-type" | "bmc-address-immutable" => "spec.bmc.address",
        "secure-boot-unsupported" => "spec.bootMode",
        "raid-unsupported" => "spec.raid.hardwareRAIDVolumes",
        "raid-both-kinds" => "spec.raid",
        "raid-controller-missing" => "spec.raid.hardwareRAIDVolumes[0].controller",
        "firmware-unsupported" => "spec.firmware",
        "hint-device-name" => "spec.rootDeviceHints.deviceName",
        "checksum-required" => "spec.image.checksum",
        "checksum-type" => "spec.image.checksumType",
        "image-url-invalid" => "spec.image.url",
        "secret-cross-namespace" => "spec.userData.namespace",
        "reboot-annotation" => "metadata.annotations[reboot.metal3.io/fence]",
        "hardwaredetails-needs-disabled" => {
            "metadata.annotations[inspect.metal3.io/hardwaredetails]"
        }
        "inspection-conflict" => "metadata.annotations[inspect.metal3.io]",
        "status-annotation" => "metadata.annotations[baremetalhost.metal3.io/status]",
        "external-needs-available" => "spec.externallyProvisioned",
        "destination-no-path" => "spec.destination",
        other => panic!("no field is known for the cause {other}"),
    };
    for case in load("admission.json")["cases"].as_array().unwrap() {
        let object = case["object"].to_string();
        let problems = match (&case["old"], try_read(&object)) {
            (_, Err(errors)) => errors.0.into_iter().map(|error| error.problem).collect(),
            (Value::Null, Ok(_)) => Vec::new(),
            (old, Ok(_)) => admit_host_update(&host(&old.to_string()), &host(&object)),
        };
        let fields = Vec::from_iter(problems.iter().map(|problem| &*problem.field));
        assert_eq!(fields.is_empty(), case["verdict"] == "accept", "{}", case["name"]);
        assert_eq!(
            fields,
            Vec::from_iter(case["cause"].as_str().map(field_of)),
            "{}",
            case["name"]
        );
    }
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn address_cases_get_their_verdicts() {
    for case in load("bmc-addresses.json")["cases"].as_array().unwrap() {
        let mut host = host(HOST);
        host.spec.bmc.address = case["address"].as_str().unwrap().into();
        let refused = case["expect"]["refused"].is_string();
        assert_eq!(!admit_host(&host).is_empty(), refused, "{case}");
        host.spec.boot_mac_address.clear();
        let needs_mac = case["expect"]["needsMac"] == true;
        assert_eq!(!admit_host(&host).is_empty(), refused || needs_mac, "{case}");
    }
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn maintenance_crds_equal_upstreams_but_for_the_selectors_fields() {
    assert_eq!((repairman::crds().len(), nvidia::crds().len()), (3, 1));
    for crd in repairman::crds() {
        let theirs =
            load(&format!("../maintenance/crds/repairman.k8s.io_{}.yaml", crd.spec.names.plural));
        let mut ours = json!(crd);
        let remove = |value: &mut Value, key| value.as_object_mut().unwrap().remove(key).unwrap();
        // An API server fills these in.
        remove(&mut ours["spec"]["names"], "listKind");
        remove(&mut ours["spec"]["names"], "singular");
        if crd.spec.names.kind == "MaintenanceSelector" {
            let version = &mut ours["spec"]["versions"][0];
            remove(version, "additionalPrinterColumns");
            for part in ["spec", "status"] {
                remove(&mut version["schema"]["openAPIV3Schema"]["properties"][part], "properties");
            }
        }
        assert_same(&ours, &theirs);
    }
    let mut theirs = load("../maintenance/crds/peers/maintenance.nvidia.com_nodemaintenances.yaml");
    theirs["metadata"].as_object_mut().unwrap().remove("annotations");
    assert_same(&json!(nvidia::crds()[0]), &theirs);
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn maintenance_examples_are_read() {
    let example = |name| {
        let path = corpus(&format!("../maintenance/examples/{name}.yaml"));
        read(&[path], &Options::default()).map(|mut documents| documents.remove(0).manifest)
    };
    assert!(matches!(
        example("repairman_v1_maintenancerequest"),
        Ok(Manifest::MaintenanceRequest(_))
    ));
    assert!(matches!(example("repairman_v1_maintenancelimit"), Ok(Manifest::MaintenanceLimit(_))));
    assert!(matches!(
        example("peers/maintenance_v1alpha1_nodemaintenance"),
        Ok(Manifest::NodeMaintenance(_))
    ));
    assert_eq!(
        example("peers/maintenance_v1alpha1_maintenanceoperatorconfig"),
        Ok(Manifest::NotHandled)
    );
    assert_eq!(example("peers/nodemaintenance_v1beta1_nodemaintenance"), Ok(Manifest::NotHandled));
    let said = example("repairman_v1_maintenanceselector").unwrap_err().to_string();
    assert!(said.ends_with("spec.foo: unknown field"), "{said}");
}
