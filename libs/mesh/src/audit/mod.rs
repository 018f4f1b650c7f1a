//! The audit log: a line of JSON for each call that may change something, and for each refusal.
//!
//! It goes past `tracing`, so that no log filter can hide it.

mod call;
mod subject;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::{Context, Result};
use rackwright_proto::meta::v1::Effect;
use serde::Serialize;

pub(crate) use call::Call;
#[cfg(test)]
pub(crate) use {call::may_change, subject::is_in_api};

static LOG: OnceLock<Log> = OnceLock::new();

#[derive(Clone, Debug, clap::Args)]
pub struct AuditOptions {
    /// Append the audit log to this file [default: standard error]
    #[arg(long, env = "RACKWRIGHT_AUDIT_LOG", value_name = "FILE")]
    pub audit_log: Option<PathBuf>,

    /// Audit the parts' heartbeats too, and what they apply without changing it
    #[arg(long, env = "RACKWRIGHT_AUDIT_ROUTINE")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub audit_routine: bool,
}

struct Log {
    file: Option<File>,
    with_routine: bool,
}

/// Has the process keep an audit log from now on. Call it once.
pub fn start(options: &AuditOptions) -> Result<()> {
    let open = |path: &PathBuf| {
        (OpenOptions::new().append(true).create(true).mode(0o600).open(path))
            .with_context(|| format!("cannot open the audit log {}", path.display()))
    };
    let file = options.audit_log.as_ref().map(open).transpose()?;
    let log = Log { file, with_routine: options.audit_routine };
    LOG.set(log).ok().context("the audit log has been started already")
}

/// One line. What is empty is left out.
#[derive(Default, Serialize)]
pub struct Entry<'a> {
    pub role: &'a str,
    /// The common name of the caller's certificate.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub certificate: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub serial: &'a str,
    /// Who the caller says it is, or acts for. Nothing vouches for it.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub actor: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<SocketAddr>,
    pub method: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub name: &'a str,
    pub dry_run: bool,
    /// A code and never a message, which might quote the request.
    pub outcome: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub effect: &'a str,
}

#[derive(Serialize)]
struct Line<'a> {
    /// The time. Its key tells these lines from others on standard error.
    audit: String,
    #[serde(flatten)]
    entry: &'a Entry<'a>,
}

impl Entry<'_> {
    pub fn write(&self) {
        let Some(log) = LOG.get() else { return };
        let audit = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        let mut line = Vec::with_capacity(512);
        serde_json::to_writer(&mut line, &Line { audit, entry: self })
            .expect("strings can be written to memory");
        line.push(b'\n');
        // One write, so that lines stay whole among those of other threads and processes.
        match log.file.as_ref().map(|mut file| file.write_all(&line)) {
            Some(Ok(())) => return,
            Some(Err(error)) => {
                tracing::error!(%error, "cannot write the audit log; the line follows here");
            }
            None => {}
        }
        _ = io::stderr().write_all(&line);
    }
}

/// What only the handler knows of a call. It travels with the reply, as far as the audit.
#[derive(Clone)]
enum Note {
    Applied { effect: Effect, name: String },
    Heartbeat,
}

/// The reply to an Apply. `name` is the stored one, which the request may have left out.
pub fn applied<T>(reply: T, effect: Effect, name: String) -> tonic::Response<T> {
    let mut reply = tonic::Response::new(reply);
    reply.extensions_mut().insert(Note::Applied { effect, name });
    reply
}

/// The reply to a call that tells no more than that the caller is there, unless it `has_news`.
pub fn heartbeat<T>(reply: T, has_news: bool) -> tonic::Response<T> {
    let mut reply = tonic::Response::new(reply);
    if !has_news {
        reply.extensions_mut().insert(Note::Heartbeat);
    }
    reply
}
