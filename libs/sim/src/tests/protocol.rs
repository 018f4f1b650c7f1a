use std::collections::HashSet;

use super::*;
use crate::{Drive, Error, HoldPoint, Power, RedfishWrite, Shape, Vendor};

#[tokio::test]
async fn an_account_sees_only_its_own_server() {
    let (rack, bmc) = plain_rack().await;
    let other = rack.host(1);
    assert_eq!(Answer::of(bmc.anonymous(Method::GET, "/redfish/v1/")).await.status, 200);
    let anonymous = Answer::of(bmc.anonymous(Method::GET, "/redfish/v1/Systems")).await;
    assert_eq!(anonymous.refusal(), (401, "NoValidSession"));

    let systems = bmc.get("/redfish/v1/Systems").await;
    assert_eq!(systems.body["Members"], json!([{"@odata.id": bmc.server.system_path()}]));
    assert_eq!(bmc.get(&other.system_path()).await.status, 404);
    let reset = format!("{}/Actions/ComputerSystem.Reset", other.system_path());
    assert_eq!(bmc.post(&reset, json!({"ResetType": "On"})).await.status, 404);
    let borrowed = bmc.anonymous(Method::GET, &other.system_path());
    let borrowed = borrowed.basic_auth(other.username(), Some(bmc.server.password()));
    assert_eq!(Answer::of(borrowed).await.status, 401);
    assert_eq!((other.status().power, other.counts().failed_logins), (Power::Off, 1));
}

#[tokio::test]
async fn every_link_of_every_vendor_leads_somewhere() {
    fn collect(value: &Value, links: &mut Vec<String>) {
        let named = ["@odata.id", "@Redfish.ActionInfo"].map(|name| value[name].as_str());
        links.extend(named.into_iter().flatten().map(String::from));
        value.as_array().into_iter().flatten().for_each(|item| collect(item, links));
        value.as_object().into_iter().flatten().for_each(|(_, item)| collect(item, links));
    }
    for &vendor in Vendor::ALL {
        let (_rack, bmc) = rack(RackOptions { vendor, ..RackOptions::default() }).await;
        bmc.boot("On").await;
        let (mut pending, mut seen) = (vec!["/redfish/v1".to_owned()], HashSet::new());
        while let Some(path) = pending.pop() {
            if seen.insert(path.clone()) {
                let answer = bmc.get(&path).await;
                assert_eq!(answer.status, 200, "{vendor}: {path}");
                collect(&answer.body, &mut pending);
            }
        }
        for part in ["/Drives/Disk.1", "/VirtualMedia/", "/NIC.1", "/CPU.2"] {
            assert!(seen.iter().any(|path| path.contains(part)), "{vendor}: {part}");
        }
    }
}

#[tokio::test]
async fn session_slots_fill_up_and_logout_frees_one() {
    let (_rack, bmc) = rack(RackOptions { session_slots: 2, ..RackOptions::default() }).await;
    let (first, second) = (bmc.log_in().await, bmc.log_in().await);
    assert_eq!((first.status, second.status), (201, 201));
    assert_eq!(bmc.log_in().await.refusal(), (503, "SessionLimitExceeded"));

    let logout = bmc.in_session(&first, Method::DELETE, first.header("location")).await;
    assert_eq!(logout.status, 204);
    assert_eq!(bmc.in_session(&first, Method::GET, SESSIONS).await.status, 401);
    assert_eq!(bmc.in_session(&second, Method::GET, SESSIONS).await.body["Members@odata.count"], 1);
    assert_eq!(bmc.log_in().await.status, 201);
    let status = bmc.server.status();
    assert_eq!((status.open_sessions, status.counts.logins, status.counts.requests), (2, 3, 7));
}

#[tokio::test]
async fn an_idle_session_expires() {
    let session_timeout = Duration::from_millis(50);
    let (_rack, bmc) = rack(RackOptions { session_timeout, ..RackOptions::default() }).await;
    let login = bmc.log_in().await;
    bmc.until(|status| status.open_sessions == 0).await;
    assert_eq!(bmc.in_session(&login, Method::GET, SESSIONS).await.status, 401);
}

#[tokio::test]
async fn a_patch_needs_the_current_etag() {
    let (_rack, bmc) = rack(RackOptions { require_if_match: true, ..RackOptions::default() }).await;
    let patch = async |etag: &str| {
        let request = bmc.request(Method::PATCH, "").header("if-match", etag);
        Answer::of(request.json(&boot("Cd", "Once"))).await.status
    };
    let before = bmc.get("").await;
    assert_eq!(before.body["@odata.etag"], before.header("etag"));
    assert_eq!(bmc.set_boot("Cd", "Once").await.refusal(), (428, "PreconditionRequired"));
    assert_eq!(patch(before.header("etag")).await, 204);
    assert_eq!(patch(before.header("etag")).await, 412);
    assert_eq!(patch("*").await, 204);
}

#[tokio::test]
async fn collections_are_paged_and_expanded() {
    let drives = vec![Drive::ssd(1 << 30), Drive::hdd(4 << 40)];
    let shape = Shape { nics: 5, drives, cpus: 1, ..Shape::default() };
    let (_rack, bmc) = rack(RackOptions { shape, page_size: 2, ..RackOptions::default() }).await;
    let mut pages = Vec::new();
    let mut next = Some("/EthernetInterfaces?$expand=.($levels=1)".to_owned());
    while let Some(path) = next {
        let page = bmc.get(&path).await.body;
        let members = page["Members"].as_array().unwrap().iter();
        pages.push(members.map(|nic| nic["MACAddress"].to_string()[16..18].to_owned()).collect());
        next = page["Members@odata.nextLink"].as_str().map(String::from);
    }
    let pages: Vec<Vec<String>> = pages;
    assert_eq!(pages, [&["00", "01"][..], &["02", "03"], &["04"]]);

    let drive = async |query| bmc.get(query).await.body["Members"][0]["Drives"][1].take();
    assert_eq!(drive("/Storage?$expand=.").await["CapacityBytes"], Value::Null);
    assert_eq!(drive("/Storage?$expand=.($levels=2)").await["CapacityBytes"], 4u64 << 40);
    let system = bmc.get("?$expand=~").await.body;
    assert_eq!(system["Links"]["ManagedBy"][0]["ManagerType"], "BMC");
    assert_eq!(system["Storage"]["Members"], Value::Null);
    assert_eq!(bmc.get("?$expand=.($levels=9)").await.status, 400);
}

#[tokio::test]
async fn expand_can_be_withheld() {
    let (_rack, bmc) = rack(RackOptions { expand: false, ..RackOptions::default() }).await;
    assert!(
        bmc.get("/redfish/v1").await.body["ProtocolFeaturesSupported"]["ExpandQuery"].is_null()
    );
    assert_eq!(bmc.get("/Memory?$expand=.").await.refusal(), (501, "QueryNotSupported"));
}

#[tokio::test]
async fn a_task_runs_until_its_write_has_an_outcome() {
    let task_time = Some(Duration::ZERO);
    let (_rack, bmc) = rack(RackOptions { task_time, ..RackOptions::default() }).await;
    let hold = bmc.server.hold(HoldPoint::Before(RedfishWrite::PowerOn));
    let accepted = bmc.reset("On").await;
    hold.reached(LIMIT).await.unwrap();
    assert_eq!(bmc.get(accepted.header("location")).await.status, 202);
    assert_eq!(bmc.server.status().power, Power::Off);
    hold.release();
    assert_eq!(bmc.outcome(&accepted).await.status, 204);
    assert_eq!(bmc.server.status().power, Power::On);

    let files = FileServer::start().await.unwrap();
    let accepted = bmc.insert(&files.url("absent.iso")).await;
    assert_eq!(bmc.outcome(&accepted).await.refusal(), (400, "CouldNotEstablishConnection"));
    let task = bmc.get(accepted.body["@odata.id"].as_str().unwrap()).await;
    assert_eq!(task.body["TaskState"], "Exception");
}

#[tokio::test]
async fn bad_writes_are_refused_by_name_and_change_nothing() {
    let (_rack, bmc) = plain_rack().await;
    let before = bmc.get("").await.body;
    let reset = "/Actions/ComputerSystem.Reset";
    assert_eq!(bmc.reset("Sideways").await.refusal(), (400, "ActionParameterValueNotInList"));
    assert_eq!(bmc.post(reset, json!({})).await.refusal(), (400, "ActionParameterMissing"));
    assert_eq!(bmc.post(reset, json!([1])).await.refusal(), (400, "MalformedJSON"));
    assert_eq!(bmc.set_boot("Cd", "Twice").await.refusal(), (400, "PropertyValueNotInList"));
    assert_eq!(bmc.patch("", json!({"Model": "x"})).await.refusal(), (400, "PropertyNotWritable"));
    assert_eq!(bmc.patch("/Memory", json!({})).await.status, 405);
    assert_eq!(bmc.insert("cd.iso").await.refusal(), (400, "SourceDoesNotSupportProtocol"));
    assert_eq!(bmc.get("").await.body, before);
}

#[tokio::test]
async fn https_uses_the_published_certificate() {
    let (rack, _) = rack(RackOptions { tls: true, ..RackOptions::default() }).await;
    let certificate = reqwest::Certificate::from_pem(rack.certificate_pem().unwrap().as_bytes());
    let client = Client::builder().no_proxy().tls_certs_only(certificate).build().unwrap();
    assert!(rack.host(0).bmc_address().starts_with("redfish-virtualmedia+https://"));
    assert_eq!(Answer::of(client.get(rack.url() + "/redfish/v1")).await.status, 200);
}

#[tokio::test]
async fn thousands_of_servers_are_distinct_and_report_their_counts() {
    let (rack, bmc) = rack(RackOptions { hosts: 5000, ..RackOptions::default() }).await;
    assert_eq!(rack.hosts().iter().map(Server::mac).collect::<HashSet<_>>().len(), 5000);
    bmc.get("/redfish/v1").await;
    Answer::of(bmc.anonymous(Method::GET, "/redfish/v1")).await;
    Bmc::of(&rack, 4999).boot("On").await;

    let hosts = Answer::of(bmc.anonymous(Method::GET, "/sim/hosts")).await.body;
    assert_eq!((&hosts[4999]["boots"], &hosts[4999]["power"]), (&json!(1), &json!("On")));
    assert_eq!(serde_json::from_value::<Status>(hosts[0].clone()).unwrap(), rack.host(0).status());
    let totals = Answer::of(bmc.anonymous(Method::GET, "/sim/rack")).await.body;
    assert_eq!(totals, json!({"hosts": 5000, "requests": 3}));
}

#[tokio::test]
async fn impossible_racks_are_refused() {
    let options = RackOptions { hosts: usize::MAX, ..RackOptions::default() };
    assert!(matches!(Rack::start(options).await, Err(Error::TooMany { option: "hosts", .. })));
    let (rack, _) = plain_rack().await;
    let options = RackOptions { listen: rack.address(), ..RackOptions::default() };
    assert!(matches!(Rack::start(options).await, Err(Error::Listen { .. })));
}
