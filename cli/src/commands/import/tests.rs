use clap::Parser;
use serde_json::{Value, json};

use super::Import;

const CLEAN: &str = "\
Hostname,Rack,U,BMC IP,BMC User,BMC Password,Boot MAC
node-1,A1,10,192.0.2.1,root,\"p,w;\"\"1\",02:00:00:00:00:01
node-2,A1,11,192.0.2.2,root,007,02:00:00:00:00:02
";

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    import: Import,
}

fn import(sheet: impl AsRef<[u8]>, options: &[&str]) -> Result<Vec<Value>, String> {
    let Line { import } = Line::parse_from([&["import", "rack.csv"], options].concat());
    let (servers, _) = import.servers(sheet.as_ref()).map_err(|error| format!("{error:#}"))?;
    Ok(servers.iter().flat_map(|it| [it.host(&import), it.secret(&import)]).collect())
}

#[test]
fn a_row_becomes_a_host_and_a_secret() {
    let objects = import(CLEAN, &["-n", "metal"]).unwrap();
    let labels = json!({"rack": "A1", "rack-unit": "10"});
    assert_eq!(
        objects[0]["metadata"],
        json!({"name": "node-1", "namespace": "metal", "labels": labels})
    );
    let bmc =
        json!({"address": "redfish-virtualmedia://192.0.2.1", "credentialsName": "node-1-bmc"});
    let spec = json!({"online": true, "bmc": bmc, "bootMACAddress": "02:00:00:00:00:01"});
    assert_eq!(objects[0]["spec"], spec);
    assert_eq!(objects[1]["metadata"]["name"], "node-1-bmc");
    assert_eq!(objects[1]["stringData"], json!({"username": "root", "password": "p,w;\"1"}));
    assert_eq!(objects[3]["stringData"]["password"], "007");
}

#[test]
fn sheets_as_people_save_them_mean_the_same() {
    let vendors = b"sep=;\r\nDelivery 17;;\r\n;;;iDRAC;;\r\n\r\n\
        Notes;Host Name;Rack #;Rack Unit;iDRAC MAC Address;iDRAC9 IP Address;IP;User (iDRAC);\
        iDRAC Password;NIC1 MAC Address;\r\n\
        \"caf\xe9\r\nwing\";NODE_1 ;A1;10,0;02:00:00:00:01:01;192.000.002.001/24;x;root;\
        \"p,w;\"\"1\";02-00-00-00-00-01;\r\n\
        ;;;;;;;;;;\r\nswitch;tor-1;;12;;n/a;;;;;\r\n\
        ;Node 2;;11;;https://192.000.002.002/login.html;x;root;=\"007\";0200.0000.0002\r\nTotal: 2\r\n";
    let tabs = "Hostname\tRack\tU\tBMC IP\tBMC User\tBMC Password\tBoot MAC\r\
        node-1\tA1\t10\t192.0.2.1\troot\tp,w;\"1\t020000000001\r\
        node-2\tA1\t11\t192.0.2.2\u{a0}\troot\t007\t020000000002";
    let wide = format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let headings = CLEAN.lines().next().unwrap();
    let repeated = CLEAN.replace("node-2", &format!("{headings}\nnode-2"));
    for sheet in [vendors.to_vec(), tabs.into(), wide, repeated.into()] {
        assert_eq!(import(&sheet, &[]), import(CLEAN, &[]), "{}", String::from_utf8_lossy(&sheet));
    }
}

#[test]
fn options_fill_in_what_the_sheet_lacks() {
    let sheet = b"Service Tag,Mgmt IP,Password\n7XK2Q,2001:db8::7,\xa35\n";
    let options = "--column=address=mgmt-ip --username=root --rack=b2 --scheme=redfish \
                   --encoding=windows-1252 --externally-provisioned";
    let objects = import(sheet, &options.split(' ').collect::<Vec<_>>()).unwrap();
    let metadata = json!({
        "name": "7xk2q", "namespace": "default",
        "labels": {"rack": "b2", "serial": "7XK2Q"},
        "annotations": {"rackwright.io/discover-boot-mac": "true"},
    });
    assert_eq!(objects[0]["metadata"], metadata);
    assert_eq!(objects[0]["spec"]["bmc"]["address"], "redfish://[2001:db8::7]");
    assert_eq!(objects[0]["spec"]["externallyProvisioned"], true);
    assert_eq!(objects[1]["stringData"], json!({"username": "root", "password": "£5"}));
}

#[test]
fn what_is_wrong_is_named_by_line_and_never_shows_a_password() {
    for (from, to, words) in [
        ("BMC IP", "IP", "--column address=HEADING"),
        ("Rack,", "iLO IP,", "line 1: both \"iLO IP\" and \"BMC IP\""),
        ("node-2", "\n\nNode 1", "rack.csv:5: the name node-1 is also in line 2"),
        ("192.0.2.2", "192.0.2.001", "rack.csv:3: the BMC https://192.0.2.1 is also in line 2"),
        ("192.0.2.2", "", "rack.csv:3: there is no BMC address"),
        ("192.0.2.2", "bmc_2", "rack.csv:3: the BMC address has the host"),
        ("02:00:00:00:00:02", "20000000002", "no MAC of 12 hex digits"),
        ("02:00:00:00:00:02", "2E+10", "rounded the mac"),
        ("192.0.2.2", "192.0.2.300", "rack.csv:3: the BMC address has the host"),
        ("192.0.2.2", "redfish://192.0.2.001", "is also in line 2"),
        ("007", "TBD", "rack.csv:3: there is no password"),
        ("007", "", "rack.csv:3: there is no password"),
        ("007", "007,8", "more cells than there are headings"),
        ("007", "\"007\n", "never closed"),
        ("007", "007\u{fffd}", "--encoding"),
        ("node-2", "nöde", "metadata.name"),
    ] {
        let error = import(CLEAN.replace(from, to), &[]).unwrap_err();
        assert!(error.contains(words) && !error.contains("007"), "{error}");
    }
    let headings = CLEAN.lines().next().unwrap();
    assert!(import(headings, &[]).unwrap_err().contains("no server"));
}
