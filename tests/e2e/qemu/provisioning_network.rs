//! A network namespace in which deploy/dnsmasq runs as shipped. It reaches only its forwards.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpStream, UnixListener};
use tokio::task::JoinSet;

use super::machine::Forward;
use super::{IMAGE_ADDRESS, boot_image};
use crate::deploy::with_dnsmasq;
use crate::support::{Process, Run, tool};

/// The switch's port for a guest.
pub const TAP: &str = "guest";
/// Its port for a program in the namespace.
pub const PROBE: &str = "probe";
const WIRING: &str = "
    ip link add switch type bridge
    ip address add 10.0.2.101/24 dev switch
    ip address add 10.0.2.102/24 dev switch
    ip tuntap add guest mode tap
    ip link add probe type veth peer probe-port
    ip link set guest master switch
    ip link set probe-port master switch
    for link in lo switch guest probe probe-port; do ip link set $link up; done
    exec \"$@\"";

pub struct ProvisioningNetwork {
    dnsmasq: Process,
    listeners: Vec<Process>,
    relays: JoinSet<()>,
    directory: TempDir,
}

impl ProvisioningNetwork {
    /// The arguments are the settings of those names.
    pub async fn start(mode: &str, range: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let image_url = format!("http://{IMAGE_ADDRESS}");
        let settings =
            [("INTERFACE", "switch"), ("MODE", mode), ("RANGE", range), ("IMAGE_URL", &image_url)];
        let mut dnsmasq = tool("unshare", ["--map-root-user", "--net", "sh", "-ec", WIRING, "sh"])
            .arg("dnsmasq")
            .args(shipped_arguments(&settings, directory.path()).await)
            // The namespace has no second user for it to become.
            .arg("--no-daemon")
            .spawn();
        dnsmasq.line_after("TFTP root is").await;
        Self { dnsmasq, listeners: Vec::new(), relays: JoinSet::new(), directory }
    }

    /// A socket in the file system is the way out of the namespace.
    pub async fn forward(&mut self, Forward { from, to }: Forward) {
        let path = self.directory.path().join(to.port().to_string());
        let outside = UnixListener::bind(&path).unwrap();
        self.relays.spawn(async move {
            loop {
                let (mut guest, _) = outside.accept().await.unwrap();
                tokio::spawn(async move {
                    copy_bidirectional(&mut guest, &mut TcpStream::connect(to).await?).await
                });
            }
        });
        let (address, port) = from.split_once(':').unwrap();
        let mut inside = (self.enter().args(["socat", "-d", "-d"]))
            .arg(format!("TCP4-LISTEN:{port},bind={address},fork"))
            .arg(format!("UNIX-CONNECT:{}", path.display()))
            .spawn();
        inside.line_after("listening on").await;
        self.listeners.push(inside);
    }

    /// Runs the command that follows in the namespace.
    pub fn enter(&self) -> Run {
        let target = format!("--target={}", self.dnsmasq.id());
        tool("nsenter", [&target, "--user", "--net", "--preserve-credentials"])
    }

    pub fn log(&self) -> String {
        self.dnsmasq.log()
    }
}

/// The container's arguments as a kubelet would expand them, with its volumes in `root`.
async fn shipped_arguments(changes: &[(&str, &str)], root: &Path) -> Vec<String> {
    let manifests = with_dnsmasq().await;
    let built = tool("kustomize", ["build"]).arg(manifests.path()).succeeds().await;
    let objects: Vec<Value> = serde_saphyr::from_multiple(&built).unwrap();
    let named = |name: &Value| objects.iter().find(|it| it["metadata"]["name"] == *name).unwrap();
    let data = |reference: &Value| -> BTreeMap<String, String> {
        serde_json::from_value(named(&reference["name"])["data"].clone()).unwrap()
    };
    let pod = &named(&"dnsmasq".into())["spec"]["template"]["spec"];
    for (name, content) in data(&pod["volumes"][0]["configMap"]) {
        fs::write(root.join(name), content).unwrap();
    }

    let container = &pod["containers"][0];
    let mut settings = data(&container["envFrom"][0]["configMapRef"]);
    for (name, value) in changes {
        *settings.get_mut(*name).unwrap() = (*value).into();
    }
    let mut places: Vec<_> =
        settings.into_iter().map(|(name, value)| (format!("$({name})"), value)).collect();
    for mount in container["volumeMounts"].as_array().unwrap() {
        places.push((mount["mountPath"].as_str().unwrap().into(), root.display().to_string()));
    }
    places.push(("/usr/share/rackwright/boot-image".into(), boot_image().display().to_string()));
    let arguments: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
    let expand = |argument| places.iter().fold(argument, |it: String, (a, b)| it.replace(a, b));
    arguments.into_iter().map(expand).collect()
}
