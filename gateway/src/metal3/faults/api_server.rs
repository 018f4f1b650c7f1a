//! An API server with one namespace: versions, preconditions, finalizers, lists and watches.

use std::collections::BTreeMap;

use axum::body::Body;
use http::request::Parts;
use http::{Method, Response};
use rackwright_faults::Trial;
use serde_json::{Value, json};

use super::wire::{Fate, Watches};

pub const NAMESPACE: &str = "rack";
pub const HOSTS: &str = "baremetalhosts";
pub const SECRETS: &str = "secrets";
pub const CRDS: &str = "customresourcedefinitions";

const EXPIRED: &[u8] = b"{\"type\": \"ERROR\", \"object\": {\"code\": 410}}\n";

/// The object, or the code of a refusal.
type Answer = Result<Value, u16>;

#[derive(Default)]
pub struct ApiServer {
    trial: Trial,
    objects: BTreeMap<(String, String), Value>,
    /// Each change, with its kind. A version is a length of this.
    history: Vec<(String, String)>,
    watches: Watches,
}

impl ApiServer {
    pub fn new(trial: &Trial) -> Self {
        Self { trial: trial.clone(), ..Self::default() }
    }

    pub fn get(&self, kind: &str, name: &str) -> Option<&Value> {
        self.objects.get(&(kind.into(), name.into()))
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |((it, _), _)| it == kind).map(|(_, object)| object)
    }

    pub fn create(&mut self, kind: &str, name: &str, mut object: Value) {
        let metadata = json!({
            "namespace": NAMESPACE,
            "name": name,
            "uid": format!("uid-{}", self.history.len()),
            "generation": 1,
            "creationTimestamp": "2026-01-01T00:00:00Z",
        });
        merge(&mut object["metadata"], &metadata);
        self.store(kind, name, "ADDED", object);
    }

    pub fn delete(&mut self, kind: &str, name: &str) {
        let mark = json!({"metadata": {"deletionTimestamp": "2026-02-01T00:00:00Z"}});
        self.patch(kind, name, &mark).unwrap();
    }

    pub fn patch(&mut self, kind: &str, name: &str, patch: &Value) -> Answer {
        self.update(kind, name, patch, |object| merge(object, patch))
    }

    pub fn pass_time(&mut self) {
        self.watches.break_silent(EXPIRED);
    }

    pub fn serve(&mut self, request: &Parts, body: &[u8]) -> Fate<Response<Body>> {
        let path = request.uri.path();
        let within = path.split_once(&format!("/{NAMESPACE}/")).or(path.split_once("/v1/"));
        let mut words = within.unwrap().1.split('/');
        let (kind, name) = (words.next().unwrap(), words.next());
        let (trial, step) = (self.trial.clone(), format!("{} {path}", request.method));
        let sent = || serde_json::from_slice::<Value>(body).unwrap();
        match (&request.method, name) {
            (&Method::GET, Some(name)) => {
                Fate::of_read(&trial, &step, reply(self.get(kind, name).cloned().ok_or(404)))
            }
            (&Method::GET, None) => self.list_or_watch(kind, request.uri.query().unwrap()),
            (&Method::PATCH, Some(name)) => {
                Fate::Prompt(trial.call(step, || reply(self.patch(kind, name, &sent()))))
            }
            (&Method::PUT, Some(name)) if words.eq(["status"]) => {
                Fate::Prompt(trial.call(step, || reply(self.replace_status(kind, name, &sent()))))
            }
            // These are events, which nobody reads here.
            _ => Fate::Prompt(trial.call(step, || reply(Ok(sent())))),
        }
    }

    fn list_or_watch(&mut self, kind: &str, query: &str) -> Fate<Response<Body>> {
        if query.contains("watch=true") {
            let since = query.split('&').find_map(|it| it.strip_prefix("resourceVersion="));
            let missed = self.history[since.unwrap().parse().unwrap()..].iter();
            let missed: String = missed.filter(|it| it.0 == kind).map(|it| &*it.1).collect();
            return Fate::sure(Response::new(self.watches.open(kind, missed.into())));
        }
        let (version, items) = (self.history.len().to_string(), Vec::from_iter(self.all(kind)));
        let list = reply(Ok(json!({"metadata": {"resourceVersion": version}, "items": items})));
        match kind {
            HOSTS | SECRETS => Fate::of_read(&self.trial, kind, list),
            _ => Fate::sure(list),
        }
    }

    fn replace_status(&mut self, kind: &str, name: &str, sent: &Value) -> Answer {
        self.update(kind, name, sent, |object| object["status"] = sent["status"].clone())
    }

    fn update(
        &mut self,
        kind: &str,
        name: &str,
        sent: &Value,
        edit: impl Fn(&mut Value),
    ) -> Answer {
        let before = self.get(kind, name).ok_or(404_u16)?;
        let required = &sent["metadata"]["resourceVersion"];
        if !required.is_null() && *required != before["metadata"]["resourceVersion"] {
            return Err(409);
        }
        let mut object = before.clone();
        edit(&mut object);
        if object == *before {
            return Ok(object);
        }
        if object["spec"] != before["spec"] {
            let generation = before["metadata"]["generation"].as_u64().unwrap();
            object["metadata"]["generation"] = json!(generation + 1);
        }
        let metadata = &object["metadata"];
        let goes = metadata["deletionTimestamp"].is_string() && metadata["finalizers"][0].is_null();
        Ok(self.store(kind, name, if goes { "DELETED" } else { "MODIFIED" }, object))
    }

    fn store(&mut self, kind: &str, name: &str, change: &str, mut object: Value) -> Value {
        object["metadata"]["resourceVersion"] = json!((self.history.len() + 1).to_string());
        let event = format!("{{\"type\": \"{change}\", \"object\": {object}}}\n");
        self.watches.tell(&self.trial, kind, event.as_bytes());
        self.history.push((kind.into(), event));
        let key = (kind.into(), name.into());
        match change {
            "DELETED" => self.objects.remove(&key),
            _ => self.objects.insert(key, object.clone()),
        };
        object
    }
}

fn reply(answer: Answer) -> Response<Body> {
    let (code, body) = match answer {
        Ok(object) => (200, object),
        Err(404) => (404, json!({"code": 404, "reason": "NotFound"})),
        Err(code) => (code, json!({"code": code, "reason": "Conflict"})),
    };
    Response::builder().status(code).body(body.to_string().into()).unwrap()
}

fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
    for (name, value) in fields {
        match (value, target.as_object_mut()) {
            (Value::Null, object) => drop(object.map(|it| it.remove(name))),
            _ => merge(&mut target[name], value),
        }
    }
}
