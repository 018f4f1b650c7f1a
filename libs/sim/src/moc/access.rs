//! Who may call: the login with a token, the renewal of a certificate, and its expiry.

use base64::prelude::{BASE64_STANDARD, Engine};
use rackwright_moc::wire::ErrorCode::{Expired, InvalidInput, InvalidToken};
use rackwright_moc::wire::security::*;
use tonic::Request;

use super::Shared;
use super::authority::{certificate, first_block};
use super::refusal::{Outcome, refusal, require};

pub const IDENTITY: &str = "rackwright";

pub struct Token {
    pub text: String,
    pub has_expired: bool,
}

impl Token {
    pub fn new() -> Self {
        Self { text: format!("sim-token-{:032x}", fastrand::u128(..)), has_expired: false }
    }
}

/// TLS has checked the certificate once, but a connection can outlive it.
pub fn check_caller<T>(request: &Request<T>) -> Outcome {
    let Some(shown) = shown_certificate(request) else { return Ok(()) };
    let is_valid = certificate(&shown)?.validity().is_valid();
    require(is_valid, Expired, "the client's certificate has expired")
}

pub fn log_in(shared: &Shared, request: Request<LoginQuery>) -> Outcome<LoginReply> {
    let identity = request.get_ref().identity.clone().unwrap_or_default();
    {
        let token = shared.token.lock();
        let is_known = request.metadata().get("authorization").is_some_and(|it| *it == token.text);
        require(is_known && identity.name == IDENTITY, InvalidToken, "the token is not valid")?;
        require(!token.has_expired, Expired, "the token has expired")?;
    }
    let signing_request = identity.certificates.get("").map_or("", String::as_str);
    let lifetime = shared.options.certificate_lifetime;
    let certificate = shared.authority.sign(signing_request, IDENTITY, lifetime)?;
    Ok(LoginReply { certificate: BASE64_STANDARD.encode(certificate) })
}

pub fn renew(shared: &Shared, request: Request<RenewalQuery>) -> Outcome<RenewalReply> {
    let (shown, query) = (shown_certificate(&request), request.into_inner());
    let is_renewal = query.operation() == CertificateOperation::Renew;
    require(is_renewal, InvalidInput, "only renewals are simulated")?;
    require(query.identity == IDENTITY, InvalidInput, "there is no such identity")?;
    let renew = |request: &SigningRequest| {
        let old = BASE64_STANDARD
            .decode(&request.old_certificate)
            .map_err(|_| refusal(InvalidInput, "the old certificate is not base64"))?;
        let old = first_block(&old, "CERTIFICATE")?;
        let is_shown = shown.as_ref() == Some(&old);
        require(is_shown, InvalidInput, "the old certificate is not the caller's")?;
        Ok(Certificate { pem: shared.authority.renew(&request.pem, &old)? })
    };
    Ok(RenewalReply { certificates: query.requests.iter().map(renew).collect::<Outcome<_>>()? })
}

fn shown_certificate<T>(request: &Request<T>) -> Option<Vec<u8>> {
    Some(request.peer_certs()?.first()?.to_vec())
}
