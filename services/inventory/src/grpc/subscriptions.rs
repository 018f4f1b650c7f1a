//! `SubscriptionService`.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::inventory::v1::subscription_service_server::SubscriptionService;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::subscription as rules;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Collection, Key, Proto, resource_service};
use tokio_util::sync::CancellationToken;
use tonic::Result;

use crate::subscriptions::{Arrivals, SubscriptionRecord};

pub struct SubscriptionApi {
    verbs: Verbs<Subscriptions>,
}

impl SubscriptionApi {
    pub fn new(
        records: Collection<SubscriptionRecord>,
        arrivals: Arc<Arrivals>,
        stop: CancellationToken,
    ) -> Self {
        Self { verbs: Verbs::new(Subscriptions(arrivals), records, stop) }
    }
}

resource_service! {
    impl SubscriptionService, for SubscriptionApi;
    fields: subscription, subscriptions;
    apply_subscription(ApplySubscriptionRequest) -> ApplySubscriptionResponse;
    delete_subscription(DeleteSubscriptionRequest) -> DeleteSubscriptionResponse;
    get_subscription(GetSubscriptionRequest) -> GetSubscriptionResponse;
    list_subscriptions(ListSubscriptionsRequest) -> ListSubscriptionsResponse;
    watch_subscriptions(WatchSubscriptionsRequest) -> WatchSubscriptionsStream<WatchSubscriptionsResponse>;
}

struct Subscriptions(Arc<Arrivals>);

impl View for Subscriptions {
    type Record = SubscriptionRecord;
    type Message = Subscription;

    fn view(&self, record: &SubscriptionRecord, _: Reader) -> Subscription {
        let (spec, status) = (record.spec.0.clone(), record.status.0.clone());
        Subscription { metadata: None, spec: Some(spec), status: Some(status) }
    }

    /// A receiver may take the context as proof of who sent an event.
    fn conceal(subscription: &mut Subscription) {
        if let Some(spec) = &mut subscription.spec {
            spec.destination = rackwright_rules::without_credentials(&spec.destination);
            spec.context.clear();
        }
    }
}

impl Kind for Subscriptions {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &Subscription,
        current: Option<&SubscriptionRecord>,
        _: SystemTime,
    ) -> Result<SubscriptionRecord> {
        let mut record = SubscriptionRecord {
            metadata: Proto(metadata),
            ..current.cloned().unwrap_or_default()
        };
        let mut violations = rules::check(sent);
        // In Kubernetes a mistake may be mended in place, until a BMC has heard of it.
        let is_fixed = !record.is_from_kubernetes()
            || record.attempted
            || !record.status.subscription_id.is_empty();
        match current.filter(|_| is_fixed) {
            Some(current) => {
                violations.extend(rules::check_update(&self.view(current, Reader::Author), sent))
            }
            None => record.spec = Proto(sent.spec.clone().unwrap_or_default()),
        }
        if record.is_from_kubernetes() {
            record.heard_in = self.0.heard.era();
            // Refusing would not undo the object, and would keep its deletion from us.
            record.violations = violations.iter().map(ToString::to_string).collect();
        } else if !violations.is_empty() {
            return Err(status::invalid_fields(
                violations.into_iter().map(|it| (it.field, it.message)),
            ));
        }
        if let (Some(status), "") = (&sent.status, &*record.status.subscription_id) {
            record.status.subscription_id.clone_from(&status.subscription_id);
        }
        Ok(record)
    }

    fn applied(&self, key: &Key) {
        self.0.note(key);
    }

    fn same_spec(a: &SubscriptionRecord, b: &SubscriptionRecord) -> bool {
        a.spec == b.spec
    }
}
