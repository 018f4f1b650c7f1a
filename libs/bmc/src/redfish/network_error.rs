//! Names the cause when a request gets no HTTP reply.

use std::error::Error as StdError;
use std::io;

use rustls::AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
use url::Url;

use crate::error::{Error, ErrorKind};

type Cause = dyn StdError + 'static;

pub fn explain(error: reqwest::Error, url: &Url, is_write: bool) -> Error {
    let error = error.without_url();
    let bmc = url.origin().ascii_serialization();
    let causes = || std::iter::successors(Some(&error as &Cause), |cause| next_cause(*cause));
    if let Some(tls) = causes().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        let sent = is_write && !error.is_connect();
        return Error::new(ErrorKind::Tls, explain_tls(tls, &bmc)).with_unknown_outcome(sent);
    }
    let io_kind = causes().filter_map(|cause| cause.downcast_ref().map(io::Error::kind)).last();
    let root = causes().last().map(ToString::to_string).unwrap_or_default();
    let unreachable = |cause: &str| {
        Error::new(ErrorKind::Unreachable, format!("cannot reach the BMC at {bmc}: {cause}"))
    };
    if error.is_dns() {
        return unreachable(&format!("DNS does not resolve its name ({root})"));
    }
    if error.is_connect() {
        return match io_kind {
            _ if error.is_timeout() => unreachable("connecting timed out"),
            Some(io::ErrorKind::ConnectionRefused) => unreachable("connection refused"),
            Some(io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof) => {
                unreachable("it hung up while connecting; it may be restarting, or lack TLS 1.2")
                    .transient()
            }
            _ => unreachable(&root),
        };
    }
    let lost = if error.is_timeout() {
        unreachable("the request timed out")
    } else {
        unreachable(&format!("no whole HTTP reply came ({root})")).transient()
    };
    lost.with_unknown_outcome(is_write)
}

/// `io::Error::source` skips the error that it wraps, which is where rustls's is.
fn next_cause(cause: &Cause) -> Option<&Cause> {
    match cause.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &Cause),
        None => cause.source(),
    }
}

fn explain_tls(error: &rustls::Error, bmc: &str) -> String {
    match error {
        rustls::Error::InvalidCertificate(why) => {
            let why = match why {
                rustls::CertificateError::Other(rejection) => rejection.to_string(),
                why => why.to_string(),
            };
            format!(
                "the TLS certificate of the BMC at {bmc} is not trusted: pin it, add it or its \
                 authority to the trusted certificates, or set disableCertificateVerification ({why})"
            )
        }
        rustls::Error::PeerIncompatible(_)
        | rustls::Error::AlertReceived(ProtocolVersion | HandshakeFailure | InsufficientSecurity) =>
        {
            format!(
                "the TLS of the BMC at {bmc} is too old: it must offer TLS 1.2 or later, \
                 with ECDHE and AES-GCM or ChaCha20 ({error})"
            )
        }
        rustls::Error::InvalidMessage(_) => {
            format!("{bmc} does not speak TLS: for plain HTTP, add +http to the address's scheme")
        }
        _ => format!("TLS with the BMC at {bmc} failed: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use reqwest::dns::{Name, Resolve, Resolving};

    use super::*;
    use crate::redfish::tls::client_config;

    struct NoNames;

    impl Resolve for NoNames {
        fn resolve(&self, _: Name) -> Resolving {
            Box::pin(async { Err("no such name".into()) })
        }
    }

    #[tokio::test]
    async fn a_name_that_does_not_resolve_is_a_write_that_was_not_sent() {
        let tls = client_config(&crate::Trust::Any, &[]).unwrap();
        let client = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy();
        let url = Url::parse("https://bmc.invalid").unwrap();
        let sent = client.dns_resolver(NoNames).build().unwrap().post(url.clone()).send().await;
        let error = explain(sent.unwrap_err(), &url, true);
        assert!(
            error.to_string().contains("bmc.invalid: DNS") && !error.outcome_unknown(),
            "{error}"
        );
    }
}
