//! The objects of this group as they are cached.

use kube::{Resource, ResourceExt};
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::nvidia::NodeMaintenance;
use rackwright_manifests::rackwright::{MaintenancePolicy, MaintenanceWindow};
use rackwright_manifests::repairman::{MaintenanceLimit, MaintenanceRequest, MaintenanceSelector};
use rackwright_store::Key;

use super::selectors;
use crate::cache::Cached;
use crate::guard::Guard;

impl Cached for Guard<MaintenanceWindow> {}
impl Cached for Guard<MaintenancePolicy> {}
impl Cached for Guard<MaintenanceLimit> {}
impl Cached for Guard<MaintenanceSelector> {}
impl Cached for Guard<NodeMaintenance> {}

impl Cached for Guard<MaintenanceRequest> {
    fn trim(&mut self) {
        self.managed_fields_mut().clear();
        self.annotations_mut().remove(LAST_APPLIED_ANNOTATION);
    }

    fn references(&self) -> Vec<Key> {
        selectors::selector_of(self.meta()).into_iter().collect()
    }
}
