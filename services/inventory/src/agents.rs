//! What running agents last said.
//!
//! None of this is stored. An agent repeats its result until it is told something else, which
//! happens only once the plan has saved that result.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rackwright_proto::agent::v1::Report;
use rackwright_store::Key;
use tokio::sync::watch;

use crate::agent_logs::AgentLogs;

#[derive(Clone)]
pub struct Call {
    pub token: String,
    pub at: SystemTime,
    pub report: Option<Arc<Report>>,
}

#[derive(Default)]
pub struct Agents {
    calls: Mutex<HashMap<Key, (Call, watch::Sender<()>)>>,
    logs: Mutex<AgentLogs>,
}

impl Agents {
    /// Notes a call. The receiver learns when the agent's orders change.
    pub fn note(&self, host: Key, call: Call) -> watch::Receiver<()> {
        let mut agents = self.calls.lock();
        let (last, orders) =
            agents.entry(host).or_insert_with(|| (call.clone(), watch::Sender::new(())));
        *last = call;
        orders.subscribe()
    }

    pub fn last_call(&self, host: &Key) -> Option<Call> {
        self.calls.lock().get(host).map(|(call, _)| call.clone())
    }

    pub fn orders_changed(&self, host: &Key) {
        if let Some((_, orders)) = self.calls.lock().get(host) {
            orders.send_replace(());
        }
    }

    pub fn note_log(&self, host: &Key, lines: &[String]) {
        self.logs.lock().append(host, lines);
    }

    /// The last `limit` lines that the host's agents have logged.
    pub fn log(&self, host: &Key, limit: usize) -> Vec<String> {
        self.logs.lock().tail(host, limit)
    }

    pub fn forget(&self, host: &Key) {
        self.logs.lock().forget(host);
        self.calls.lock().remove(host);
    }
}
