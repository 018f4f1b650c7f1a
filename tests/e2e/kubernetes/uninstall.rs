//! Removing the CRD deletes every host, and touches no server.

use super::site::Site;
use crate::support::{Cluster, ManualRoles, eventually};

const CRD: &str = "customresourcedefinitions/baremetalhosts.metal3.io";

#[tokio::test]
async fn removing_the_crd_forgets_its_hosts_untouched() {
    let site = Site::serving_one_namespace_of(Cluster::private().await).await;
    site.provision(0).await;
    // Hosts go on without the smaller kinds.
    site.kubectl("delete crd dataimages.metal3.io bmceventsubscriptions.metal3.io").await;
    eventually("the gateway to miss them", async || {
        site.gateway().log().contains("there are no DataImage objects").then_some(())
    })
    .await;
    site.provision(1).await;
    let before = [site.effects(0), site.effects(1)];

    // This ends only once the gateway has dropped every finalizer.
    site.kubectl(&format!("delete {CRD} crd/hardwaredata.metal3.io --timeout=2m")).await;
    site.inventory_empties().await;
    assert_eq!([site.effects(0), site.effects(1)], before);
}

#[tokio::test]
async fn a_deletion_waits_while_the_crd_cannot_be_read() {
    // Only the manual's install has a binding for this right alone.
    let site = Site::with_the_manuals_roles(Cluster::private().await).await;
    tokio::join!(site.provision(0), site.provision(1));
    let before = [site.effects(0), site.effects(1)];
    let roles = ManualRoles::install(&site.cluster, &site.namespace).await;
    roles.unbind_crd_reader().await;
    eventually("the right to be withdrawn", async || {
        let answer = site.cluster.kubectl(&format!("auth can-i get {CRD} --as gateway")).output();
        (answer.await.stdout.trim() == "no").then_some(())
    })
    .await;

    site.kubectl(&format!("delete {CRD} --wait=false")).await;
    let held = site.events("DeletionHeld").await;
    assert!(held[0].message.as_ref().unwrap().contains("forbidden"), "{held:?}");
    for index in 0..2 {
        site.polled(index).await;
        assert_eq!(site.stored(index).await.unwrap().metadata.unwrap().delete_time, None);
    }

    roles.bind_crd_reader().await;
    site.kubectl(&format!("delete {CRD} --ignore-not-found --timeout=2m")).await;
    site.inventory_empties().await;
    assert_eq!([site.effects(0), site.effects(1)], before);
}
