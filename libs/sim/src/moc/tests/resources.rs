//! The agent's rules for what may be made and deleted.

use rackwright_moc::wire::ProvisionState;
use rackwright_moc::wire::compute::Purpose;
use rackwright_moc::wire::network::LoadBalancer;
use rackwright_moc::wire::security::{KeyVault, Secret};
use rackwright_moc::wire::storage::VirtualHardDisk;

use super::*;

async fn delete<R: Resource>(agent: &Agent, named: R) -> Result<(), Error> {
    agent.delete(agent.get(named).await?.unwrap()).await
}

async fn post_with_nic(agent: &Agent, vm: VirtualMachine) -> Result<(), Error> {
    agent.post(nic(&vm.name)).await.unwrap();
    agent.post(vm).await
}

#[tokio::test]
async fn a_machine_is_made_and_deleted_only_in_order() {
    let (cloud, agent) = empty_cloud(Options::default()).await;
    assert_eq!(code(agent.post(nic("a")).await), Some(ErrorCode::NotFound));
    agent.post(group()).await.unwrap();
    assert_eq!(code(agent.post(nic("a")).await), Some(ErrorCode::NotFound));
    agent.post(network()).await.unwrap();
    assert_eq!(code(agent.post(vm("a")).await), Some(ErrorCode::NotFound));
    post_with_nic(&agent, vm("a")).await.unwrap();
    assert_eq!(code(agent.post(vm("A")).await), Some(ErrorCode::AlreadyExists));

    let (made, disk) = (cloud.contents(), VirtualHardDisk::named(GROUP, "a-disk"));
    assert_eq!([&made.nics[0].attached_to, &made.disks[0].attached_to], ["a", "a"]);
    assert_eq!(made.nics[0].ip_configurations[0].address, "198.18.0.10");
    assert_eq!(code(delete(&agent, nic("a")).await), Some(ErrorCode::InUse));
    assert_eq!(code(delete(&agent, disk.clone()).await), Some(ErrorCode::InUse));
    delete(&agent, vm("a")).await.unwrap();
    assert_eq!(code(delete(&agent, network()).await), Some(ErrorCode::InUse));
    delete(&agent, nic("a")).await.unwrap();
    delete(&agent, network()).await.unwrap();
    assert_eq!(code(delete(&agent, group()).await), Some(ErrorCode::InUse));
    delete(&agent, disk).await.unwrap();
    delete(&agent, group()).await.unwrap();
    assert!(cloud.contents().is_empty());
}

#[tokio::test]
async fn a_deletion_needs_the_current_version() {
    let (cloud, agent) = cloud_with_network(Options::default()).await;
    post_with_nic(&agent, vm("a")).await.unwrap();
    let stale = agent.get(vm("a")).await.unwrap().unwrap();
    assert!(cloud.set_power(GROUP, "a", Power::Off));
    assert_eq!(code(agent.delete(vm("a")).await), Some(ErrorCode::InvalidVersion));
    assert_eq!(code(agent.delete(stale.clone()).await), Some(ErrorCode::OldVersion));
    assert!(cloud.remove(&vm("a")));
    assert_eq!(agent.delete(stale).await, Ok(()));
}

#[tokio::test]
async fn a_list_has_one_group_and_a_secret_needs_its_vault() {
    let (cloud, agent) = cloud_with_network(Options::default()).await;
    let vault = KeyVault::named(GROUP, "safe");
    let secret = Secret { vault: "safe".into(), ..Secret::named(GROUP, "kubeconf") };
    assert_eq!(code(agent.post(secret.clone()).await), Some(ErrorCode::NotFound));
    agent.post(vault.clone()).await.unwrap();
    agent.post(secret).await.unwrap();
    assert_eq!(code(delete(&agent, vault).await), Some(ErrorCode::InUse));

    cloud.plant(KeyVault::named("elsewhere", "foreign"));
    let listed = agent.list::<KeyVault>(GROUP).await.unwrap();
    assert_eq!(listed.iter().map(Resource::name).collect::<Vec<_>>(), ["safe"]);
}

#[tokio::test]
async fn options_limit_networks_images_and_machines() {
    let images = Some(vec!["windows".into()]);
    let (_cloud, agent) = cloud_with_network(Options { images, ..Options::default() }).await;
    assert_eq!(code(post_with_nic(&agent, vm("a")).await), Some(ErrorCode::PathNotFound));

    let (cloud, agent) = cloud_with_network(Options { capacity: 0, ..Options::default() }).await;
    assert_eq!(code(post_with_nic(&agent, vm("a")).await), Some(ErrorCode::OutOfCapacity));
    assert_eq!(cloud.contents().disks, []);
    cloud.set_capacity(1);
    agent.post(vm("a")).await.unwrap();

    let options = Options { network_needs_group: true, ..Options::default() };
    let (_cloud, agent) = empty_cloud(options).await;
    assert_eq!(code(agent.post(network()).await), Some(ErrorCode::NotFound));
}

#[tokio::test]
async fn a_load_balancer_counts_its_replicas_once_they_have_booted() {
    let boot_time = Duration::from_secs(1);
    let (cloud, agent) = cloud_with_network(Options { boot_time, ..Options::default() }).await;
    let balancer = LoadBalancer { network: "net".into(), ..LoadBalancer::named(GROUP, "lb") };
    agent.post(balancer).await.unwrap();
    for name in ["lb-1", "lb-2", "other"] {
        cloud.plant(VirtualMachine { purpose: Purpose::LoadBalancer.into(), ..vm(name) });
    }
    cloud.plant(vm("lb-tenant"));
    let state = |vm: &VirtualMachine| {
        (vm.status().unwrap().provisioning.as_ref().unwrap().current(), vm.power())
    };
    let early = cloud.contents();
    assert_eq!(state(&early.vms[0]), (ProvisionState::Creating, Power::Off));
    assert_eq!(early.balancers[0].replication_count, 0);
    assert_eq!(early.balancers[0].frontend_ip, "198.18.0.10");

    let is_up = |vm: &VirtualMachine| state(vm) == (ProvisionState::Created, Power::Running);
    eventually(async || cloud.contents().vms.iter().all(is_up)).await;
    assert_eq!(cloud.contents().balancers[0].replication_count, 2);
    cloud.set_power(GROUP, "lb-1", Power::Off);
    assert_eq!(agent.list::<LoadBalancer>(GROUP).await.unwrap()[0].replication_count, 1);
}
