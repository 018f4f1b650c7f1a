//! The host flow under faults. The gateway is the real one, from its watches to its writes.
//!
//! ```text
//! api_server <- wire -> metal3::run <- wire -> inventory -> lifecycle -> servers
//! ```

mod api_server;
mod inventory;
mod lifecycle;
mod wire;
mod world;

use rackwright_faults::{Fault, Point, Trial, Workflow};
use rackwright_manifests::metal3::keys::{HOST_FINALIZER, REBOOT_ANNOTATION};
use serde_json::{Value, json};

use api_server::{CRDS, HOSTS, SECRETS};
use lifecycle::Server;
use world::{CRD, Peers, Site};

const HOST: &str = "host";
const LOGIN: &str = "login";

fn add_host(site: &Site, trial: &Trial, name: &str, is_provisioned: bool) {
    let mut host = json!({"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost", "spec": {
        "bmc": {"address": format!("redfish://{name}.test"), "credentialsName": LOGIN},
        "image": {"url": "http://images.test/os.raw"},
    }});
    if is_provisioned {
        host["status"] = json!({"provisioning": {"state": "provisioned"}});
    }
    let (trial, has_image) = (trial.clone(), is_provisioned);
    let server = Server { trial, name: name.into(), has_image, ..Server::default() };
    site.act(|peers| {
        peers.servers.insert(name.into(), server);
        peers.api.create(HOSTS, name, host);
    });
}

/// A gateway that is in sync, with these hosts provisioned.
fn site_with(trial: &Trial, hosts: &[&str]) -> Site {
    let mut site = Site::new(trial);
    site.act(|peers| peers.api.create(SECRETS, LOGIN, json!({})));
    hosts.iter().for_each(|name| add_host(&site, trial, name, true));
    site.start_gateway();
    site.until("the sync", |peers| peers.inventory.is_synced);
    site
}

fn set_metadata(site: &Site, name: &str, metadata: Value) {
    site.act(|peers| peers.api.patch(HOSTS, name, &json!({"metadata": metadata})).unwrap());
}

/// Deletes a host behind the gateway's back.
fn force_out(site: &Site, name: &str) {
    set_metadata(site, name, json!({"finalizers": []}));
    site.act(|peers| peers.api.delete(HOSTS, name));
}

fn is_gone(peers: &Peers) -> bool {
    peers.api.get(HOSTS, HOST).is_none() && peers.inventory.hosts.is_empty()
}

fn has_image(site: &Site, name: &str) -> bool {
    site.act(|peers| peers.servers[name].has_image)
}

fn check_with_lost_stores(name: &str, story: impl Fn(&Trial) -> Site) {
    Workflow::new(name, story).also(Point::Call, Fault::LostStore).check();
}

#[test]
fn a_disk_is_written_once_and_only_after_kubernetes_has_recorded_that() {
    check_with_lost_stores("gateway: provisioning", |trial| {
        let site = site_with(trial, &[]);
        trial.begin();
        add_host(&site, trial, HOST, false);
        // A gateway that has missed this must not write over it.
        set_metadata(&site, HOST, json!({"finalizers": ["theirs"]}));
        site.until("provisioned", |peers| peers.state(HOST) == Some("provisioned"));
        let host = site.act(|peers| peers.api.get(HOSTS, HOST).cloned()).unwrap();
        assert_eq!(host["metadata"]["finalizers"], json!(["theirs", HOST_FINALIZER]));
        assert_eq!(host["spec"]["architecture"], "x86_64");
        assert!(has_image(&site, HOST));
        site
    });
}

#[test]
fn a_deleted_host_is_wiped_once_before_it_and_its_secret_go() {
    check_with_lost_stores("gateway: deletion", |trial| {
        let site = site_with(trial, &[HOST]);
        trial.begin();
        site.act(|peers| {
            peers.api.delete(SECRETS, LOGIN);
            peers.api.delete(HOSTS, HOST);
        });
        site.until("the end of the object", |peers| peers.api.get(HOSTS, HOST).is_none());
        assert!(!has_image(&site, HOST));
        site.until("the end", |peers| is_gone(peers) && peers.inventory.secrets.is_empty());
        site
    });
}

#[test]
fn a_host_that_vanishes_is_forgotten_untouched() {
    check_with_lost_stores("gateway: a host vanishes", |trial| {
        let site = site_with(trial, &[HOST]);
        trial.begin();
        force_out(&site, HOST);
        site.until("the end", is_gone);
        assert!(has_image(&site, HOST));
        site
    });
}

#[test]
fn the_removal_of_the_crd_wipes_nothing() {
    check_with_lost_stores("gateway: the CRD is removed", |trial| {
        let site = site_with(trial, &[HOST]);
        trial.begin();
        site.act(|peers| {
            peers.api.delete(CRDS, CRD);
            peers.api.delete(HOSTS, HOST);
        });
        site.until("the end", is_gone);
        assert!(has_image(&site, HOST));
        site
    });
}

/// No store is lost here, since inventory then drops the order on purpose.
#[test]
fn a_reboot_annotation_is_one_reboot() {
    let story = |trial: &Trial| {
        let site = site_with(trial, &[HOST]);
        trial.begin();
        set_metadata(&site, HOST, json!({"annotations": {REBOOT_ANNOTATION: ""}}));
        site.until("the end of the order", |peers| {
            let annotations = &peers.api.get(HOSTS, HOST).unwrap()["metadata"]["annotations"];
            annotations[REBOOT_ANNOTATION].is_null()
                && peers.inventory.hosts[HOST].status.completed_reboots.is_empty()
        });
        assert_eq!(site.act(|peers| peers.servers[HOST].reboots), 1);
        site
    };
    Workflow::new("gateway: a reboot", story).check();
}

#[test]
fn the_sync_is_reported_only_once_inventory_has_caught_up() {
    check_with_lost_stores("gateway: first sync", |trial| {
        let mut site = site_with(trial, &[HOST, "vanished"]);
        site.stop_gateway();
        force_out(&site, "vanished");
        site.act(|peers| peers.inventory.restart());
        trial.begin();
        site.start_gateway();
        site.until("the sync", |peers| peers.inventory.is_synced);
        site.act(|Peers { inventory, .. }| {
            assert_eq!(Vec::from_iter(inventory.hosts.keys()), [HOST]);
            assert!(inventory.heard.contains(HOST) && inventory.secrets.contains_key(LOGIN));
        });
        assert!(has_image(&site, HOST) && has_image(&site, "vanished"));
        site
    });
}
