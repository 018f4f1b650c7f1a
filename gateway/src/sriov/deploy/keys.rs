//! The keys with which the cluster signs the tokens of node agents.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use kube::Client;
use rackwright_proto::network::v1::SigningKey;
use serde::Deserialize;

use crate::error::{Error, Result, describe};

const PATH: &str = "/openid/v1/jwks";

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<WebKey>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WebKey {
    kid: String,
    alg: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

/// Every service account may read them. An API server whose issuer is no HTTPS URL has none.
pub async fn signing_keys(client: &Client) -> Result<Vec<SigningKey>> {
    let unreadable = |cause: String| Error::Failed(format!("cannot read {PATH}: {cause}"));
    let request = http::Request::get(PATH).body(Vec::new());
    let request = request.map_err(|error| unreadable(error.to_string()))?;
    let set: KeySet = match client.request(request).await {
        Ok(set) => set,
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(Vec::new()),
        Err(error) => return Err(unreadable(describe(&error))),
    };
    let bytes = |text| BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|it| unreadable(it.to_string()));
    let convert = |key: WebKey| {
        Ok(SigningKey {
            id: key.kid,
            algorithm: key.alg,
            modulus: bytes(key.n)?,
            exponent: bytes(key.e)?,
            x: bytes(key.x)?,
            y: bytes(key.y)?,
        })
    };
    set.keys.into_iter().map(convert).collect()
}
