//! The loop that reports to inventory and takes its orders.

use std::sync::Arc;
use std::time::Duration;

use rackwright_proto::agent::v1::agent_service_client::AgentServiceClient;
use rackwright_proto::agent::v1::{BootConfig, CheckInRequest};
use tokio::time::{Instant, sleep, sleep_until};
use tonic::Code;
use tracing::{error, info};

use crate::backoff::Backoff;
use crate::logbook::Logbook;
use crate::run::Workbench;
use crate::tasks::Tasks;
use crate::{Machine, clock, connection};

/// The time between check-ins that have nothing new to say.
const INTERVAL: Duration = Duration::from_secs(1);

/// Does inventory's tasks until it says that this boot is over, or the future is dropped.
/// Either way, the task in hand starts no further disk write.
///
/// Returns at once, with an error in the log, if the config's URL or CA is unusable.
pub async fn run(config: BootConfig, machine: Arc<dyn Machine>) {
    clock::correct_from_medium(&*machine, config.issue_time);
    let endpoint = match connection::endpoint(&config) {
        Ok(endpoint) => endpoint,
        Err(error) => return error!("the boot config is unusable: {error:#}"),
    };
    let mut client = AgentServiceClient::new(endpoint.connect_lazy());
    let log = Arc::new(Logbook::hiding(&config.token));
    machine.boot_log().iter().for_each(|line| log.keep(line));
    let mut tasks = Tasks::new(Workbench::new(machine.clone(), log.clone()));
    let mut backoff = Backoff::default();
    let mut last_problem = None;
    info!("checking in at {} as {}/{}", config.inventory_url, config.namespace, config.name);

    loop {
        let began = Instant::now();
        // Taken before the report, so that an end between the two is not missed.
        let task_ends = tasks.current_ends();
        // And the report before the log, so that a result never arrives ahead of its lines.
        let report = tasks.report();
        let (log_lines, bookmark) = log.unsent();
        let request = CheckInRequest {
            namespace: config.namespace.clone(),
            name: config.name.clone(),
            token: config.token.clone(),
            report,
            log_lines,
        };
        // Never abandoned for a newer report, which could then overtake this one.
        match client.check_in(request).await {
            Ok(reply) => {
                let reply = reply.into_inner();
                log.note_delivered(bookmark);
                backoff = Backoff::default();
                if last_problem.take().is_some() {
                    log.info("reached inventory");
                }
                clock::correct_from_server(&*machine, reply.server_time);
                if !tasks.switch_to(reply.task) {
                    tokio::select! {
                        () = sleep_until(began + INTERVAL) => {}
                        () = task_ends => {}
                    }
                }
            }
            Err(status) if status.code() == Code::Unauthenticated => {
                return info!("checking in no more: {}", status.message());
            }
            Err(status) => {
                let problem = connection::describe(&status);
                if last_problem.as_ref() != Some(&problem) {
                    log.warn(&format!("cannot check in, and will keep trying: {problem}"));
                }
                last_problem = Some(problem);
                // The old connection may lead to a peer that died without closing it.
                client = AgentServiceClient::new(endpoint.connect_lazy());
                sleep(backoff.next_pause()).await;
            }
        }
    }
}
