//! Projected tokens.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rackwright_proto::network::v1::SigningKey;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use crate::tokens::node_of;

fn key_pair() -> EcdsaKeyPair {
    let random = SystemRandom::new();
    let document = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap();
    EcdsaKeyPair::from_pkcs8(&P256, document.as_ref(), &random).unwrap()
}

#[test]
fn a_token_counts_only_from_the_cluster_for_us_of_the_agents_account_and_in_time() {
    let (cluster, stranger) = (key_pair(), key_pair());
    let (x, y) = cluster.public_key().as_ref()[1..].split_at(32);
    let keys =
        [SigningKey { algorithm: "ES256".into(), x: x.into(), y: y.into(), ..Default::default() }];
    let judge = |signer: &EcdsaKeyPair, field: &str, value: Value| {
        let mut claims = json!({
            "aud": ["rackwright"],
            "sub": "system:serviceaccount:sriov:sriov-network-config-daemon",
            "exp": 2000,
            "kubernetes.io": {"node": {"name": "w0"}},
        });
        claims[field] = value;
        let signed = format!("e30.{}", BASE64.encode(claims.to_string()));
        let signature = signer.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
        node_of(&format!("{signed}.{}", BASE64.encode(signature)), &keys, "sriov", now).ok()
    };
    assert_eq!(judge(&cluster, "iss", json!("any")).as_deref(), Some("w0"));
    assert_eq!(judge(&stranger, "iss", json!("any")), None);
    assert_eq!(judge(&cluster, "aud", json!(["https://kubernetes.default.svc"])), None);
    assert_eq!(
        judge(&cluster, "sub", json!("system:serviceaccount:other:sriov-network-config-daemon")),
        None
    );
    assert_eq!(judge(&cluster, "exp", json!(1000)), None);
    assert_eq!(judge(&cluster, "kubernetes.io", json!({})), None);
}
