//! The firmware of real machines, from their recordings.

use std::fs;

use rackwright_proto::firmware::v1::GetBiosSchemaRequest;
use rackwright_proto::firmware::v1::bios_schema_service_client::BiosSchemaServiceClient;
use rackwright_proto::hardware::v1::AttributeType;
use rackwright_sim::{BIOS_PASSWORD_HASH, RackOptions, Replay};
use serde_json::Value;

use super::site::{Site, WITHOUT_AGENT};
use crate::support::{corpus, recordings};

fn read(file: &str) -> Value {
    serde_json::from_slice(&fs::read(corpus(&format!("redfish/{file}"))).unwrap()).unwrap()
}

fn is_password(name: &str) -> bool {
    name.to_lowercase().contains("password")
}

/// Checks that a host's schema has substance and no password, and returns it as text.
async fn checked_schema(site: &Site, name: &str) -> String {
    let request = GetBiosSchemaRequest { namespace: String::new(), name: name.into() };
    let reply = BiosSchemaServiceClient::new(site.channel()).get_bios_schema(request).await;
    let schema = reply.unwrap().into_inner().bios_schema.unwrap();
    assert!(schema.attributes.values().any(|it| !it.allowable_values.is_empty()), "{schema:?}");
    for (setting, attribute) in &schema.attributes {
        assert!(
            !is_password(setting) && attribute.r#type() != AttributeType::Password,
            "{setting}"
        );
    }
    format!("{schema:?}")
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn every_recorded_machine_gives_its_settings_schema_and_versions() {
    let (site, mut bmcs) = (Site::start(RackOptions::default()).await, Vec::new());
    for (index, name) in recordings().into_iter().enumerate() {
        let bmc = Replay::start(corpus(&format!("redfish/{name}.json"))).await.unwrap();
        let host = bmc.manifests(&name, Some(&format!("02:00:00:00:00:{index:02x}")));
        site.mesh.apply(&(host + WITHOUT_AGENT)).await;
        bmcs.push((name, bmc));
    }
    for (name, bmc) in &bmcs {
        let (bodies, expected) =
            (read(&format!("{name}.json")), read(&format!("{name}.expected.json")));
        let link = bodies[bmc.system_path()]["Bios"]["@odata.id"].as_str().unwrap();
        let recorded = bodies[link.trim_end_matches('/')]["Attributes"].as_object().unwrap();
        let bios = site.bios(name, |bios| !bios.schema.is_empty()).await;
        for (setting, value) in recorded {
            let text = match value {
                _ if is_password(setting) => None,
                Value::String(text) => Some(text.clone()),
                Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
                _ => continue,
            };
            assert_eq!(bios.settings.get(setting), text.as_ref(), "{setting} of {name}");
        }
        assert!(bios.settings.keys().all(|setting| recorded.contains_key(setting)), "{name}");
        checked_schema(&site, &bios.schema).await;

        let log = site.report(name, |report| report.registered).await.log.unwrap();
        let version = |component| {
            let part = log.components.iter().find(|part| part.component == component);
            part.unwrap_or_else(|| panic!("{name} has no {component}")).current_version.as_str()
        };
        assert_eq!(version("bmc"), expected["bmc_version"], "{name}");
        // One system does not state it, so that it comes from the firmware inventory.
        match expected["bios_version"].as_str() {
            Some(stated) => assert_eq!(version("bios"), stated, "{name}"),
            None => assert_ne!(version("bios"), "", "{name}"),
        }
        let has_nic_version = bodies.as_object().unwrap().values().any(|body| {
            let version = body["Controllers"][0]["FirmwarePackageVersion"].as_str();
            version.is_some_and(|version| version.contains(|c: char| c.is_ascii_digit()))
        });
        let shows_nic = log.components.iter().any(|part| part.component.starts_with("nic:"));
        assert!(shows_nic || !has_nic_version, "{name}: {log:?}");
        assert!(bmc.resets().is_empty(), "{name}");
    }
}

/// The hashes in the recordings are blanked.
#[tokio::test(flavor = "multi_thread")]
async fn a_password_hash_goes_no_further_than_the_bmc_client() {
    let site = Site::start(RackOptions::default()).await;
    site.enrol(site.lab.rack.hosts(), "").await;
    let bios = site.bios("host-0", |bios| !bios.schema.is_empty()).await;
    assert!(!bios.settings.keys().any(|name| is_password(name)), "{bios:?}");
    let mut seen = format!("{bios:?}{}", site.mesh.logs());
    seen += &checked_schema(&site, &bios.schema).await;
    for store in ["firmware", "inventory"] {
        let files = fs::read_dir(site.mesh.data_dir().join(store)).unwrap();
        for file in files.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
            seen += &String::from_utf8_lossy(&fs::read(file).unwrap());
        }
    }
    assert!(!seen.contains(BIOS_PASSWORD_HASH));
}
