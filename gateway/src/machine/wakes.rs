//! Which objects are looked at again when one changes.

use rackwright_manifests::hci::mirror;
use rackwright_store::Key;

use super::kin::cluster_key;
use super::raw::{Link, Raw};
use super::{Session, login};
use crate::cluster::Object;

pub fn core_cluster(session: &Session, core: &Raw) {
    session.clusters.wake_all(&session.clusters.linked(Link::Cluster, &core.key()));
    members(session, &core.key());
}

pub fn core_machine(session: &Session, core: &Raw) {
    session.machines.wake_all(&session.machines.linked(Link::Machine, &core.key()));
    session.vms.wake_all(&session.vms.linked(Link::Machine, &core.key()));
    if let Some(name) = core.spec["clusterName"].as_str() {
        cluster_if_going(session, &core.beside(name));
    }
}

pub fn cluster(session: &Session, provider: &Raw) {
    session.clusters.queue.wake(provider.key());
    members(session, &cluster_key(provider));
}

pub fn balancer(session: &Session, balancer: &Raw) {
    let key = balancer.key();
    session.clusters.wake_all(&session.clusters.linked(Link::Balancer, &key));
    session.vms.wake_all(&session.vms.linked(Link::Balancer, &key));
    session.balancers.queue.wake(key);
    let Some(name) = mirror::cluster_name(&balancer.metadata) else { return };
    let cluster = balancer.beside(name);
    session.clusters.wake_all(session.provider_of(&cluster).as_slice());
    // The older kind names the pool of the control plane.
    if session.balancers.is_old() {
        session.machines.wake_all(&session.machines_of(&cluster));
    }
}

pub fn machine(session: &Session, machine: &Raw) {
    session.machines.queue.wake(machine.key());
    session.vms.wake_present(machine.key());
    if let Some(cluster) = session.cluster_of_machine(machine) {
        cluster_if_going(session, &cluster);
    }
}

pub fn vm(session: &Session, vm: &Raw) {
    session.vms.queue.wake(vm.key());
    session.machines.wake_present(vm.key());
    if let Some(name) = mirror::balancer_name(&vm.metadata) {
        session.balancers.wake_present(vm.beside(name));
    }
    cluster_if_going(session, &session.cluster_of_vm(vm));
}

pub fn secret(session: &Session, key: Key) {
    for core in session.core_machines.linked(Link::Secret, &key) {
        session.vms.wake_all(&session.vms.linked(Link::Machine, &core.key()));
    }
    if let Some(name) = key.name.strip_suffix("-kubeconfig") {
        session.clusters.wake_all(session.provider_of(&Key::new(&key.namespace, name)).as_slice());
    }
    if login::is_login(&key) {
        session.logins.wake(key);
    }
}

fn members(session: &Session, cluster: &Key) {
    session.balancers.wake_all(&session.balancers.linked(Link::Cluster, cluster));
    session.machines.wake_all(&session.machines_of(cluster));
    session.vms.wake_all(&session.vms_of(cluster));
}

fn cluster_if_going(session: &Session, cluster: &Key) {
    session.clusters.wake_all(session.provider_of(cluster).filter(|it| it.is_going()).as_slice());
}
