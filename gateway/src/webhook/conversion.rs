//! ConversionReview, for the kinds of Azure Stack HCI. It needs no service.

use axum::routing::post;
use axum::{Json, Router};
use rackwright_manifests::hci;
use serde::Deserialize;
use serde_json::{Value, json};

pub const PATH: &str = "/convert";
/// A review may hold a whole list.
pub const MAX_REVIEW_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
    objects: Vec<Value>,
}

pub fn routes() -> Router {
    Router::new()
        .route(PATH, post(|Json(review): Json<Review>| async { Json(answer(review.request)) }))
}

fn answer(Request { uid, desired_api_version, objects }: Request) -> Value {
    let converted = objects.into_iter().map(|object| hci::convert(object, &desired_api_version));
    let mut response = json!({"uid": uid, "result": {"status": "Success"}});
    match converted.collect::<Result<_, _>>() {
        Ok(objects) => response["convertedObjects"] = Value::Array(objects),
        Err(message) => response["result"] = json!({"status": "Failure", "message": message}),
    }
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_object_that_cannot_be_converted_fails_the_review() {
        let object =
            |kind| json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": kind});
        let review = answer(Request {
            uid: "7".into(),
            desired_api_version: "infrastructure.cluster.x-k8s.io/v1beta2".into(),
            objects: vec![object("AzureStackHCIMachine"), object("DockerMachine")],
        });
        let response = &review["response"];
        assert_eq!(
            (&response["uid"], &response["result"]["status"]),
            (&json!("7"), &json!("Failure"))
        );
        assert!(response["result"]["message"].as_str().unwrap().contains("DockerMachine"));
        assert_eq!(response.get("convertedObjects"), None);
    }
}
