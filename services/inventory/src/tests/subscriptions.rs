use rackwright_mesh::Channel;
use rackwright_proto::inventory::v1::subscription_service_client::SubscriptionServiceClient;
use rackwright_proto::inventory::v1::*;
use tonic::{Code, Result};

use super::rig::*;

impl Rig {
    fn subscriptions(&self) -> SubscriptionServiceClient<Channel> {
        SubscriptionServiceClient::new(self.channel.clone())
    }

    async fn subscribe(&self, destination: &str, known_id: &str) -> Result<()> {
        let spec = Some(SubscriptionSpec {
            host_name: "host".into(),
            destination: destination.into(),
            context: "rack a".into(),
            headers_secret_name: "headers".into(),
        });
        let status =
            Some(SubscriptionStatus { subscription_id: known_id.into(), ..Default::default() });
        let subscription = Some(Subscription { metadata: self.named("alerts"), spec, status });
        let request = ApplySubscriptionRequest { subscription, validate_only: false };
        self.subscriptions().apply_subscription(request).await.map(drop)
    }

    async fn subscription(&self) -> Result<SubscriptionStatus> {
        let request =
            GetSubscriptionRequest { namespace: self.namespace.clone(), name: "alerts".into() };
        let reply = self.subscriptions().get_subscription(request).await?;
        Ok(reply.into_inner().subscription.unwrap().status.unwrap())
    }

    async fn subscription_says(&self, words: &str) {
        let says = |status: &SubscriptionStatus| status.error_message.contains(words);
        eventually(words, async || self.subscription().await.ok().filter(says)).await;
    }

    async fn unsubscribe(&self, forget: bool) {
        let (namespace, name) = (self.namespace.clone(), "alerts".into());
        let request = DeleteSubscriptionRequest { namespace, name, forget, ..Default::default() };
        self.subscriptions().delete_subscription(request).await.unwrap();
    }
}

#[tokio::test]
async fn a_subscription_waits_is_made_is_adopted_and_is_removed() {
    let (rack, rig, receiver) = (rack().await, Rig::start("").await, Port::reserve());
    let (server, destination) = (rack.host(0), format!("http://{}/in", receiver.address()));
    assert_eq!(rig.subscribe("no URL", "").await.unwrap_err().code(), Code::InvalidArgument);
    rig.subscribe(&destination, "").await.unwrap();
    rig.subscription_says("to exist").await;
    rig.enrol(server).await;
    rig.subscription_says("headers secret").await;
    rig.apply_secret("headers", &[("X-Token", "two\nlines")]).await;
    rig.subscription_says("is no HTTP header").await;
    rig.apply_secret("headers", &[("X-Token", "sesame\n")]).await;

    let is_made = |status: &SubscriptionStatus| !status.subscription_id.is_empty();
    let status = eventually("an ID", async || rig.subscription().await.ok().filter(is_made)).await;
    let made = server.subscriptions();
    let [only] = &made[..] else { panic!("{made:?}") };
    assert_eq!((&only.id, &*status.error_message), (&status.subscription_id, ""));
    assert_eq!((&only.destination, &*only.context), (&destination, "rack a"));
    assert_eq!(only.headers["X-Token"], "sesame");
    let changed = rig.subscribe(&format!("{destination}/other"), "").await.unwrap_err();
    assert!(changed.message().contains("cannot change"), "{changed}");

    rig.unsubscribe(true).await;
    rig.subscribe(&destination, &only.id).await.unwrap();
    assert_eq!(rig.subscription().await.unwrap(), status);
    rig.apply_host("host", HostSpec { paused: true, ..spec_of(server) }).await;
    rig.unsubscribe(false).await;
    rig.subscription_says("paused").await;
    assert_eq!(server.subscriptions(), made);

    rig.apply_host("host", spec_of(server)).await;
    let gone = eventually("its end", async || rig.subscription().await.err()).await;
    assert_eq!((gone.code(), server.subscriptions().len()), (Code::NotFound, 0));
}
