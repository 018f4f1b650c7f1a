//! Inventory as the gateway sees it: the calls, and what they leave in the store.

use std::collections::{BTreeMap, BTreeSet};

use axum::body::Body;
use prost::Message;
use rackwright_faults::Trial;
use rackwright_proto::Named;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::{Change, Cursor};
use tonic::Status;

use super::lifecycle::{Record, Server};
use super::wire::{Fate, Watches};

const HOSTS: &str = "inventory's hosts";

type Answer = Result<Body, Status>;

#[derive(Default)]
pub struct Inventory {
    trial: Trial,
    store_id: u32,
    pub hosts: BTreeMap<String, Record>,
    pub secrets: BTreeMap<String, Secret>,
    /// Those that have been applied since inventory started.
    pub heard: BTreeSet<String>,
    pub is_synced: bool,
    watches: Watches,
}

impl Inventory {
    pub fn new(trial: &Trial) -> Self {
        Self { trial: trial.clone(), ..Self::default() }
    }

    pub fn restart(&mut self) {
        (self.heard, self.is_synced, self.watches) = Default::default();
    }

    pub fn lose_store(&mut self) {
        *self = Self { store_id: self.store_id + 1, ..Self::new(&self.trial) };
    }

    /// Gives each host that may be acted on one step.
    pub fn pass_time(&mut self, servers: &mut BTreeMap<String, Server>) {
        self.watches.break_silent(&[]);
        for (name, record) in &mut self.hosts {
            let login = record.spec.bmc.as_ref().map(|bmc| &bmc.credentials_name);
            let has_login = login.is_some_and(|name| self.secrets.contains_key(name));
            if self.is_synced
                && self.heard.contains(name)
                && record.step(servers.get_mut(name).unwrap(), has_login)
            {
                self.trial.wrote(name);
                self.watches.tell(&self.trial, HOSTS, &news(Change::Put, record));
            }
        }
    }

    pub fn serve(&mut self, method: &str, body: &[u8]) -> Fate<Answer> {
        let trial = self.trial.clone();
        let read = |name: &str, answer| Fate::of_read(&trial, &format!("{method} {name}"), answer);
        let call = |name: &str, serve: &mut dyn FnMut() -> Answer| {
            Fate::Prompt(trial.call(format!("{method} {name}"), serve))
        };
        match method {
            "WatchHosts" => read("", Ok(self.watch_hosts())),
            "GetHost" => {
                let GetHostRequest { name, .. } = decode(body);
                let host = self.hosts.get(&name).map(Record::view);
                read(&name, found(host.map(|it| GetHostResponse { host: Some(it) })))
            }
            "ApplyHost" => {
                let sent = decode::<ApplyHostRequest>(body).host.unwrap();
                let name = sent.metadata().unwrap().name.clone();
                let current = self.hosts.get(&name).filter(|_| self.heard.contains(&name));
                // To send the same again is no write, and the design wants it.
                if current.is_some_and(|it| Record::admit(&sent, Some(it)).as_ref() == Some(it)) {
                    return Fate::sure(self.apply_host(&name, &sent));
                }
                call(&name, &mut || self.apply_host(&name, &sent))
            }
            "DeleteHost" => {
                let request: DeleteHostRequest = decode(body);
                call(&request.name, &mut || self.delete_host(&request))
            }
            "ReportSync" => call("", &mut || {
                if decode::<ReportSyncRequest>(body).store_id != self.store_id.to_string() {
                    return Err(Status::failed_precondition("another store"));
                }
                self.is_synced = true;
                answer(ReportSyncResponse {})
            }),
            "ListSecrets" => {
                let secrets = self.secrets.values().cloned().collect();
                read("", answer(ListSecretsResponse { secrets, ..Default::default() }))
            }
            "GetSecret" => {
                let GetSecretRequest { name, .. } = decode(body);
                let secret = self.secrets.get(&name).cloned();
                read(&name, found(secret.map(|it| GetSecretResponse { secret: Some(it) })))
            }
            "ApplySecret" => {
                let secret = decode::<ApplySecretRequest>(body).secret.unwrap();
                let name = &secret.metadata().unwrap().name;
                call(name, &mut || {
                    self.secrets.insert(name.clone(), secret.clone());
                    answer(ApplySecretResponse::default())
                })
            }
            "DeleteSecret" => {
                let DeleteSecretRequest { name, .. } = decode(body);
                let gone = |_| DeleteSecretResponse::default();
                call(&name, &mut || found(self.secrets.remove(&name).map(gone)))
            }
            // There are no rotations and no subscriptions.
            "WatchSecrets" | "WatchSubscriptions" => {
                Fate::sure(Ok(self.watches.open(method, self.end_of_snapshot())))
            }
            _ => Fate::sure(Err(Status::unimplemented(method))),
        }
    }

    fn watch_hosts(&mut self) -> Body {
        let snapshot = self.hosts.values().flat_map(|record| news(Change::Put, record));
        let backlog = snapshot.chain(self.end_of_snapshot()).collect();
        self.watches.open(HOSTS, backlog)
    }

    /// It has the same form in the watch of every kind.
    fn end_of_snapshot(&self) -> Vec<u8> {
        let cursor = Some(Cursor { store_id: self.store_id.to_string(), ..Cursor::default() });
        frame(WatchHostsResponse { change: Change::Synced.into(), host: None, cursor })
    }

    fn apply_host(&mut self, name: &str, sent: &Host) -> Answer {
        let record = Record::admit(sent, self.hosts.get(name));
        let record = record.ok_or_else(|| Status::failed_precondition("an older generation"))?;
        self.heard.insert(name.into());
        if self.hosts.insert(name.into(), record.clone()).as_ref() != Some(&record) {
            self.watches.tell(&self.trial, HOSTS, &news(Change::Put, &record));
        }
        answer(ApplyHostResponse { host: Some(record.view()), ..Default::default() })
    }

    fn delete_host(&mut self, request: &DeleteHostRequest) -> Answer {
        let record = self.hosts.get_mut(&request.name).ok_or_else(|| Status::not_found(""))?;
        if record.metadata.uid != request.uid {
            return Err(Status::failed_precondition("another UID"));
        }
        record.metadata.delete_time.get_or_insert_default();
        if request.forget {
            self.watches.tell(&self.trial, HOSTS, &news(Change::Removed, record));
            self.hosts.remove(&request.name);
        }
        answer(DeleteHostResponse::default())
    }
}

fn news(change: Change, record: &Record) -> Vec<u8> {
    frame(WatchHostsResponse { change: change.into(), host: Some(record.view()), cursor: None })
}

fn found(message: Option<impl Message>) -> Answer {
    answer(message.ok_or_else(|| Status::not_found(""))?)
}

fn answer(message: impl Message) -> Answer {
    Ok(frame(message).into())
}

/// gRPC puts a flag and the length before each message.
fn frame(message: impl Message) -> Vec<u8> {
    let length = u32::try_from(message.encoded_len()).unwrap().to_be_bytes();
    [&[0][..], &length, &message.encode_to_vec()].concat()
}

fn decode<M: Message + Default>(frame: &[u8]) -> M {
    M::decode(&frame[5..]).unwrap()
}
