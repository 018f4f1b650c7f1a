//! Removes records when their links expire.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::time::SystemTime;

use rackwright_store::reconcile::{Controller, Next, Plan};

use crate::link::Linked;

/// The controller of a kind that needs no other work.
pub struct Expiry<R>(pub PhantomData<R>);

impl<R: Linked> Controller for Expiry<R> {
    type Record = R;
    type Step = Infallible;
    type Outcome = Infallible;
    type Memory = ();

    fn plan(
        &self,
        record: &R,
        (): &(),
        _: Option<&Infallible>,
        now: SystemTime,
    ) -> Plan<R, Infallible> {
        let link = record.link();
        let next = if link.is_live(now) { Next::Rest(Some(link.expires)) } else { Next::Remove };
        Plan { record: record.clone(), next }
    }

    async fn execute(&self, _: &R, step: &Infallible, (): &mut ()) -> Infallible {
        *step
    }

    fn name(step: &Infallible) -> &'static str {
        match *step {}
    }
}
