//! A model of the API server, which the real client reaches without a socket.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::{Json, Router};
use http::{Method, StatusCode, Uri};
use parking_lot::Mutex;
use rackwright_faults::{Cached, Effect, Fault, Reply, Trial};
use serde_json::{Value, json};

use crate::cluster::model::merge;
use crate::cluster::text;

/// Of one kind, by name.
pub type Objects = BTreeMap<String, Arc<Value>>;
type Answer = Result<Value, StatusCode>;

const PLURALS: [&str; 3] = ["configmaps", "jobs", "nodes"];

#[derive(Default)]
pub struct Server {
    pub trial: Trial,
    /// What has ended the service. Nothing more arrives from it.
    pub blow: Option<Fault>,
    pub version: u64,
    /// Somebody makes this ConfigMap anew just as the next write to it arrives.
    pub intruder: Option<&'static str>,
    kinds: BTreeMap<String, Objects>,
    caches: BTreeMap<String, Cached<Objects>>,
}

pub fn client(server: Arc<Mutex<Server>>) -> kube::Client {
    let answer = move |method: Method, uri: Uri, body: Bytes| {
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let (code, body) = match server.lock().answer(&method, &uri, &body) {
            Ok(body) => (StatusCode::OK, body),
            Err(code) => {
                let reason = code.canonical_reason().unwrap().replace(' ', "");
                let code_number = code.as_u16();
                (code, json!({"status": "Failure", "code": code_number, "reason": reason}))
            }
        };
        std::future::ready((code, Json(body)))
    };
    kube::Client::new(Router::new().fallback(answer), "default")
}

pub fn labelled(mut objects: Objects, label: Option<&str>) -> Objects {
    objects.retain(|_, it| label.is_none_or(|label| it["metadata"]["labels"][label] == "true"));
    objects
}

impl Server {
    pub fn all(&self, plural: &str) -> Objects {
        self.kinds.get(plural).cloned().unwrap_or_default()
    }

    pub fn get(&self, plural: &str, name: &str) -> Option<&Value> {
        self.kinds.get(plural)?.get(name).map(Arc::as_ref)
    }

    /// Creates the object if there is none.
    pub fn patch(&mut self, plural: &str, name: &str, patch: &Value) -> Value {
        let new = || json!({"metadata": {"name": name, "uid": self.trial.random().to_string()}});
        let mut object = self.get(plural, name).cloned().unwrap_or_else(new);
        merge(&mut object, patch);
        if self.get(plural, name) != Some(&object) {
            object["metadata"]["resourceVersion"] = (self.version + 1).to_string().into();
            self.change(plural, |all| all.insert(name.into(), object.clone().into()));
        }
        object
    }

    pub fn remove(&mut self, plural: &str, name: &str) {
        self.change(plural, |all| all.remove(name));
    }

    /// All that there is has been there for so long that no read misses it.
    pub fn age(&mut self) {
        self.caches.clear();
    }

    /// A stale read shows the kind as it was before its last change.
    pub fn read(&mut self, plural: &str, step: &str) -> Result<Objects, StatusCode> {
        let truth = self.all(plural);
        let reply = self.caches.entry(plural.into()).or_default().read(&self.trial, step, truth);
        self.deliver(reply)
    }

    pub fn deliver<T>(&mut self, reply: Reply<T>) -> Result<T, StatusCode> {
        match reply {
            Reply::Came(answer) => return Ok(answer),
            Reply::Lost => {}
            Reply::Crash => self.blow = Some(Fault::CrashAfter),
            Reply::Suffer(fault) => self.blow = Some(fault),
        }
        Err(StatusCode::GATEWAY_TIMEOUT)
    }

    fn change<T>(&mut self, plural: &str, change: impl FnOnce(&mut Objects) -> T) {
        let all = self.kinds.entry(plural.into()).or_default();
        // The cache learns of the last state even if nobody has asked for it.
        self.caches.entry(plural.into()).or_default().read(&Trial::default(), "", all.clone());
        change(all);
        self.version += 1;
    }

    fn answer(&mut self, method: &Method, uri: &Uri, body: &Value) -> Answer {
        let mut path = uri.path().split('/').skip_while(|it| !PLURALS.contains(it));
        let (plural, name) = match (uri.path(), path.next(), path.next()) {
            _ if self.blow.is_some() => return Err(StatusCode::GATEWAY_TIMEOUT),
            ("/api", ..) => return Ok(discovery("", "configmaps", "ConfigMap")),
            ("/apis", ..) => return Ok(discovery("batch", "jobs", "Job")),
            (_, Some(plural), name) => (plural, name.unwrap_or_default()),
            (path, None, _) => panic!("the model does not serve {path}"),
        };
        let step = format!("{method} {plural}/{name}");
        match (method.as_str(), name) {
            ("GET", "") => {
                let query = url::form_urlencoded::parse(uri.query().unwrap().as_bytes());
                let query: BTreeMap<_, _> = query.collect();
                let label = query["labelSelector"].strip_suffix("=true");
                let items = labelled(self.read(plural, &step)?, label);
                Ok(json!({"metadata": {}, "items": Vec::from_iter(items.values())}))
            }
            ("GET", _) => {
                let found = self.read(plural, &step)?.remove(name);
                found.map(Arc::unwrap_or_clone).ok_or(StatusCode::NOT_FOUND)
            }
            _ => {
                if self.intruder.take_if(|it| *it == name).is_some() {
                    self.remove(plural, name);
                    self.patch(plural, name, &json!({"metadata": {"namespace": "ns"}}));
                }
                let reply =
                    self.trial.clone().call(step, || self.write(method, plural, name, body));
                self.deliver(reply)?
            }
        }
    }

    fn write(&mut self, method: &Method, plural: &str, name: &str, body: &Value) -> Answer {
        let is_other = |field: &str, object: &Value| {
            body["metadata"].get(field).is_some_and(|it| *it != object["metadata"][field])
        };
        match (method.as_str(), self.get(plural, name).cloned()) {
            ("PATCH", Some(it)) if is_other("resourceVersion", &it) => Err(StatusCode::CONFLICT),
            ("PATCH", Some(it)) if is_other("uid", &it) => Err(StatusCode::UNPROCESSABLE_ENTITY),
            ("PATCH", None) if is_other("uid", &Value::Null) => Err(StatusCode::CONFLICT),
            ("PATCH", Some(job)) if plural == "jobs" && job["spec"] != body["spec"] => {
                Err(StatusCode::UNPROCESSABLE_ENTITY)
            }
            ("PATCH", existing) => {
                if existing.is_none() {
                    self.trial.effect(Effect::Creation, name);
                }
                Ok(self.patch(plural, name, body))
            }
            // The service creates only as a dry run.
            ("POST", _) => match self.get(plural, text(&body["metadata"]["name"])) {
                Some(_) => Err(StatusCode::CONFLICT),
                None => Ok(body.clone()),
            },
            ("DELETE", None) => Err(StatusCode::NOT_FOUND),
            ("DELETE", Some(object)) => {
                let mut preconditions = body["preconditions"].as_object().into_iter().flatten();
                if preconditions.any(|(key, it)| !it.is_null() && object["metadata"][key] != *it) {
                    return Err(StatusCode::CONFLICT);
                }
                self.trial.effect(Effect::Deletion, name);
                self.remove(plural, name);
                Ok(object)
            }
            _ => panic!("the model does not serve {method}"),
        }
    }
}

fn discovery(group: &str, plural: &str, kind: &str) -> Value {
    let resource = json!({
        "resource": plural, "responseKind": {"kind": kind},
        "scope": "Namespaced", "verbs": ["list", "delete"],
    });
    let versions = [json!({"version": "v1", "resources": [resource]})];
    json!({"items": [{"metadata": {"name": group}, "versions": versions}]})
}
