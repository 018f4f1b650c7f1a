//! The name of one version of a release.

use ring::digest::{SHA256, digest};
use serde_json::json;

use super::Subject;
use crate::platform::Platform;
use crate::source::Chart;

/// A digest of what goes into a render, not of what comes out: that changes with each kernel that
/// joins, and with each random value after the loss of the store. The cluster's kinds are left out,
/// since anybody may install a CRD.
pub fn edition(subject: &Subject, chart: &Chart, platform: &Platform) -> String {
    let Subject { namespace, values, document, node_selector, .. } = subject;
    let Platform { proxy, toolkit, .. } = platform;
    let mut inputs = json!([
        chart.digest,
        [namespace, values, document, node_selector],
        platform.is_openshift,
        [platform.kube_version, platform.cluster_version],
        [platform.os_image_url, platform.push_secret_name],
        [proxy.http_proxy, proxy.https_proxy, proxy.no_proxy, proxy.trusted_ca],
        toolkit.as_ref().map(|it| &it.image),
    ]);
    inputs.sort_all_objects();
    hex::encode(&digest(&SHA256, inputs.to_string().as_bytes()).as_ref()[..16])
}
