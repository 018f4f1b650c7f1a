//! `rackwright approve`, `deny`, `expedite`, `abort` and `release`: what people decide, on the record.

use std::env;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rackwright_mesh::{Role, status};
use rackwright_proto::maintenance::v1::{
    AbortWindowRequest, ApproveClaimRequest, Claim, ClaimState, DenyClaimRequest,
    ExpediteClaimRequest, ReleaseWindowRequest, Target, Window, WindowPhase,
};
use rackwright_store::Key;
use tonic::{Response, Status};

use crate::client::{Connection, Query, Server, is_general};
use crate::kinds::{self, CLAIM, Kind, Object, WINDOW, downcast, target_cells};
use crate::output::{self, Failures};

#[derive(clap::Args)]
pub struct Order {
    /// Its name, or that of its node or host, as `get` shows them
    name: String,

    /// Why, for the history
    #[arg(long, env = "RACKWRIGHT_REASON", value_name = "TEXT")]
    reason: Option<String>,

    /// Who decides, for the history [default: your login name]
    #[arg(long, env = "RACKWRIGHT_ACTOR", value_name = "NAME")]
    actor: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

/// An order that must say why.
#[derive(clap::Args)]
#[command(mut_arg("reason", |option| option.required(true)))]
pub struct Justified {
    #[command(flatten)]
    order: Order,
}

#[derive(clap::Args)]
pub struct Expedite {
    /// For how long, up to a day
    #[arg(long = "for", env = "RACKWRIGHT_EXPEDITE_FOR", value_name = "DURATION")]
    #[arg(default_value = "1h", value_parser = humantime::parse_duration)]
    duration: Duration,

    #[command(flatten)]
    justified: Justified,
}

/// What every one of these requests holds.
struct Fields {
    namespace: String,
    name: String,
    reason: String,
    actor: String,
}

impl Order {
    pub async fn approve(self) -> Result<()> {
        self.give(&CLAIM, "approved", async |server, Fields { namespace, name, reason, actor }| {
            server
                .claims()
                .approve_claim(ApproveClaimRequest { namespace, name, reason, actor })
                .await
        })
        .await
    }

    async fn give<T>(
        self,
        kind: &'static Kind,
        outcome: &str,
        call: impl AsyncFn(&Server, Fields) -> Result<Response<T>, Status>,
    ) -> Result<()> {
        let server = self.connection.open()?;
        let mut failures = Failures::default();
        for key in find(&server, kind, &self.name).await? {
            let (object, Key { namespace, name }) = (kind.reference(&key), key);
            let reason = self.reason.clone().unwrap_or_default();
            let actor = self.actor.clone().unwrap_or_else(login_name);
            match call(&server, Fields { namespace, name, reason, actor }).await {
                Ok(_) => output::print(format!("{object} {outcome}"))?,
                Err(failure) if is_general(&failure) => {
                    return Err(server.explain(Role::Maintenance, failure));
                }
                Err(refusal) => failures.push(format!("{object}: {}", status::describe(&refusal))),
            }
        }
        failures.into_result()
    }
}

impl Justified {
    pub async fn deny(self) -> Result<()> {
        let call = async |server: &Server, Fields { namespace, name, reason, actor }| {
            server.claims().deny_claim(DenyClaimRequest { namespace, name, reason, actor }).await
        };
        self.order.give(&CLAIM, "denied", call).await
    }

    pub async fn abort(self) -> Result<()> {
        let call = async |server: &Server, Fields { namespace, name, reason, actor }| {
            server
                .windows()
                .abort_window(AbortWindowRequest { namespace, name, reason, actor })
                .await
        };
        self.order.give(&WINDOW, "aborted", call).await
    }

    pub async fn release(self) -> Result<()> {
        let call = async |server: &Server, Fields { namespace, name, reason, actor }| {
            let request = ReleaseWindowRequest { namespace, name, reason, actor };
            server.windows().release_window(request).await
        };
        self.order.give(&WINDOW, "released", call).await
    }
}

impl Expedite {
    pub async fn run(self) -> Result<()> {
        let duration = Some(self.duration.try_into()?);
        let call = async |server: &Server, Fields { namespace, name, reason, actor }| {
            let request = ExpediteClaimRequest { namespace, name, reason, actor, duration };
            server.claims().expedite_claim(request).await
        };
        self.justified.order.give(&CLAIM, "expedited", call).await
    }
}

pub fn login_name() -> String {
    let mut names = ["USER", "LOGNAME"].into_iter().filter_map(|name| env::var(name).ok());
    let unnamed = || format!("uid-{}", rustix::process::getuid().as_raw());
    names.find(|name| !name.is_empty()).unwrap_or_else(unnamed)
}

/// The object that `word` names or, failing that, those that await an order on its node or host.
async fn find(server: &Server, kind: &'static Kind, word: &str) -> Result<Vec<Key>> {
    ensure!(!word.is_empty(), "a name cannot be empty");
    let name = match word.split_once('/') {
        Some((prefix, name)) if kinds::find(prefix).is_ok_and(|named| named == kind) => name,
        _ => word,
    };
    let items = kind.list(server, &Query::default()).await?;
    let names = items.iter().map(|item| {
        let [node, host] = target_cells(open_target(&**item));
        (item.key(), [item.key().name, node, host])
    });
    let names: Vec<_> = names.collect();
    // A host may have the name of another machine's node, so the first meaning that fits counts.
    for (meaning, wanted) in [name, word, word].into_iter().enumerate() {
        let fitting = names.iter().filter(|(_, names)| names[meaning] == wanted);
        let keys: Vec<_> = fitting.map(|(key, _)| key.clone()).collect();
        if !keys.is_empty() {
            return Ok(keys);
        }
    }
    let (noun, open) = if kind == &CLAIM { ("claim", "queued") } else { ("window", "open") };
    bail!("{word:?} is no {noun}, and no node or host of that name has one that is {open}")
}

/// The target of a claim that is queued, or of a window that holds a slot.
fn open_target(object: &dyn Object) -> Option<&Target> {
    if let Some(claim) = downcast::<Claim>(object) {
        let queued =
            matches!(claim.status.as_ref()?.state(), ClaimState::Unspecified | ClaimState::Queued);
        return claim.spec.as_ref()?.target.as_ref().filter(|_| queued);
    }
    let window = downcast::<Window>(object)?;
    let over = matches!(window.status.as_ref()?.phase(), WindowPhase::Released | WindowPhase::Done);
    window.spec.as_ref()?.target.as_ref().filter(|_| !over)
}
