//! `rackwright logs`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use rackwright_mesh::Role;
use rackwright_proto::hardware::v1::LogEntry;
use rackwright_proto::inventory::v1::GetHostLogsRequest;
use rackwright_store::Key;
use tonic::Request;

use crate::client::{Connection, Namespace};
use crate::output::{self, one_line};

/// Some BMCs take a request for each entry. The service gives up on them sooner than this.
const PATIENCE: Duration = Duration::from_mins(2);

#[derive(clap::Args)]
pub struct Logs {
    /// The name of the host
    host: String,

    /// How many lines to show, from the end of each log
    #[arg(long, env = "RACKWRIGHT_TAIL", value_name = "N", default_value_t = 200)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=2000))]
    tail: u32,

    /// Show only the agent's log, and leave the BMC alone
    #[arg(long, env = "RACKWRIGHT_AGENT_ONLY", value_parser = BoolishValueParser::new())]
    agent_only: bool,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    connection: Connection,
}

impl Logs {
    pub async fn run(self) -> Result<()> {
        let Key { namespace, name } = self.namespace.host(&self.host)?;
        let server = self.connection.open()?;
        let (limit, agent_only) = (self.tail, self.agent_only);
        let mut request = Request::new(GetHostLogsRequest { namespace, name, limit, agent_only });
        request.set_timeout(PATIENCE);
        let reply = server.operator().get_host_logs(request).await;
        let logs = reply.map_err(|failure| server.explain(Role::Inventory, failure))?.into_inner();

        if !agent_only && logs.bmc_error.is_empty() {
            let lines = logs.bmc_entries.iter().map(entry_line);
            output::print(section("BMC event log", lines) + "\n")?;
        }
        output::print(section("Agent log", logs.agent_lines))?;
        ensure!(logs.bmc_error.is_empty(), "cannot read the BMC's event log: {}", logs.bmc_error);
        Ok(())
    }
}

fn entry_line(entry: &LogEntry) -> String {
    format!("{:20}  {:8}  {}", output::time(entry.time), entry.severity, entry.message)
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("\n  {}", one_line(&line))).collect();
    format!("{title}:{}", if lines.is_empty() { " empty" } else { &lines })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_line_can_neither_steer_the_terminal_nor_forge_another() {
        let message = "Fan 1\u{1b}[2J\nAgent log:".into();
        let entry = LogEntry { time: Some(Default::default()), severity: "OK\r".into(), message };
        assert_eq!(
            section("BMC", [entry_line(&entry)]),
            "BMC:\n  1970-01-01T00:00:00Z  OK\\u000d       Fan 1\\u001b[2J\\u000aAgent log:"
        );
        assert_eq!(section("Agent log", []), "Agent log: empty");
    }
}
