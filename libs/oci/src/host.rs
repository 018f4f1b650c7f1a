//! What a registry is called, and where it answers.

use std::net::IpAddr;

use url::Url;

const HUB: &str = "docker.io";
const HUB_API: &str = "registry-1.docker.io";

/// As the names of images spell it. Docker Hub goes by three.
pub fn registry_name(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "index.docker.io" | HUB_API => HUB.into(),
        other => other.into(),
    }
}

pub fn api_host(host: &str) -> String {
    match registry_name(host).as_str() {
        HUB => HUB_API.into(),
        other => other.into(),
    }
}

/// Such a registry may do without TLS.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
