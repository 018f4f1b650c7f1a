//! The life of a SpecialResourceModule. It has no finalizer.

use std::sync::Arc;

use rackwright_manifests::sro::{SpecialResourceModule, module_status, module_to_proto};
use rackwright_proto::chart::v1::Module;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::lane::Told;
use super::{Session, tidings};
use crate::error::Result;
use crate::queue::{Next, Reconciler};
use crate::raw::Raw;
use crate::verbs::withdraw;

pub struct Modules(pub Arc<Session>);

impl Reconciler for Modules {
    const KIND: &'static str = "SpecialResourceModule";
    type Memory = Told;

    async fn reconcile(&self, key: &Key, told: &mut Told) -> Result<Next> {
        let (session, lane) = (&*self.0, &self.0.modules);
        let Some(object) = lane.objects.get(key) else { return lane.withdraw(session, key).await };
        // In a foreground deletion, the service would make again what is being collected.
        if object.is_going() {
            withdraw(&session.service, lane.held.get(key).as_deref()).await?;
            return Ok(Next::Done);
        }
        let stored = lane.send(session, &object, message(&object), told).await?;
        lane.announce(session, &object.metadata, tidings::of_module(&stored), told);
        lane.write_status(session, &object, module_status(&stored)).await?;
        Ok(session.rest())
    }
}

pub fn message(object: &Raw<SpecialResourceModule>) -> Module {
    let (resource, fault) = object.read();
    let mut module = module_to_proto(&resource, Origin::Kubernetes);
    module.spec.get_or_insert_default().unreadable = fault.unwrap_or_default();
    module
}

pub fn trim(module: &mut Module) {
    module.spec = None;
    module.status.iter_mut().for_each(|status| status.objects = Vec::new());
}
