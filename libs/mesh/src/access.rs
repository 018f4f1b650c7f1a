//! Who is calling, and whether they may.

use http::Extensions;
use tonic::Status;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};

use crate::{Role, grants};

/// The caller of an RPC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// Came over plaintext, which only loopback offers. May do anything.
    Local,
    Certified(Role),
    /// Has no certificate, or one without a role.
    Anonymous,
}

impl Caller {
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().copied().unwrap_or(Self::Anonymous)
    }

    /// Refuses any caller that cannot speak for `role`.
    pub fn require(self, role: Role) -> Result<(), Status> {
        if self == Self::Local || self == Self::Certified(role) {
            Ok(())
        } else {
            Err(Status::permission_denied(format!("only the {role} role may do this")))
        }
    }

    pub(crate) fn from_connection(connection: &Extensions) -> Self {
        match connection.get::<TlsConnectInfo<TcpConnectInfo>>() {
            None => Self::Local,
            Some(tls) => tls
                .peer_certs()
                .and_then(|chain| role_in(chain.first()?))
                .map_or(Self::Anonymous, Self::Certified),
        }
    }
}

fn role_in(certificate: &[u8]) -> Option<Role> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    Role::of(&certificate)
}

/// The rule of one gRPC service.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// The service holds nothing private, or checks its callers itself.
    Open,
    /// Each method is for the roles that [`grants`] lists.
    Granted,
}

impl Access {
    /// `path` is `SERVICE/METHOD`.
    pub(crate) fn check(self, caller: Caller, path: &str) -> Result<(), Status> {
        match (self, caller) {
            (Self::Open, _) | (_, Caller::Local) => Ok(()),
            (_, Caller::Certified(role)) if grants::allows(role, path) => Ok(()),
            (_, Caller::Certified(role)) => {
                let method = path.rsplit('/').next().unwrap_or_default();
                Err(Status::permission_denied(format!(
                    "the {role} role may not call {method:.100}"
                )))
            }
            (_, Caller::Anonymous) => {
                Err(Status::unauthenticated("the client certificate names no role"))
            }
        }
    }
}
