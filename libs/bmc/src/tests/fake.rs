//! A small, well-behaved BMC that a test bends with rules.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Response, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{Connector, Credentials, RedfishAddress, Settings, System, Trust};

pub const PASSWORD: &str = "correct horse";
pub const ROOT: &str = "/redfish/v1";
pub const SESSIONS: &str = "/sessions";
pub const SYSTEM: &str = "/systems/1";
pub const RESET: &str = "/systems/1/reset";
pub const CD: &str = "/media/cd";
pub const INSERT: &str = "/media/cd/insert";
pub const EJECT: &str = "/media/cd/eject";

pub fn settings() -> Settings {
    let moment = Duration::from_millis(1);
    Settings {
        retry_pause: moment,
        busy_pause: moment,
        poll_interval: moment,
        login_backoff: Duration::from_secs(3600),
        ..Settings::default()
    }
}

pub fn system_at(
    connector: &Connector,
    endpoint: &str,
    path: Option<&str>,
    password: &str,
    trust: Trust,
) -> System {
    let address = RedfishAddress { endpoint: endpoint.into(), system_path: path.map(Into::into) };
    connector.system(
        &address,
        Credentials { username: "admin".into(), password: password.into() },
        trust,
    )
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub path: String,
    /// Whether the path ended in a slash.
    pub slash: bool,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub raw: Bytes,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

pub type Answer = Response<Body>;

pub fn answer(status: u16, body: Value) -> Answer {
    Response::builder().status(status).body(body.to_string().into()).unwrap()
}

pub fn with_header(mut answer: Answer, name: &'static str, value: &str) -> Answer {
    answer.headers_mut().insert(name, value.parse().unwrap());
    answer
}

pub fn fault(status: u16, id: &str, args: &[&str]) -> Answer {
    let message = json!({"MessageId": format!("Base.1.8.{id}"), "MessageArgs": args});
    answer(status, json!({"error": {"@Message.ExtendedInfo": [message]}}))
}

pub fn hang_up() -> Answer {
    Response::new(Body::from_stream(futures::stream::iter([Err::<Bytes, _>("gone")])))
}

pub fn hang() -> Answer {
    Response::new(Body::from_stream(futures::stream::pending::<Result<Bytes, String>>()))
}

pub fn link(path: &str) -> Value {
    json!({"@odata.id": path})
}

pub fn collection(paths: &[&str]) -> Value {
    json!({"Members": paths.iter().map(|path| link(path)).collect::<Vec<_>>()})
}

pub fn cd_slot(path: &str) -> Value {
    json!({"MediaTypes": ["CD"], "Inserted": false, "Image": null, "Actions": {
        "#VirtualMedia.InsertMedia": {"target": format!("{path}/insert")},
        "#VirtualMedia.EjectMedia": {"target": format!("{path}/eject")}}})
}

fn small_host() -> Value {
    let cpu = json!({"ProcessorType": "CPU", "InstructionSet": "x86-64", "TotalCores": 4, "TotalThreads": 8});
    json!({
        ROOT: {"RedfishVersion": "1.15.0", "Systems": link("/systems"), "Links": {"Sessions": link(SESSIONS)},
            "ProtocolFeaturesSupported": {"ExpandQuery": {"NoLinks": true, "Levels": true}}},
        "/systems": collection(&[SYSTEM]),
        SYSTEM: {"@odata.type": "#ComputerSystem.v1_20_0.ComputerSystem", "PowerState": "Off",
            "Manufacturer": "Acme", "Model": "One", "SerialNumber": "S1", "Status": {"Health": "OK"},
            "MemorySummary": {"TotalSystemMemoryGiB": 16}, "Memory": link("/dimms"),
            "Processors": link("/cpus"), "EthernetInterfaces": link("/nics"), "Storage": link("/storage"),
            "Links": {"ManagedBy": [link("/manager")]},
            "Boot": {"BootSourceOverrideTarget": "None", "BootSourceOverrideEnabled": "Disabled",
                "BootSourceOverrideMode": "UEFI"},
            "Actions": {"#ComputerSystem.Reset": {"target": RESET, "@Redfish.ActionInfo": "/reset-info"}}},
        "/reset-info": {"Parameters": [{"Name": "ResetType",
            "AllowableValues": ["On", "ForceOff", "GracefulShutdown", "ForceRestart", "PushPowerButton"]}]},
        "/cpus": collection(&["/cpus/1", "/cpus/2"]), "/cpus/1": cpu, "/cpus/2": cpu,
        "/nics": collection(&["/nics/1"]), "/nics/1": {"MACAddress": "52:54:00:AA:00:01"},
        "/storage": collection(&["/storage/1"]), "/storage/1": {"Drives": [link("/drives/1")]},
        "/drives/1": {"Name": "first", "CapacityBytes": 1000, "MediaType": "HDD"},
        "/manager": {"FirmwareVersion": "7.0", "VirtualMedia": link("/media")},
        "/media": collection(&["/media/floppy", CD]),
        "/media/floppy": {"MediaTypes": ["Floppy"], "Inserted": true}, CD: cd_slot(CD),
    })
}

fn merge(into: &mut Value, change: &Value) {
    match change.as_object().filter(|_| into.is_object()) {
        Some(change) => change.iter().for_each(|(key, value)| merge(&mut into[key], value)),
        None => *into = change.clone(),
    }
}

pub struct State {
    pub documents: Value,
    pub expands: bool,
    /// By token, the session's path.
    pub sessions: HashMap<String, String>,
    pub calls: Vec<Call>,
}

impl State {
    /// What the BMC does when no rule applies.
    pub fn behave(&mut self, call: &Call) -> Answer {
        let path = call.path.as_str();
        if call.method == Method::POST
            && self.documents[ROOT]["Links"]["Sessions"]["@odata.id"]
                .as_str()
                .map(|s| s.trim_end_matches('/'))
                == Some(path)
        {
            return self.log_in(call);
        }
        let token = call.header("x-auth-token").unwrap_or_default();
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("admin:{PASSWORD}")));
        if path != ROOT
            && !self.sessions.contains_key(token)
            && call.header("authorization") != Some(&basic)
        {
            return answer(401, Value::Null);
        }
        let (parent, action) = path.rsplit_once('/').unwrap();
        let (path, change) = match (call.method.as_str(), action) {
            ("GET", _) => return self.get(call),
            ("DELETE", _) => {
                self.sessions.retain(|_, session| session != path);
                return answer(200, json!({}));
            }
            ("PATCH", _) => (path, call.body.clone()),
            (_, "reset") if call.body["ResetType"] == "ForceOff" => {
                (parent, json!({"PowerState": "Off"}))
            }
            (_, "reset") => (parent, json!({"PowerState": "On"})),
            (_, "insert" | "VirtualMedia.InsertMedia") => (
                parent,
                json!({"Inserted": true, "Image": call.body["Image"], "ConnectedVia": "URI"}),
            ),
            (_, "eject" | "VirtualMedia.EjectMedia") => {
                (parent, json!({"Inserted": false, "Image": null, "ConnectedVia": "NotConnected"}))
            }
            _ => return answer(404, Value::Null),
        };
        merge(&mut self.documents[path.trim_end_matches("/Actions")], &change);
        answer(200, json!({}))
    }

    fn log_in(&mut self, call: &Call) -> Answer {
        if call.body != json!({"UserName": "admin", "Password": PASSWORD}) {
            return answer(401, Value::Null);
        }
        let token = format!("token-{}", self.calls.len());
        let path = format!("{SESSIONS}/{token}");
        self.sessions.insert(token.clone(), path.clone());
        with_header(with_header(answer(201, json!({})), "x-auth-token", &token), "location", &path)
    }

    fn get(&self, call: &Call) -> Answer {
        let mut document = self.documents[&call.path].clone();
        if document.is_null() || document.get("error").is_some() {
            return answer(404, document);
        }
        for list in ["Members", "Drives"]
            .into_iter()
            .filter(|_| self.expands && call.query.contains("$expand"))
        {
            for entry in document.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
            {
                let member = &self.documents
                    [entry["@odata.id"].as_str().unwrap_or_default().trim_end_matches('/')];
                if member.is_object() && member.get("error").is_none() {
                    merge(entry, member);
                }
            }
        }
        answer(200, document)
    }
}

type Rule = Box<dyn FnMut(&Call, &mut State) -> Option<Answer> + Send>;

pub struct Bmc {
    pub endpoint: String,

    state: Arc<Mutex<State>>,
    rules: Arc<Mutex<Vec<Rule>>>,
}

impl Bmc {
    pub async fn start() -> Self {
        Self::serve(small_host()).await
    }

    /// A small host whose service root names this vendor.
    pub async fn made_by(vendor: &str) -> Self {
        let bmc = Self::start().await;
        bmc.edit(ROOT, json!({"Vendor": vendor}));
        bmc
    }

    pub async fn serve(documents: Value) -> Self {
        let state = State { documents, expands: true, sessions: HashMap::new(), calls: Vec::new() };
        let (state, rules) =
            (Arc::new(Mutex::new(state)), Arc::new(Mutex::new(Vec::<Rule>::new())));
        let shared = (state.clone(), rules.clone());
        let handle = async move |method, uri: Uri, headers, body: Bytes| {
            let call = Call {
                method,
                path: uri.path().trim_end_matches('/').to_owned(),
                slash: uri.path().ends_with('/'),
                query: uri.query().unwrap_or_default().to_owned(),
                headers,
                body: serde_json::from_slice(&body).unwrap_or_default(),
                raw: body,
            };
            let mut state = shared.0.lock();
            state.calls.push(call.clone());
            let ruled = shared.1.lock().iter_mut().find_map(|rule| rule(&call, &mut state));
            ruled.unwrap_or_else(|| state.behave(&call))
        };
        let router = axum::Router::new().fallback(handle);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { endpoint, state, rules }
    }

    pub fn system(&self) -> System {
        self.system_with(settings(), Some(SYSTEM))
    }

    pub fn system_with(&self, settings: Settings, path: Option<&str>) -> System {
        system_at(&Connector::new(settings).unwrap(), &self.endpoint, path, PASSWORD, Trust::Verify)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn edit(&self, path: &str, change: Value) {
        merge(&mut self.state().documents[path], &change);
    }

    pub fn document(&self, path: &str) -> Value {
        self.state().documents[path].clone()
    }

    pub fn rule(&self, rule: impl FnMut(&Call, &mut State) -> Option<Answer> + Send + 'static) {
        self.rules.lock().push(Box::new(rule));
    }

    /// A rule for one method and path.
    pub fn on(
        &self,
        method: &'static str,
        path: &'static str,
        mut rule: impl FnMut(&Call, &mut State) -> Option<Answer> + Send + 'static,
    ) {
        self.rule(move |call, state| {
            if call.method == method && call.path == path { rule(call, state) } else { None }
        });
    }

    /// Gives these answers to the next requests with this method and path.
    pub fn script(
        &self,
        method: &'static str,
        path: &'static str,
        answers: impl IntoIterator<Item = Answer>,
    ) {
        let mut answers = Vec::from_iter(answers).into_iter();
        self.on(method, path, move |_, _| answers.next());
    }

    pub fn forget_rules(&self) {
        self.rules.lock().clear();
    }

    pub fn calls(&self, method: &str, path: &str) -> Vec<Call> {
        self.state()
            .calls
            .iter()
            .filter(|call| call.method == method && call.path == path)
            .cloned()
            .collect()
    }

    pub fn bodies(&self, method: &str, path: &str) -> Vec<Value> {
        self.calls(method, path).into_iter().map(|call| call.body).collect()
    }

    pub fn requests(&self) -> usize {
        self.state().calls.len()
    }
}
