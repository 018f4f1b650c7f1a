use std::fs;

use rackwright_proto::meta::v1::Origin;
use serde_json::json;

use super::{HOST, errors, host, try_read};
use crate::kubernetes::{MAX_SECRET_BYTES, secret_to_proto};
use crate::{MAX_FILE_BYTES, Manifest, Options, read, read_bytes};

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";

#[test]
fn every_way_to_save_a_host_reads_the_same() {
    let clean = try_read(HOST).unwrap();
    let json = serde_json::to_string_pretty(&host(HOST)).unwrap();
    let item = |text: &str| format!("items:\n- {}", text.replace('\n', "\n  "));
    let headless = HOST.split_once("BareMetalHost\n").unwrap().1;
    let forms = [
        HOST.replace('\n', "\r\n"),
        format!("\u{feff}{HOST}"),
        format!("\u{feff}# one file\n---\n\u{feff}{HOST}"),
        format!("# a host\n---\n---\n# nothing\n---\n{HOST}...\n---\nnull\n"),
        HOST.replace("true", "yes # please"),
        HOST.replace('"', ""),
        format!("{HOST}  image:\n  taints: null\nstatus: ~\n"),
        HOST.replace("online: true", "online: true\n  <<: [{online: false}]"),
        HOST.replace("online: true", "<<: {online: !!bool true}"),
        format!("apiVersion: v1\nkind: List\nmetadata: {{resourceVersion: ''}}\n{}", item(HOST)),
        format!("apiVersion: metal3.io/v1alpha1\nkind: BareMetalHostList\n{}", item(headless)),
        json.replace("  ", "\t").replace('/', "\\/"),
        json!(host(HOST)).to_string(),
    ];
    for form in forms {
        assert_eq!(try_read(&form).as_ref(), Ok(&clean), "{form}");
    }
    let utf16 =
        format!("\u{feff}{HOST}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(try_read(utf16).unwrap(), clean);
    assert_eq!(try_read(format!("{json}{json}\n{json}\n---\n{HOST}")).unwrap().len(), 4);
}

#[test]
fn numbers_read_as_kubectl_reads_them() {
    for text in ["16", "0x10", "020", "0b1_0000", "+16", "16.0", "1.6e1"] {
        let host = host(&format!("{HOST}  rootDeviceHints: {{minSizeGigabytes: {text}}}"));
        assert_eq!(host.spec.root_device_hints.unwrap().min_size_gigabytes, 16, "{text}");
    }
    assert!(
        errors(format!("{HOST}  rootDeviceHints: {{wwn: 0x55cd}}")).ends_with("put it in quotes")
    );
}

#[test]
fn an_annotation_with_no_value_is_present() {
    let host = host(&HOST.replace("name: n1", "name: n1\n  annotations:\n    reboot.metal3.io:"));
    assert_eq!(host.metadata.annotations.unwrap()["reboot.metal3.io"], "");
}

#[test]
fn all_errors_come_together_with_file_line_object_and_field() {
    let first =
        HOST.replace("name: n1", "name: n1\n  lables: {}").replace("credentialsN", "credentialN");
    let text =
        format!("{first}  online: false\n  image: {{url: /os}}\n---\n{SECRET}stringdata: {{}}\n");
    assert_eq!(
        errors(text),
        "\
m.yaml:5: BareMetalHost default/n1: metadata.lables: unknown field; did you mean \"labels\"?
m.yaml:9: BareMetalHost default/n1: spec.bmc.credentialsName: is required
m.yaml:11: BareMetalHost default/n1: spec.bmc.credentialName: unknown field; did you mean \"credentialsName\"?
m.yaml:12: BareMetalHost default/n1: spec.online: duplicate key
m.yaml:13: BareMetalHost default/n1: spec.image.checksum: is required, except for a live ISO or an oci:// image
m.yaml:18: Secret default/s: stringdata: unknown field; did you mean \"stringData\"?"
    );
    assert!(
        errors("{\"kind\":\"List\"}\n{\"kind\":\"List\",\n\"kind\":\"List\"}")
            .starts_with("m.yaml:3:")
    );
}

#[test]
fn a_misspelt_kind_or_version_is_not_taken_for_another_kind() {
    let header = |version: &str, kind: &str| format!("apiVersion: {version}\nkind: {kind}\n");
    for (version, kind, expected) in [
        ("metal3.io/v1alpha1", "BaremetalHost", "did you mean \"BareMetalHost\""),
        ("metal3.io/v1", "BareMetalHost", "must be \"metal3.io/v1alpha1\""),
        ("metal.io/v1alpha1", "BareMetalHost", "must be \"metal3.io/v1alpha1\""),
        ("v1", "Secrets", "did you mean \"Secret\""),
        ("core/v1", "Secret", "must be \"v1\""),
        ("v1", "", "kind: is required"),
    ] {
        let found = errors(header(version, kind));
        assert!(found.contains(expected), "{found}");
    }
    assert!(errors(HOST.replace("apiVersion", "apiversion")).contains("apiversion: unknown field"));
    assert!(errors("apiVersion: v1\nkind: List\nitmes: []").contains("did you mean \"items\""));
    for (version, kind) in [
        ("v1", "ConfigMap"),
        ("apps/v1", "Deployment"),
        ("metal3.io/v1alpha1", "HostClaim"),
        ("vault.example.com/v1", "Secret"),
    ] {
        assert_eq!(try_read(header(version, kind)).unwrap(), [Manifest::NotHandled]);
    }
}

#[test]
fn string_data_overlays_wrapped_base64() {
    let text =
        format!("{SECRET}data:\n  a: |\n    aHVu\n    dGVyMg==\n  b: eA==\nstringData: {{b: new}}");
    let manifest = try_read(text.replace('\n', "\r\n")).unwrap().remove(0);
    assert!(!format!("{manifest:?}").contains("new"));
    let Manifest::Secret(secret) = manifest else { panic!("not a Secret") };
    let data = secret_to_proto(&secret, Origin::Direct).data;
    assert_eq!((&*data["a"], &*data["b"]), (&b"hunter2"[..], &b"new"[..]));
}

#[test]
fn errors_never_quote_a_secret() {
    for body in [
        "data: {password: 97531!}",
        "data: 97531",
        "stringData: {password: 97531}",
        "stringData: {password: [97531]}",
        "stringData: {password:97531}",
        "stringData: {password: a97531, password: b97531}",
        "stringData:\n  password: \"97531",
        "stringData:\n  password: *97531",
        "stringData:\n  password: !97531",
        "stringData:\n  password: @97531",
        "stringData:\n  password: a: 97531",
    ] {
        let found = errors(format!("{SECRET}{body}"));
        assert!(!found.contains("97531"), "{found}");
    }
}

#[test]
fn each_limit_is_refused_by_name() {
    let nested = |depth| {
        format!("{{apiVersion: v1, kind: Pod, spec: {}{}}}", "[".repeat(depth), "]".repeat(depth))
    };
    assert!(try_read(nested(63)).is_ok());
    for depth in [64, 100_000] {
        assert!(errors(nested(depth)).contains("limit of 64 levels"));
    }

    let levels = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let bomb = format!("a0: &a0 x\n{}", levels.collect::<String>());
    assert!(errors(bomb).contains("aliases expand to over the limit of 64 MiB"));

    let user_data = |size| format!("{SECRET}stringData:\n  userData: {}", "x".repeat(size));
    assert!(try_read(user_data(MAX_SECRET_BYTES)).is_ok());
    assert!(errors(user_data(MAX_SECRET_BYTES + 1)).contains("limit of 1 MiB for user data"));

    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_FILE_BYTES as u64 + 1).unwrap();
    let found = read(&[file.path()], &Options::default()).unwrap_err().to_string();
    assert!(found.contains("limit of 64 MiB"), "{found}");
}

#[test]
fn errors_beyond_ten_thousand_are_only_counted() {
    let found = errors(format!("{{kind: List, items: [{}]}}", "a,".repeat(10_005)));
    assert_eq!(found.lines().count(), 10_001);
    assert!(found.ends_with("\nm.yaml: 5 more errors are not shown"));
}

#[test]
fn what_is_no_manifest_says_so() {
    assert_eq!(errors("# nothing\n"), "m.yaml: no objects found");
    assert!(errors(b"name: caf\xe9").contains("neither UTF-8"));
    assert!(errors(HOST.replacen(' ', "\u{a0}", 1)).ends_with("line 1 has a no-break space"));
    assert!(errors("- a\n- b").contains("expected an object"));
    assert!(
        errors(HOST.replace("metadata:\n  name: n1", "metadata: n1")).contains("must be a mapping")
    );
}

#[test]
fn a_directory_is_read_in_order() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("c")).unwrap();
    for (file, name) in [("d.yml", "d"), ("a.yaml", "a"), ("b.txt", "b"), ("c/c.json", "c")] {
        fs::write(directory.path().join(file), HOST.replace("n1", name)).unwrap();
    }
    let names = |recursive| {
        let documents = read(&[directory.path()], &Options { recursive, ..Options::default() });
        documents.unwrap().into_iter().map(|document| document.object.name).collect::<String>()
    };
    assert_eq!((names(false), names(true)), ("ad".into(), "acd".into()));
    let missing = [directory.path().join("x.yaml"), directory.path().join("y.yaml")];
    assert_eq!(read(&missing, &Options::default()).unwrap_err().0.len(), 2);
}

#[test]
fn options_set_the_namespace_and_skip_admission() {
    let text = format!("{HOST}  userData: {{name: u, namespace: rack}}");
    let with = |options| read_bytes("m", text.as_bytes(), &options);
    assert!(with(Options::default()).is_err());
    assert!(with(Options { admit: false, ..Options::default() }).is_ok());
    let documents = with(Options { namespace: "rack".into(), ..Options::default() }).unwrap();
    assert_eq!(documents[0].object.to_string(), "BareMetalHost rack/n1");
}
