//! Logins, renewals and mutual TLS.

use rackwright_moc::RENEWAL_EXTENSION;
use rcgen::{CertificateParams, CustomExtension, DnType, Issuer, KeyPair};

use super::*;
use crate::moc::authority::{Authority, first_block};

#[tokio::test]
async fn a_token_buys_a_certificate_that_only_its_own_agent_takes() {
    let cloud = CloudAgent::start(Options::default()).await.unwrap();
    let credential = log_in(&cloud, &cloud.login_document()).await.unwrap();
    let agent = client(&cloud, &credential);
    agent.post(group()).await.unwrap();
    assert_eq!(agent.version().await.unwrap().version, "simulated");

    let anonymous = Agent::new(cloud.address(), None, LIMIT).unwrap();
    assert_eq!(code(anonymous.get(group()).await), None);
    let other = CloudAgent::start(Options::default()).await.unwrap();
    assert_eq!(code(client(&other, &credential).get(group()).await), None);
    assert_eq!((cloud.calls().len(), other.calls().len()), (3, 0));
}

#[tokio::test]
async fn an_expired_or_replaced_token_is_refused() {
    let cloud = CloudAgent::start(Options::default()).await.unwrap();
    let old = cloud.login_document();
    cloud.expire_token();
    assert_eq!(code(log_in(&cloud, &old).await), Some(ErrorCode::Expired));
    let new = cloud.new_token();
    assert_eq!(code(log_in(&cloud, &old).await), Some(ErrorCode::InvalidToken));
    assert_eq!(log_in(&cloud, &new).await.unwrap().identity, "rackwright");
}

#[tokio::test]
async fn a_certificate_is_renewed_again_and_again_without_the_token() {
    let certificate_lifetime = Duration::from_secs(1000);
    let options = Options { certificate_lifetime, ..Options::default() };
    let cloud = CloudAgent::start(options).await.unwrap();
    let first = log_in(&cloud, &cloud.login_document()).await.unwrap();
    assert_eq!(first.renew_time(), first.not_before + Duration::from_secs(700));

    cloud.expire_token();
    let second = first.renew(cloud.address()).await.unwrap();
    let third = second.renew(cloud.address()).await.unwrap();
    assert!(first != second && second != third);
    assert_eq!(third.not_after, third.not_before + certificate_lifetime);
    assert_eq!(client(&cloud, &third).get(group()).await, Ok(None));
}

#[tokio::test]
async fn an_expired_certificate_is_refused_on_old_and_new_connections() {
    let options = Options { certificate_lifetime: Duration::from_secs(4), ..Options::default() };
    let cloud = CloudAgent::start(options).await.unwrap();
    let credential = log_in(&cloud, &cloud.login_document()).await.unwrap();
    let agent = client(&cloud, &credential);
    assert_eq!(agent.get(group()).await, Ok(None));

    eventually(async || agent.get(group()).await.is_err()).await;
    assert_eq!(code(agent.get(group()).await), Some(ErrorCode::Expired));
    // The handshake counts in whole seconds, so it notices a little later.
    eventually(async || code(client(&cloud, &credential).get(group()).await).is_none()).await;
}

#[test]
fn a_renewal_needs_the_old_keys_word_for_the_new_key() {
    let request = |key: &KeyPair, chain: Option<String>| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "client");
        let extension =
            |it: String| CustomExtension::from_oid_content(&RENEWAL_EXTENSION, it.into());
        params.custom_extensions.extend(chain.map(extension));
        params.serialize_request(key).unwrap().pem().unwrap()
    };
    let [old_key, new_key, stray_key] = [(); 3].map(|()| KeyPair::generate().unwrap());
    let [authority, other] = [(); 2].map(|()| Authority::new("localhost").unwrap());
    let old = authority.sign(&request(&old_key, None), "client", LIMIT).unwrap();
    let shown = first_block(old.as_bytes(), "CERTIFICATE").unwrap();
    let chain = |key: &KeyPair, signer: &KeyPair| {
        let issuer = Issuer::from_ca_cert_pem(&old, signer).unwrap();
        Some(CertificateParams::default().signed_by(key, &issuer).unwrap().pem() + &old)
    };
    let renew = |at: &Authority, chain, shown: &[u8]| {
        at.renew(&request(&new_key, chain), shown).map(drop).map_err(|error| error.code())
    };

    let good = chain(&new_key, &old_key);
    assert_eq!(renew(&authority, good.clone(), &shown), Ok(()));
    assert_eq!(renew(&authority, None, &shown), Err(ErrorCode::InvalidInput));
    assert_eq!(renew(&authority, good.clone(), b"another"), Err(ErrorCode::InvalidInput));
    assert_eq!(renew(&other, good, &shown), Err(ErrorCode::Failed));
    assert_eq!(renew(&authority, chain(&new_key, &stray_key), &shown), Err(ErrorCode::Failed));
    assert_eq!(renew(&authority, chain(&stray_key, &old_key), &shown), Err(ErrorCode::Failed));
}
