//! An example with a namespace and a server of its own, and nothing left of the addresses in it.

use std::fs;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rackwright_sim::{RackOptions, Server};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::chart::registry::Registry;
use crate::support::{Cluster, Lab, Mesh, Objects, Part, corpus, name_of, tool};

pub const USER_DATA: &str = "#cloud-config\nhostname: example\n";
pub const NETWORK_NAME: &str = "example-network";
pub const HEADER: (&str, &str) = ("X-Token", "example");

pub struct Site {
    pub objects: Objects,
    pub lab: Lab,
    /// The lab's image.
    qcow2: Vec<u8>,
    registry: Registry,
    _mesh: Mesh,
    _cluster: Arc<Cluster>,
}

impl Site {
    pub async fn start(hosts: usize) -> Self {
        let rack = RackOptions { hosts, ipmi: true, ..RackOptions::default() };
        let (cluster, lab, registry) =
            tokio::join!(Cluster::private(), Lab::with(rack), Registry::open());
        let mesh = Mesh::builder().boot_image(&lab).flags(Part::Image, ["--network-boot"]);
        let mesh = mesh.cluster(&cluster).start().await;
        lab.rack.set_network_boot_url(format!("http://{}/boot.ipxe", mesh.http_port));

        let folder = TempDir::new().unwrap();
        let [raw, qcow2] = ["raw", "qcow2"].map(|name| folder.path().join(name));
        fs::write(&raw, &lab.image.bytes).unwrap();
        tool("qemu-img", ["convert", "-f", "raw", "-O", "qcow2"])
            .args([&raw, &qcow2])
            .succeeds()
            .await;
        let (objects, qcow2) = (Objects(cluster.client().await), fs::read(qcow2).unwrap());
        Self { objects, lab, qcow2, registry, _mesh: mesh, _cluster: cluster }
    }
}

pub struct Example<'a> {
    pub site: &'a Site,
    pub server: &'a Server,
    /// The object that the file is about. Its Secrets are in the cluster already.
    pub subject: Value,
    namespace: String,
}

impl<'a> Example<'a> {
    pub async fn load(site: &'a Site, file: &str, server: usize) -> Self {
        let text = fs::read_to_string(corpus("metal3/examples").join(file)).unwrap();
        let mut documents: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        let (namespace, server) = (file.replace('.', "-"), site.lab.rack.host(server));
        site.objects.create(&format!("Namespace {namespace}"), json!({})).await;
        let mut example = Self { site, server, subject: documents.pop().unwrap(), namespace };

        for mut secret in documents {
            assert_eq!(secret["kind"], "Secret");
            for (key, value) in [("username", server.username()), ("password", server.password())] {
                if secret["data"][key] != "" {
                    secret["data"][key] = BASE64_STANDARD.encode(value).into();
                }
            }
            site.objects.create(&example.secret(name_of(&secret)), secret.clone()).await;
        }
        // What another cluster assigned means nothing here, and absent owners would have it collected.
        let metadata = example.subject["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| ["name", "annotations"].contains(&field.as_str()));
        example.subject["spec"] = example.localised(example.subject["spec"].clone()).await;
        let spec = example.subject["spec"].to_string();
        assert!(spec.split("://").skip(1).all(|it| it.starts_with("127.0.0.1:")), "{spec}");
        example
    }

    pub fn what(&self) -> String {
        self.object(self.subject["kind"].as_str().unwrap(), name_of(&self.subject))
    }

    /// The host that the subject is, or belongs to.
    pub fn host(&self) -> String {
        let name = self.subject["spec"]["hostName"].as_str().unwrap_or(name_of(&self.subject));
        self.object("BareMetalHost", name)
    }

    pub async fn create(&self) {
        self.site.objects.create(&self.what(), self.subject.clone()).await;
    }

    /// For an example that has no host of its own.
    pub async fn add_host(&self, mut spec: Value) {
        let address = "redfish-virtualmedia://bmc.invalid/system";
        spec["bmc"] = json!({"address": address, "credentialsName": "bmc"});
        (spec["online"], spec["inspectionMode"]) = (true.into(), "disabled".into());
        spec["bootMACAddress"] = self.server.mac().into();
        self.site.objects.create(&self.host(), json!({"spec": self.localised(spec).await})).await;
    }

    pub async fn host_reaches(&self, state: &str) -> Value {
        let is_there = |host: &Value| {
            let status = &host["status"];
            status["provisioning"]["state"] == state && status["operationalStatus"] == "OK"
        };
        self.site.objects.until(&self.host(), state, is_there).await
    }

    pub async fn host_loses(&self, annotation: &str) {
        let lacks = |host: &Value| host["metadata"]["annotations"][annotation].is_null();
        self.site.objects.until(&self.host(), "the annotation goes", lacks).await;
    }

    fn object(&self, kind: &str, name: &str) -> String {
        format!("metal3.io/v1alpha1/{kind} {}/{name}", self.namespace)
    }

    fn secret(&self, name: &str) -> String {
        format!("Secret {}/{name}", self.namespace)
    }

    /// Points `spec` at the simulator and the test's servers, and supplies the Secrets that it names.
    async fn localised(&self, mut spec: Value) -> Value {
        let (server, files) = (self.server, &self.site.lab.files);
        let mut replace = |pointer: &str, new: String| {
            spec.pointer_mut(pointer).into_iter().for_each(|old| *old = new.clone().into());
        };
        replace("/bootMACAddress", server.mac());
        replace("/rootDeviceHints/wwn", server.hardware().disks.remove(0).wwn);
        replace("/userData/namespace", self.namespace.clone());
        replace("/httpHeadersRef/namespace", self.namespace.clone());
        replace("/destination", files.url("events"));
        replace("/url", self.iso());
        if let Some(address) = spec["bmc"]["address"].as_str() {
            // That profile asks for /dev/vda, and a simulated server's disks are SATA.
            let is_virtual = address.starts_with("libvirt") || spec["hardwareProfile"] == "libvirt";
            spec["bmc"]["address"] = self.bmc_address(address).into();
            if is_virtual {
                spec["rootDeviceHints"] = json!({"deviceName": "/dev/sda"});
            }
        }
        if let Some(image) = spec.get_mut("image") {
            self.publish(image).await;
        }
        self.supply_secrets(&spec).await;
        spec
    }

    /// Keeps the scheme, and whether a system is named.
    fn bmc_address(&self, original: &str) -> String {
        let (scheme, rest) = original.split_once("://").unwrap();
        if !scheme.starts_with("redfish") {
            return self.server.ipmi_address().unwrap().replacen("ipmi", scheme, 1);
        }
        let path = if rest.contains('/') { self.server.system_path() } else { String::new() };
        format!(
            "{}+http://{}{path}",
            scheme.trim_end_matches("+http"),
            self.site.lab.rack.address()
        )
    }

    fn iso(&self) -> String {
        self.site.lab.files.put("image.iso", b"no agent".repeat(8192))
    }

    /// Serves the lab's image in the form that `image` describes.
    async fn publish(&self, image: &mut Value) {
        let Site { lab, qcow2, registry, .. } = self.site;
        let content =
            if image["format"] == "raw" { lab.image.bytes.to_vec() } else { qcow2.clone() };
        let url = image["url"].as_str().unwrap();
        if image["format"] == "live-iso" {
            image["url"] = self.iso().into();
        } else if let Some(reference) = url.strip_prefix("oci://") {
            let pushed = registry.push(reference.split_once('/').unwrap().1, &[content]).await;
            image["url"] = format!("oci://{pushed}").into();
        } else {
            let name = format!("{}-{}", self.namespace, url.rsplit('/').next().unwrap());
            let is_listed = image["checksum"].as_str().unwrap().ends_with("SHA256SUMS");
            let summed = tool(if is_listed { "sha256sum" } else { "md5sum" }, ["-"]);
            let summed = summed.stdin(content.clone()).succeeds().await;
            let digest = summed.split(' ').next().unwrap();
            image["checksum"] = match is_listed {
                true => {
                    lab.files.put(&format!("{name}.sums"), format!("{digest} *{name}\n")).into()
                }
                false => digest.into(),
            };
            image["url"] = lab.files.put(&name, content).into();
        }
    }

    async fn supply_secrets(&self, spec: &Value) {
        let server = self.server;
        let link = json!({"id": "boot", "type": "phy", "ethernet_mac_address": server.mac()});
        let network = json!({"id": NETWORK_NAME, "link": "boot", "type": "ipv4_dhcp"});
        let network = json!({"links": [link], "networks": [network], "services": []}).to_string();
        for (pointer, data) in [
            (
                "/bmc/credentialsName",
                json!({"username": server.username(), "password": server.password()}),
            ),
            ("/userData/name", json!({"userData": USER_DATA})),
            ("/networkData/name", json!({"networkData": network})),
            ("/preprovisioningNetworkDataName", json!({"networkData": network})),
            ("/httpHeadersRef/name", json!({HEADER.0: HEADER.1})),
        ] {
            let Some(name) = spec.pointer(pointer).and_then(Value::as_str) else { continue };
            if self.site.objects.find(&self.secret(name)).await.is_none() {
                self.site.objects.create(&self.secret(name), json!({"stringData": data})).await;
            }
        }
    }
}
