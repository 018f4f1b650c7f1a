//! `check`, and the other commands that need no server.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{assert_mentions, unmanaged, words};
use crate::support::{Run, corpus, rackwright};

fn check(manifests: impl Into<Vec<u8>>) -> Run {
    rackwright(words("check -f -")).stdin(manifests)
}

fn cases(file: &str) -> Vec<Value> {
    let recorded: Value = serde_json::from_slice(&fs::read(corpus(file)).unwrap()).unwrap();
    let cases = recorded["cases"].as_array().unwrap().clone();
    assert!(!cases.is_empty());
    cases
}

#[tokio::test]
async fn every_error_names_file_object_field_and_cause() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("a.yaml"), unmanaged("n1") + "  bootMacAddress: x\n").unwrap();
    fs::write(directory.path().join("b.yaml"), unmanaged("n2") + "  bootMode: bios\n").unwrap();
    let errors = rackwright(["check", "-f"]).arg(directory.path()).fails().await;
    let [first, second] = errors.lines().collect::<Vec<_>>()[..] else { panic!("{errors}") };
    assert_mentions(first, &["a.yaml:8", "default/n1", "spec.bootMacAddress", "bootMACAddress"]);
    assert_mentions(second, &["b.yaml:8", "default/n2", "spec.bootMode", "UEFI"]);
}

#[tokio::test]
async fn a_kind_that_is_not_handled_is_noted_and_passes() {
    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: rack}\n".to_owned();
    let printed = check(namespace + &unmanaged("n1")).arg("--insecure").succeeds().await;
    assert_mentions(&printed, &["Namespace rack not checked", "BareMetalHost default/n1 valid"]);
}

#[tokio::test]
async fn a_change_is_checked_against_the_stored_object() {
    let with_mac = |last| unmanaged("n1") + &format!("  bootMACAddress: 02:00:00:00:00:{last}\n");
    let stored = tempfile::NamedTempFile::new().unwrap();
    fs::write(&stored, with_mac("aa")).unwrap();
    let change = |last| check(with_mac(last)).arg("--against").arg(stored.path());
    change("AA").succeeds().await;
    assert_mentions(&change("bb").fails().await, &["spec.bootMACAddress", "cannot change"]);
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn recorded_addresses_get_their_verdicts() {
    for case in cases("metal3/bmc-addresses.json") {
        let host = |mac: &str| {
            let spec = json!({
                "online": true,
                "bootMACAddress": mac,
                "bmc": { "address": case["address"], "credentialsName": "bmc" },
            });
            let (version, kind) = ("metal3.io/v1alpha1", "BareMetalHost");
            let mut host = json!({ "apiVersion": version, "kind": kind, "metadata": { "name": "n1" }, "spec": spec });
            host["spec"].as_object_mut().unwrap().retain(|_, value| value != "");
            check(host.to_string())
        };
        let (with_mac, without) =
            (host("02:00:00:00:00:01").output().await, host("").output().await);
        let refused = case["expect"]["refused"].is_string();
        assert_eq!(with_mac.code, Some(refused.into()), "{case}: {with_mac:?}");
        assert_eq!(with_mac.stderr.contains("spec.bmc.address"), refused, "{case}");
        if !refused {
            let needs_mac = case["expect"]["needsMac"] == true;
            assert_eq!(without.code, Some(needs_mac.into()), "{case}: {without:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn recorded_admission_cases_get_their_verdicts() {
    let stored = tempfile::NamedTempFile::new().unwrap();
    for case in cases("metal3/admission.json") {
        let mut run = check(case["object"].to_string());
        if case["operation"] == "update" {
            fs::write(&stored, case["old"].to_string()).unwrap();
            run = run.arg("--against").arg(stored.path());
        }
        let (output, refused) = (run.output().await, case["verdict"] == "refuse");
        assert_eq!(output.code, Some(refused.into()), "{}: {output:?}", case["name"]);
        let name = case["object"]["metadata"]["name"].as_str().unwrap();
        assert_eq!(output.stderr.contains(name), refused, "{}: {output:?}", case["name"]);
    }
}

#[tokio::test]
async fn crds_are_printed_as_a_yaml_stream() {
    let printed = rackwright(["crds"]).succeeds().await;
    let crds: Vec<Value> = serde_saphyr::from_multiple(&printed).unwrap();
    assert_eq!(json!(crds), json!(rackwright_manifests::crds()));
}

#[tokio::test]
async fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = rackwright(["completions", shell]).succeeds().await;
        assert_mentions(&script, &["describe", "ignore-not-found"]);
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    for line in ["crds", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = rackwright(words(line)).command().stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{line}");
    }
}
