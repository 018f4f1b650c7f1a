use super::*;
use crate::render::values::of_release;

fn values(subject: &Subject, platform: &Platform, kernel: &Kernel) -> Value {
    of_release(subject, platform, &[kernel], kernel).unwrap().tree
}

#[test]
fn runtime_values_win_even_when_empty() {
    let own =
        json!({ "osImageURL": "mine", "proxy": { "noProxy": "mine", "port": 1 }, "kind": "X" });
    let tree = values(&subject(own), &Platform::default(), &kernel(NEW));
    assert_eq!(
        [&tree["osImageURL"], &tree["proxy"]["noProxy"], &tree["platform"]],
        ["", "", "K8S"]
    );
    assert_eq!(tree["proxy"]["port"], 1);
    for set in [&tree, &tree["specialresource"]["spec"]["set"]] {
        assert_eq!([&set["kind"], &set["apiVersion"]], ["Values", "sro.openshift.io/v1beta1"]);
    }
}

#[test]
fn the_toolkit_goes_only_to_its_own_kernels() {
    let real_time = "4.18.0-305.40.2.rt7.113.el8_4.x86_64";
    let bare = NEW.trim_end_matches(".x86_64");
    let newer_os = Kernel { os: Os::parse("rhel8.6").unwrap(), ..kernel(NEW) };
    for (stated, kernel, is_attached) in [
        (NEW, kernel(NEW), true),
        (bare, kernel(NEW), true),
        (NEW, kernel(bare), true),
        (bare, kernel(real_time), true),
        (NEW, kernel(&format!("{bare}.aarch64")), false),
        (NEW, kernel(OLD), false),
        (NEW, newer_os, false),
    ] {
        let platform = Platform { toolkit: Some(toolkit(stated)), ..Platform::default() };
        let tree = values(&subject(json!({})), &platform, &kernel);
        let image = if is_attached { toolkit(stated).image } else { String::new() };
        assert_eq!(tree["driverToolkitImage"], image, "{stated} on {kernel:?}");
        assert_eq!(tree["clusterUpgradeInfo"][&kernel.version]["driverToolkit"]["imageURL"], image);
    }
}

#[test]
fn fragments_are_expanded_for_each_kernel() {
    let mut subject = subject(json!({
        "tag": "{{.Values.specialresource.spec.tag}}",
        "via": "{{.Values.proxy.HttpProxy}} {{.Values.clusterVersionMajorMinor}}",
    }));
    subject.document["spec"]["tag"] = "v{{.Values.kernelFullVersion}}".into();
    let mut platform = Platform { cluster_version: "4.11.2".into(), ..Platform::default() };
    platform.proxy.http_proxy = "http://proxy.example".into();
    for version in [OLD, NEW] {
        let mut kernel = kernel(version);
        kernel.os.openshift = "4.10".into();
        let tree = values(&subject, &platform, &kernel);
        let spec = &tree["specialresource"]["spec"];
        for tag in [&tree["tag"], &spec["tag"], &spec["set"]["tag"]] {
            assert_eq!(*tag, format!("v{version}"));
        }
        assert_eq!(tree["via"], "http://proxy.example 4.11");
        assert_eq!(tree["clusterVersionMajorMinor"], "4.10");
    }
}
