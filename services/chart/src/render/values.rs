//! The values that a chart is rendered with.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::{Kernel, Subject};
use crate::fragment::expand;
use crate::images::{ARCHITECTURES, OpenShift, Toolkit};
use crate::platform::Platform;

pub struct Values {
    /// All that is laid over the chart's own.
    pub tree: Value,
    /// The keys at its top that the user did not choose.
    pub injected: Vec<String>,
}

/// The values for `kernel`, which is one of `kernels`.
pub fn of_release(
    subject: &Subject,
    platform: &Platform,
    kernels: &[&Kernel],
    kernel: &Kernel,
) -> Result<Values> {
    let upgrade_info: Map<_, _> =
        kernels.iter().map(|it| (it.version.clone(), upgrade_info(platform, it))).collect();
    let proxy = &platform.proxy;
    let mut runtime = json!({
        "platform": if platform.is_openshift { "OCP" } else { "K8S" },
        "kernelFullVersion": kernel.version,
        "kernelPatchVersion": kernel.patch_version(),
        "operatingSystemMajor": kernel.os.major,
        "operatingSystemMajorMinor": kernel.os.major_minor,
        "operatingSystemDecimal": kernel.os.decimal,
        "clusterVersion": platform.cluster_version,
        "clusterVersionMajorMinor": openshift_of(platform, kernel),
        "driverToolkitImage": toolkit_of(platform, kernel).image,
        "clusterUpgradeInfo": upgrade_info,
        "pushSecretName": platform.push_secret_name,
        "osImageURL": platform.os_image_url,
        "proxy": {
            "httpProxy": proxy.http_proxy,
            "httpsProxy": proxy.https_proxy,
            "noProxy": proxy.no_proxy,
            "trustedCA": proxy.trusted_ca,
        },
        "groupName": group_names(),
    });
    merge(&mut runtime, type_fields());

    let document = typed(&subject.document);
    let root = fragment_root(&runtime, &document, platform);
    // Values are expanded twice, since one may quote a part of the resource that has a fragment.
    let mut document = expand(&document, &root).context("cannot expand the resource")?;
    if let Some(set) = document.pointer_mut("/spec/set") {
        *set = expand(set, &root).context("cannot expand the values")?;
    }
    let own = expand(&subject.values, &root).and_then(|once| expand(&once, &root));
    merge(&mut runtime, json!({ "specialresource": document }));
    Ok(Values::new(own.context("cannot expand the values")?, runtime))
}

pub fn of_module(subject: &Subject, version: &OpenShift) -> Values {
    let mut runtime = json!({
        "operatingSystem": version.toolkit.os_version,
        "kernelFullVersion": version.toolkit.kernel,
        "rtKernelFullVersion": version.toolkit.rt_kernel,
        "driverToolkitImage": version.toolkit.image,
        "openShiftVersion": version.version,
        "osImageURL": version.image,
        "groupName": group_names(),
        "specialResourceModule": typed(&subject.document),
    });
    merge(&mut runtime, type_fields());
    Values::new(subject.values.clone(), runtime)
}

impl Values {
    fn new(mut tree: Value, runtime: Value) -> Self {
        let injected = runtime.as_object().into_iter().flat_map(Map::keys).cloned().collect();
        merge(&mut tree, runtime);
        // The order of keys must not count as a change.
        tree.sort_all_objects();
        Self { tree, injected }
    }
}

/// Lays `over` over `base`. Objects are merged, and anything else is replaced.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

fn fragment_root(runtime: &Value, document: &Value, platform: &Platform) -> Value {
    let proxy = &platform.proxy;
    let mut values = runtime.clone();
    let differences = json!({
        "specialresource": document,
        "clusterVersionMajorMinor": major_minor(&platform.cluster_version),
        "proxy": {
            "HttpProxy": proxy.http_proxy,
            "HttpsProxy": proxy.https_proxy,
            "NoProxy": proxy.no_proxy,
            "TrustedCA": proxy.trusted_ca,
        },
    });
    merge(&mut values, differences);
    json!({ "Values": values })
}

fn type_fields() -> Value {
    json!({ "kind": "Values", "apiVersion": "sro.openshift.io/v1beta1" })
}

fn typed(document: &Value) -> Value {
    let mut document = document.clone();
    merge(&mut document, json!({ "spec": { "set": type_fields() } }));
    document
}

fn group_names() -> Value {
    json!({
        "driverBuild": "driver-build",
        "driverContainer": "driver-container",
        "runtimeEnablement": "runtime-enablement",
        "devicePlugin": "device-plugin",
        "deviceMonitoring": "device-monitoring",
        "deviceDashboard": "device-dashboard",
        "deviceFeatureDiscovery": "device-feature-discovery",
        "csiDriver": "csi-driver",
    })
}

fn upgrade_info(platform: &Platform, kernel: &Kernel) -> Value {
    let toolkit = toolkit_of(platform, kernel);
    json!({
        "OSVersion": kernel.os.decimal,
        "OSMajor": kernel.os.major,
        "OSMajorMinor": kernel.os.major_minor,
        "clusterVersion": openshift_of(platform, kernel),
        "driverToolkit": {
            "imageURL": toolkit.image,
            "kernelFullVersion": toolkit.kernel,
            "RTKernelFullVersion": toolkit.rt_kernel,
            "OSVersion": toolkit.os_version,
        },
    })
}

fn openshift_of(platform: &Platform, kernel: &Kernel) -> String {
    match kernel.os.openshift.as_str() {
        "" => major_minor(&platform.cluster_version),
        version => version.to_owned(),
    }
}

fn major_minor(version: &str) -> String {
    version.split('.').take(2).collect::<Vec<_>>().join(".")
}

/// Empty if the cluster's toolkit is for another kernel, as it is for some during each upgrade.
fn toolkit_of(platform: &Platform, kernel: &Kernel) -> Toolkit {
    let Some(toolkit) = &platform.toolkit else { return Toolkit::default() };
    let architecture = |version: &str| ARCHITECTURES.into_iter().find(|it| version.ends_with(it));
    let completed = |version: &str| match (architecture(version), architecture(&kernel.version)) {
        (None, Some(suffix)) if !version.is_empty() => format!("{version}{suffix}"),
        _ => version.to_owned(),
    };
    let (plain, real_time) = (completed(&toolkit.kernel), completed(&toolkit.rt_kernel));
    let is_its_kernel = |version: &str| {
        let bare = architecture(version).and_then(|suffix| version.strip_suffix(suffix));
        version == kernel.version || bare == Some(&kernel.version)
    };
    let is_its_os = kernel.os.decimal.is_empty() || kernel.os.decimal == toolkit.os_version;
    if is_its_os && (is_its_kernel(&plain) || is_its_kernel(&real_time)) {
        Toolkit { kernel: plain, rt_kernel: real_time, ..toolkit.clone() }
    } else {
        Toolkit::default()
    }
}
