//! Transactions on the Open_vSwitch database, by the JSON-RPC of RFC 7047.

use std::collections::BTreeMap;
use std::io::{BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::node::host::Host;

const SOCKET: &str = "/var/run/openvswitch/db.sock";
const SOCKET_IN_RUN: &str = "/run/openvswitch/db.sock";
const TIMEOUT: Duration = Duration::from_secs(20);

pub struct Client {
    socket: BufReader<UnixStream>,
}

/// The database answered, and changed nothing.
#[derive(Debug)]
pub struct Refused {
    pub error: String,
    details: String,
}

#[derive(Deserialize)]
struct Message {
    id: Value,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    result: Option<Vec<Value>>,
    error: Option<Value>,
}

impl Client {
    pub fn connect(host: &Host) -> Result<Self> {
        // As a link, /var/run would lead to the agent's own /run rather than the host's.
        let path = if host.path("/var/run").is_symlink() { SOCKET_IN_RUN } else { SOCKET };
        let socket = UnixStream::connect(host.path(path))
            .with_context(|| format!("cannot reach Open vSwitch at {path}"))?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        Ok(Self { socket: BufReader::new(socket) })
    }

    /// Carries out all of the operations or none, and gives a result for each.
    pub fn transact(&mut self, operations: Vec<Value>) -> Result<Vec<Value>> {
        let count = operations.len();
        let params: Vec<_> = [json!("Open_vSwitch")].into_iter().chain(operations).collect();
        let reply = self.call(&params).context("the OVS database did not answer")?;
        let results = reply.result.unwrap_or_default();
        // A commit that fails adds a result of its own.
        let failed = results.iter().find(|result| result.get("error").is_some());
        if let Some(failure) = reply.error.as_ref().or(failed) {
            let text = |value: &Value| value.as_str().map(str::to_owned);
            bail!(Refused {
                error: text(&failure["error"]).unwrap_or_else(|| failure.to_string()),
                details: text(&failure["details"]).unwrap_or_default(),
            });
        }
        ensure!(results.len() == count, "the OVS database left operations unanswered");
        Ok(results)
    }

    fn call(&mut self, params: &[Value]) -> Result<Message> {
        self.send(&json!({"id": 0, "method": "transact", "params": params}))?;
        loop {
            let mut stream = serde_json::Deserializer::from_reader(&mut self.socket);
            let message = Message::deserialize(&mut stream)?;
            match message.method.as_deref() {
                None => return Ok(message),
                Some("echo") => {
                    self.send(&json!({"id": message.id, "result": message.params, "error": null}))?;
                }
                Some(_) => {}
            }
        }
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self.socket.get_mut().write_all(&serde_json::to_vec(message)?)?)
    }
}

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the OVS database refused: {}", self.error)?;
        if self.details.is_empty() { Ok(()) } else { write!(formatter, ": {}", self.details) }
    }
}

impl std::error::Error for Refused {}

/// The rows in the result of a `select`.
pub fn rows<T: DeserializeOwned>(result: &Value) -> Result<Vec<T>> {
    Vec::deserialize(&result["rows"]).context("cannot read rows of the OVS database")
}

/// `["uuid", "…"]`
pub type Uuid = (String, String);

/// A column that holds a set. One with a single member comes bare.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Set<T> {
    One(T),
    Many(serde::de::IgnoredAny, Vec<T>),
}

impl<T> Set<T> {
    pub fn members(&self) -> &[T] {
        match self {
            Self::One(member) => std::slice::from_ref(member),
            Self::Many(_, members) => members,
        }
    }
}

/// A column that holds a map of texts.
#[derive(Deserialize)]
pub struct Map(serde::de::IgnoredAny, Vec<(String, String)>);

impl Map {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.1.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Leaves out the keys that OVS or other programs have added.
    pub fn among(&self, ours: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        self.1.iter().filter(|(key, _)| ours.contains_key(key)).cloned().collect()
    }

    pub fn encode(map: &BTreeMap<String, String>) -> Value {
        json!(["map", map.iter().collect::<Vec<_>>()])
    }
}
