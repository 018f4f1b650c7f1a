//! Leader election by Lease.
//!
//! No clocks are compared. A candidate takes a Lease that it has seen unchanged for its whole
//! duration, and a leader stops after two thirds of that without a renewal, whether or not the API
//! server can be reached to tell it so.

use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::error::describe;
use crate::metrics::{LEADER, Raised};

const LEASE_NAME: &str = "rackwright-gateway";
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Election {
    leases: Api<Lease>,
    identity: String,
    duration: Duration,
    /// The Lease as last read, and since when it has been so.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Election {
    pub fn new(client: Client, namespace: &str, duration: Duration) -> Self {
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self {
            leases: Api::namespaced(client, namespace),
            identity: format!("{machine}_{}_{:016x}", std::process::id(), fastrand::u64(..)),
            duration,
            seen: None,
        }
    }

    /// Runs `work` during each term as the leader, and drops it when the term ends.
    pub async fn lead<F>(mut self, stop: &CancellationToken, work: impl Fn() -> F)
    where
        F: Future<Output = Infallible>,
    {
        LEADER.set(0);
        let terms = async {
            loop {
                let since = self.acquire().await;
                tracing::info!(identity = self.identity, "this gateway now leads");
                let _leading = Raised::new(LEADER.clone());
                tokio::select! {
                    biased;
                    () = self.keep(since) => tracing::warn!("the Lease is lost; standing by"),
                    never = work() => match never {},
                }
            }
        };
        stop.run_until_cancelled(terms).await;
        if !matches!(timeout(RELEASE_TIMEOUT, self.release()).await, Ok(Ok(()))) {
            tracing::warn!("the Lease was not released, and will expire");
        }
    }

    fn retry_period(&self) -> Duration {
        self.duration / 8
    }

    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    /// Returns a time no later than the start of the term.
    async fn acquire(&mut self) -> Instant {
        let mut told = String::new();
        loop {
            let started = Instant::now();
            let obstacle = match timeout(self.renew_deadline(), self.claim()).await {
                Ok(Ok(true)) => return started,
                Ok(Ok(false)) => "another gateway holds it".to_owned(),
                Ok(Err(error)) => describe(&error),
                Err(_) => "the API server did not answer in time".to_owned(),
            };
            if obstacle != told {
                tracing::info!("waiting for the Lease {LEASE_NAME}: {obstacle}");
                told = obstacle;
            }
            sleep(self.retry_period().mul_f64(0.8 + 0.4 * fastrand::f64())).await;
        }
    }

    /// Returns when the term is over.
    async fn keep(&mut self, mut renewed: Instant) {
        loop {
            let deadline = renewed + self.renew_deadline();
            let attempt = async {
                sleep(self.retry_period()).await;
                (Instant::now(), self.claim().await)
            };
            match timeout_at(deadline, attempt).await {
                Ok((started, Ok(true))) => renewed = started,
                Ok((_, Err(error))) => {
                    tracing::warn!("cannot renew the Lease: {}", describe(&error));
                }
                Ok((_, Ok(false))) | Err(_) => return,
            }
        }
    }

    /// Takes or renews the Lease, unless it is somebody else's.
    async fn claim(&mut self) -> kube::Result<bool> {
        let existing = self.leases.get_opt(LEASE_NAME).await?;
        let current = existing.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        self.seen.take_if(|(seen, _)| *seen != current);
        let (_, since) = self.seen.get_or_insert_with(|| (current.clone(), Instant::now()));
        if !is_open_to(&self.identity, &current, since.elapsed()) {
            return Ok(false);
        }
        let spec = Some(claimed(current, &self.identity, self.duration, Timestamp::now()));
        let params = PostParams::default();
        match existing {
            // The version that was read makes this fail if another candidate came first.
            Some(lease) => {
                self.leases.replace(LEASE_NAME, &params, &Lease { spec, ..lease }).await?
            }
            None => {
                let metadata = ObjectMeta { name: Some(LEASE_NAME.into()), ..Default::default() };
                self.leases.create(&params, &Lease { metadata, spec }).await?
            }
        };
        Ok(true)
    }

    async fn release(&self) -> kube::Result<()> {
        if let Some(mut lease) = self.leases.get_opt(LEASE_NAME).await?
            && let Some(spec) = &mut lease.spec
            && spec.holder_identity.take_if(|holder| *holder == self.identity).is_some()
        {
            self.leases.replace(LEASE_NAME, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}

fn is_open_to(identity: &str, lease: &LeaseSpec, unchanged_for: Duration) -> bool {
    let holder = lease.holder_identity.as_deref().unwrap_or_default();
    let seconds = lease.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
    holder.is_empty() || holder == identity || unchanged_for.as_secs() >= seconds.unwrap_or(0)
}

fn claimed(mut lease: LeaseSpec, identity: &str, duration: Duration, now: Timestamp) -> LeaseSpec {
    if lease.holder_identity.as_deref() != Some(identity) {
        lease.holder_identity = Some(identity.into());
        lease.acquire_time = Some(MicroTime(now));
        lease.lease_transitions =
            Some(lease.lease_transitions.map_or(0, |count| count.saturating_add(1)));
    }
    lease.renew_time = Some(MicroTime(now));
    lease.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as i32);
    lease
}

#[cfg(test)]
mod tests {
    use super::*;

    const TERM: Duration = Duration::from_secs(15);

    #[test]
    fn a_lease_is_taken_only_after_a_whole_silent_term() {
        // By the holder's clock, the term ended long ago.
        let held = claimed(LeaseSpec::default(), "a", TERM, Timestamp::UNIX_EPOCH);
        assert!(!is_open_to("b", &held, TERM - Duration::from_millis(1)));
        assert!(is_open_to("b", &held, TERM));
        assert!(is_open_to("a", &held, Duration::ZERO));
        assert!(is_open_to("b", &LeaseSpec { holder_identity: None, ..held }, Duration::ZERO));
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let (start, later) = (Timestamp::UNIX_EPOCH, Timestamp::MAX);
        let renewed = claimed(claimed(LeaseSpec::default(), "a", TERM, start), "a", TERM, later);
        assert_eq!(renewed.lease_transitions, Some(0));
        assert_eq!(renewed.acquire_time, Some(MicroTime(start)));
        assert_eq!(renewed.renew_time, Some(MicroTime(later)));
        assert_eq!(claimed(renewed, "b", TERM, later).lease_transitions, Some(1));
    }
}
