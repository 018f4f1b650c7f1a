//! The life of a PreflightValidation.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_manifests::sro::preflight_to_proto;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::Session;
use super::lane::Told;
use super::tidings::{self, Tiding};
use super::verdicts::Passes;
use crate::error::Result;
use crate::queue::{Next, Reconciler};
use crate::verbs::withdraw;

pub struct Preflights(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    told: Told,
    passes: Option<Passes>,
}

impl Reconciler for Preflights {
    const KIND: &'static str = "PreflightValidation";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, Memory { told, passes }: &mut Memory) -> Result<Next> {
        let (session, lane) = (&*self.0, &self.0.preflights);
        let Some(object) = lane.objects.get(key) else { return lane.withdraw(session, key).await };
        let held = lane.held.get(key);
        if object.is_going() {
            withdraw(&session.service, held.as_deref()).await?;
            return Ok(Next::Done);
        }
        let (validation, fault) = object.read();
        if let Some(tiding) = fault.and_then(|fault| Tiding::new("Unreadable", fault, true)) {
            lane.announce(session, &object.metadata, vec![tiding], told);
            return Ok(session.rest());
        }
        let (message, previous) =
            (preflight_to_proto(&validation, Origin::Kubernetes), object.status());
        let passes =
            passes.get_or_insert_with(|| Passes::found(&message, &previous, held.as_deref()));
        let stored = lane.send(session, &object, message, told).await?;
        lane.announce(session, &object.metadata, tidings::of_preflight(&stored), told);
        let status = passes.status(&stored, &previous, SystemTime::now());
        lane.write_status(session, &object, status).await?;
        Ok(session.rest())
    }
}
