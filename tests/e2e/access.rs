//! Who may do what, and what the audit log keeps of it.

mod agents;
mod audit;
mod claims;
mod roles;
mod secrets;

use std::fs;
use std::path::PathBuf;

use rackwright_mesh::pki::Authority;
use rackwright_mesh::{Channel, Role, connect};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;
use tempfile::TempDir;
use tonic::Code;

use crate::support::{Builder, Mesh};

/// `rackwright up` under TLS, with an audit log in a file.
struct Site {
    mesh: Mesh,
    authority: Authority,
    audit_log: PathBuf,
    _directory: TempDir,
}

impl Site {
    async fn start(builder: Builder) -> Self {
        let directory = TempDir::new().unwrap();
        let audit_log = directory.path().join("audit.jsonl");
        let mesh = builder.tls().env("RACKWRIGHT_AUDIT_LOG", &audit_log).start().await;
        let authority = Authority::open(&mesh.data_dir().join("pki")).unwrap();
        Self { mesh, authority, audit_log, _directory: directory }
    }

    /// Reaches every service, since they share a listener.
    fn as_role(&self, role: Role) -> Channel {
        let identity = self.authority.issue(role).unwrap();
        connect(&self.mesh.address(Role::Inventory), Role::Inventory, &identity.into()).unwrap()
    }

    /// A call's line is written before its reply is sent.
    fn audit(&self) -> Vec<Value> {
        lines_in(&fs::read_to_string(&self.audit_log).unwrap())
    }
}

fn lines_in(log: &str) -> Vec<Value> {
    let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let audited = whole.filter(|line| line.starts_with(r#"{"audit":"#));
    audited.map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn named(namespace: &str, name: &str) -> Option<Metadata> {
    Some(Metadata { namespace: namespace.into(), name: name.into(), ..Metadata::default() })
}

fn code<T>(reply: tonic::Result<T>) -> Code {
    reply.err().map_or(Code::Ok, |status| status.code())
}
