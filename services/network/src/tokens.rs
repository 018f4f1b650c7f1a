//! Checking that an agent speaks for its own node.
//!
//! Kubernetes names the node in the token that it projects into a pod. That token is for our
//! audience only, so the API server would not take it, and it is checked here without asking.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rackwright_proto::network::v1::SigningKey;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::Deserialize;

const AUDIENCE: &str = "rackwright";
const ACCOUNT: &str = "sriov-network-config-daemon";

#[derive(Deserialize)]
struct Claims {
    aud: Vec<String>,
    sub: String,
    exp: u64,
    #[serde(rename = "kubernetes.io")]
    kubernetes: Binding,
}

#[derive(Deserialize)]
struct Binding {
    node: Option<Node>,
}

#[derive(Deserialize)]
struct Node {
    name: String,
}

/// The node that a projected token speaks for.
pub fn node_of(
    token: &str,
    keys: &[SigningKey],
    namespace: &str,
    now: SystemTime,
) -> Result<String, &'static str> {
    const UNKNOWN: &str = "the token is neither this node's nor signed by the cluster";
    let (signed, signature) = token.rsplit_once('.').ok_or(UNKNOWN)?;
    let signature = BASE64.decode(signature).map_err(|_| UNKNOWN)?;
    // Each key has its own algorithm, so the token's header has no say.
    if !keys.iter().any(|key| has_signed(key, signed.as_bytes(), &signature)) {
        return Err(UNKNOWN);
    }
    let payload = signed.split_once('.').and_then(|(_, payload)| BASE64.decode(payload).ok());
    let claims: Claims = payload
        .and_then(|it| serde_json::from_slice(&it).ok())
        .ok_or("the token is not a projected one")?;
    if !claims.aud.iter().any(|audience| audience == AUDIENCE) {
        return Err("the token is not for the audience rackwright");
    }
    if claims.sub != format!("system:serviceaccount:{namespace}:{ACCOUNT}") {
        return Err("the token is of another service account");
    }
    if now
        .duration_since(SystemTime::UNIX_EPOCH)
        .is_ok_and(|now| now >= Duration::from_secs(claims.exp))
    {
        return Err("the token has expired");
    }
    claims
        .kubernetes
        .node
        .map(|node| node.name)
        .ok_or("the token names no node, which needs Kubernetes 1.30")
}

fn has_signed(key: &SigningKey, message: &[u8], signature: &[u8]) -> bool {
    let on_curve = |algorithm| {
        let point = [&[4][..], &key.x, &key.y].concat();
        UnparsedPublicKey::new(algorithm, point).verify(message, signature).is_ok()
    };
    match key.algorithm.as_str() {
        "RS256" => RsaPublicKeyComponents { n: &key.modulus, e: &key.exponent }
            .verify(&signature::RSA_PKCS1_2048_8192_SHA256, message, signature)
            .is_ok(),
        "ES256" => on_curve(&signature::ECDSA_P256_SHA256_FIXED),
        "ES384" => on_curve(&signature::ECDSA_P384_SHA384_FIXED),
        _ => false,
    }
}
