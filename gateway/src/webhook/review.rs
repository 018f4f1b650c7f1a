//! AdmissionReview, and what holds for every hook.

use axum::Json;
use axum::routing::{MethodRouter, post};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rackwright_manifests::Problem;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::Result;

/// What the API server sends to one path.
pub struct Hook {
    pub name: &'static str,
    pub path: &'static str,
    pub group: &'static str,
    pub version: &'static str,
    pub resources: &'static [&'static str],
    pub operations: &'static [&'static str],
}

#[derive(Default)]
pub struct Verdict {
    /// Any of these refuses the object.
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
    /// The operations of a JSON Patch.
    pub patch: Vec<Value>,
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    object: Option<Value>,
    old_object: Option<Value>,
}

/// `judge` gets each object that is new or has a new spec. So an object that would be refused
/// today can still lose its finalizers, and be deleted.
pub fn route<F>(judge: impl Fn(Value) -> F + Clone + Send + Sync + 'static) -> MethodRouter
where
    F: Future<Output = Result<Verdict>> + Send + 'static,
{
    route_changes(move |old, new| {
        let verdict = old.is_none_or(|old| old["spec"] != new["spec"]).then(|| judge(new));
        async move {
            match verdict {
                Some(verdict) => verdict.await,
                None => Ok(Verdict::default()),
            }
        }
    })
}

/// `judge` gets the stored object, if there is one, and what is to take its place.
pub fn route_changes<F>(
    judge: impl Fn(Option<Value>, Value) -> F + Clone + Send + Sync + 'static,
) -> MethodRouter
where
    F: Future<Output = Result<Verdict>> + Send + 'static,
{
    post(move |Json(Review { request }): Json<Review>| async move {
        let Request { uid, object, old_object } = request;
        let verdict = match object {
            Some(object) => judge(old_object, object).await,
            None => Ok(Verdict::default()),
        };
        let mut response = response(verdict);
        response["uid"] = json!(uid);
        Json(
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    })
}

fn response(verdict: Result<Verdict>) -> Value {
    let refusal = |code: u16, message: String| json!({"allowed": false, "status": {"code": code, "message": message}});
    let Verdict { problems, warnings, patch } = match verdict {
        Ok(verdict) => verdict,
        Err(error) => return refusal(503, format!("cannot be checked now: {error}")),
    };
    let mut response = json!({"allowed": true});
    if !problems.is_empty() {
        let problems: Vec<_> = problems.iter().map(Problem::to_string).collect();
        response = refusal(400, problems.join("; "));
    } else if !patch.is_empty() {
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(BASE64_STANDARD.encode(Value::from(patch).to_string()));
    }
    response["warnings"] = json!(warnings);
    response
}
