//! `rackwright power`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::{Host, PowerAction, PowerHostRequest};
use rackwright_store::Key;
use uuid::Uuid;

use crate::client::{Connection, Goal, Namespace, Pursuit, Targets};
use crate::kinds::{HOST, Object, downcast};
use crate::output;

#[derive(clap::Args)]
pub struct Power {
    /// On and off set spec.online; after a reboot the power follows spec.online again
    action: Action,

    /// The name of the host
    host: String,

    /// Reboot without asking the operating system to shut down
    #[arg(long, env = "RACKWRIGHT_HARD", value_parser = BoolishValueParser::new())]
    hard: bool,

    /// Wait until the BMC reports that it is done
    #[arg(long, env = "RACKWRIGHT_WAIT", value_parser = BoolishValueParser::new())]
    wait: bool,

    /// How long to wait
    #[arg(long, env = "RACKWRIGHT_TIMEOUT", value_name = "DURATION", default_value = "10m")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    On,
    Off,
    Reboot,
}

impl Power {
    pub async fn run(self) -> Result<()> {
        ensure!(!self.hard || self.action == Action::Reboot, "--hard is only for a reboot");
        let key = self.namespace.host(&self.host)?;
        let server = self.connection.open()?;
        let (action, ordered, done) = match self.action {
            Action::On => (PowerAction::On, "power-on requested", "powered on"),
            Action::Off => (PowerAction::Off, "power-off requested", "powered off"),
            Action::Reboot => (PowerAction::Reboot, "reboot requested", "rebooted"),
        };
        let (Key { namespace, name }, order_id) = (key.clone(), Uuid::new_v4().to_string());
        let request = PowerHostRequest {
            namespace,
            name,
            action: action.into(),
            order_id: order_id.clone(),
            hard: self.hard,
        };
        server
            .hosts()
            .power_host(request)
            .await
            .map_err(|failure| server.explain(Role::Inventory, failure))?;
        let host = HOST.reference(&key);
        output::print(format!("{host} {ordered}"))?;
        if !self.wait {
            return Ok(());
        }

        let is_done = |object: &dyn Object| self.is_done(object, &order_id) == Some(true);
        let (targets, goal) = (Targets::Named(vec![key]), Goal::Until(&is_done));
        let pursuit = Pursuit { kind: &HOST, targets, goal, words: done, timeout: self.timeout };
        pursuit.run(&server, |_| Ok(())).await?;
        output::print(format!("{host} {done}"))
    }

    fn is_done(&self, object: &dyn Object, order_id: &String) -> Option<bool> {
        let host = downcast::<Host>(object)?;
        let (spec, status) = (host.spec.as_ref()?, host.status.as_ref()?);
        // Until a BMC has answered, `powered_on` is false only for want of a reading.
        let read = status.good_credentials.is_some();
        let reached = match self.action {
            Action::On => status.powered_on,
            Action::Off => !status.powered_on,
            Action::Reboot => {
                status.completed_reboots.contains(order_id) && status.powered_on == spec.online
            }
        };
        Some(object.is_current() && read && reached)
    }
}
