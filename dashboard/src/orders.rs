//! What an admin can order.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use http::StatusCode;
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::{ApproveClaimRequest, DenyClaimRequest, GetClaimRequest};
use rackwright_proto::rollout::v1::rollout_service_client::RolloutServiceClient;
use rackwright_proto::rollout::v1::{Order, SteerRolloutRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::App;
use crate::refusal::Refusal;
use crate::session::Admin;

type Outcome = Result<Json<Value>, Refusal>;

/// On one row of the queue, as the admin saw it. The claims that others carry are left out.
#[derive(Deserialize)]
pub struct Decision {
    claims: Vec<Seen>,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
struct Seen {
    namespace: String,
    name: String,
    uid: String,
}

impl Decision {
    /// A claim that is filed again has the same name, and may ask for something else.
    async fn check(&self, app: &App) -> Result<(), Refusal> {
        if self.claims.is_empty() {
            return Err(Refusal::new(StatusCode::BAD_REQUEST, "there is no claim to decide on"));
        }
        let mut service = ClaimServiceClient::new(app.peers.maintenance.clone());
        for Seen { namespace, name, uid } in &self.claims {
            let request = GetClaimRequest { namespace: namespace.clone(), name: name.clone() };
            let claim = service.get_claim(request).await?.into_inner().claim;
            if claim.and_then(|it| it.metadata).is_none_or(|it| it.uid != *uid) {
                let cause = format!("claim {name} has been filed anew; look at it again");
                return Err(Refusal(StatusCode::CONFLICT, cause));
            }
        }
        Ok(())
    }
}

pub async fn approve(
    State(app): State<Arc<App>>,
    admin: Admin,
    Json(decision): Json<Decision>,
) -> Outcome {
    decision.check(&app).await?;
    let mut service = ClaimServiceClient::new(app.peers.maintenance.clone());
    for Seen { namespace, name, .. } in decision.claims {
        let (reason, actor) = (decision.reason.clone(), admin.actor.clone());
        service.approve_claim(ApproveClaimRequest { namespace, name, reason, actor }).await?;
    }
    Ok(Json(json!({})))
}

pub async fn deny(
    State(app): State<Arc<App>>,
    admin: Admin,
    Json(decision): Json<Decision>,
) -> Outcome {
    decision.check(&app).await?;
    let mut service = ClaimServiceClient::new(app.peers.maintenance.clone());
    for Seen { namespace, name, .. } in decision.claims {
        let (reason, actor) = (decision.reason.clone(), admin.actor.clone());
        service.deny_claim(DenyClaimRequest { namespace, name, reason, actor }).await?;
    }
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
pub struct Steering {
    name: String,
    order: Verb,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Pause,
    Resume,
    Retry,
    Abort,
}

pub async fn steer(
    State(app): State<Arc<App>>,
    admin: Admin,
    Json(Steering { name, order, reason }): Json<Steering>,
) -> Outcome {
    let order = match order {
        Verb::Pause => Order::Pause,
        Verb::Resume => Order::Resume,
        Verb::Retry => Order::Retry,
        Verb::Abort => Order::Abort,
    };
    let order_id = uuid::Uuid::new_v4().to_string();
    let request =
        SteerRolloutRequest { name, order: order.into(), order_id, reason, actor: admin.actor };
    RolloutServiceClient::new(app.peers.rollout.clone()).steer_rollout(request).await?;
    Ok(Json(json!({})))
}
