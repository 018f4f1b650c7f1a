//! Attribute registries, fetched once for each model and BIOS version, and the schemas made of them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::Unbounded;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rackwright_proto::firmware::v1::{AssignmentSpec, BiosSchema};
use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute, BiosReading, FirmwareReading};
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::names_a_password;
use rackwright_store::{Collection, Edit, Error, Key, Proto, Record, Share, Store, Stored};
use ring::digest::SHA256;
use serde::{Deserialize, Serialize};
use tonic::Status;

use crate::State;
use crate::digest::digest;
use crate::record::{BIOS, Bios, Description, FirmwareRecord, Values};

const SWEEP_EVERY: Duration = Duration::from_mins(10);

pub type Attributes = BTreeMap<String, BiosAttribute>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SchemaRecord {
    pub metadata: Proto<Metadata>,
    pub schema: Proto<BiosSchema>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct RegistryRecord {
    attributes: BTreeMap<String, Proto<BiosAttribute>>,
}

impl Record for SchemaRecord {
    const KIND: &'static str = "BIOS schema";
}

impl Record for RegistryRecord {
    const KIND: &'static str = "BIOS registry";
}

rackwright_store::resources!(SchemaRecord);

pub struct Schemas {
    pub records: Collection<SchemaRecord>,
    registries: Collection<RegistryRecord>,
    /// Lets one host fetch a registry while the others of its model wait.
    fetching: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl Schemas {
    pub async fn open(store: &Store) -> Result<Self, Error> {
        let (records, registries) = (store.collection().await?, store.collection().await?);
        Ok(Self { records, registries, fetching: Mutex::default() })
    }

    /// Finds the schema of a BIOS, and leaves its passwords behind.
    pub async fn describe(
        &self,
        host: &FirmwareRecord,
        reading: &FirmwareReading,
        bios: &BiosReading,
        fetch: impl Future<Output = Result<Attributes, Status>>,
    ) -> Result<Bios, Status> {
        let version = reading.components.iter().find(|it| it.component == BIOS);
        let version = version.map_or("", |it| &it.version);
        let registry = digest([&reading.vendor, &reading.model, version, &bios.registry_id]);
        let names = digest(bios.values.keys().map(String::as_str));
        let namespace = &host.metadata.namespace;
        let known = host.bios().map(|bios| &bios.description).filter(|known| {
            (&known.registry, &known.names) == (&registry, &names)
                && self.records.get(&Key::new(namespace, &known.schema)).is_some()
        });
        let description = match known {
            Some(known) => known.clone(),
            None => {
                let attributes = self.attributes(&registry, bios, fetch).await?;
                let schema = schema_name(&attributes);
                let (passwords, attributes): (Attributes, Attributes) =
                    attributes.into_iter().partition(|(name, attribute)| {
                        names_a_password(name) || attribute.r#type() == AttributeType::Password
                    });
                let (vendor, model) = (reading.vendor.clone(), reading.model.clone());
                let content = BiosSchema { metadata: None, vendor, model, attributes };
                self.publish(Key::new(namespace, &schema), content).await?;
                Description { schema, registry, names, passwords: passwords.into_keys().collect() }
            }
        };
        let shown = bios.values.iter().filter(|(name, _)| !description.passwords.contains(name));
        Ok(Bios { values: Values::pack(shown), description })
    }

    /// What the registry says of each setting that this BIOS has.
    async fn attributes(
        &self,
        registry: &str,
        bios: &BiosReading,
        fetch: impl Future<Output = Result<Attributes, Status>>,
    ) -> Result<Attributes, Status> {
        let (key, turn) = (Key::new("", registry), self.turn_at(registry));
        let _turn = turn.lock().await;
        let mut stored = self.registries.get(&key);
        if stored.is_none() {
            let attributes: BTreeMap<_, _> =
                fetch.await?.into_iter().map(|(name, it)| (name, Proto(it))).collect();
            // One BMC that has lost its registry does not speak for its whole model.
            if !attributes.is_empty() {
                let record = RegistryRecord { attributes };
                let put = |_: Option<&_>| Ok::<_, Error>(Edit::Put(record.clone()));
                stored = self.registries.update(&key, put).await?;
            }
        }
        let attribute = |name| Some(stored.as_ref()?.record.attributes.get(name)?.0.clone());
        Ok(bios.values.keys().map(|it| (it.clone(), attribute(it).unwrap_or_default())).collect())
    }

    fn turn_at(&self, registry: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut fetching = self.fetching.lock();
        fetching.retain(|_, turn| turn.strong_count() > 0);
        let turn = fetching.get(registry).and_then(Weak::upgrade).unwrap_or_default();
        fetching.insert(registry.into(), Arc::downgrade(&turn));
        turn
    }

    async fn publish(&self, key: Key, schema: BiosSchema) -> Result<(), Error> {
        let metadata = Proto(Metadata {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            uid: uuid::Uuid::new_v4().to_string(),
            generation: 1,
            create_time: Some(SystemTime::now().into()),
            ..Metadata::default()
        });
        let record = SchemaRecord { metadata, schema: Proto(schema) };
        let decide = |current: Option<&_>| {
            Ok(if current.is_some() { Edit::Keep } else { Edit::Put(record.clone()) })
        };
        self.records.update(&key, decide).await.map(drop)
    }
}

/// One BIOS version of one model.
#[derive(PartialEq, Eq, Hash)]
pub struct Edition {
    vendor: String,
    model: String,
    version: String,
}

impl Edition {
    /// The one that an assignment brings, if it has settings to be checked against it.
    pub fn assigned(host: &FirmwareRecord, spec: &AssignmentSpec) -> Option<Self> {
        let update = spec.updates.iter().find(|it| it.component == BIOS && !host.runs(it))?;
        let server = host.server.as_ref().filter(|_| !spec.settings.is_empty())?;
        let (vendor, model) = (server.vendor.clone(), server.model.clone());
        Some(Self { vendor, model, version: update.version.clone() })
    }
}

/// The schema of a host that runs `edition` already. Some BMCs show a version that has yet to run.
pub fn of(state: &State, edition: &Edition) -> Option<Arc<Stored<SchemaRecord>>> {
    let runs_it = |host: &FirmwareRecord| {
        host.server.as_ref().is_some_and(|it| {
            it.model == edition.model && it.vendor == edition.vendor && it.bios.is_some()
        }) && host.version_of(BIOS) == Some(&edition.version)
            && !host.flashes.iter().any(|it| it.update.component == BIOS && it.is_in_flight())
    };
    let host = state.firmware.scan(Unbounded, 1, |it| runs_it(&it.record)).pop()?;
    let name = &host.record.bios()?.description.schema;
    state.schemas.records.get(&Key::new(&host.key.namespace, name))
}

/// Metal3's name for a schema, so that its FirmwareSchemas stay in use after a migration.
fn schema_name(attributes: &Attributes) -> String {
    let mut words = Vec::new();
    for (name, attribute) in attributes {
        let kind = match attribute.r#type() {
            AttributeType::Unspecified => "",
            AttributeType::Enumeration => "Enumeration",
            AttributeType::String => "String",
            AttributeType::Integer => "Integer",
            AttributeType::Boolean => "Boolean",
            AttributeType::Password => "Password",
        };
        let BiosAttribute { lower_bound, upper_bound, min_length, max_length, .. } = *attribute;
        let bounds = [lower_bound, upper_bound, min_length, max_length].into_iter().flatten();
        words.extend([name.clone(), kind.into()]);
        words.extend(attribute.allowable_values.iter().cloned());
        words.extend(bounds.map(|bound| bound.to_string()));
        words.extend(attribute.read_only.map(|flag| flag.to_string()));
    }
    words.sort();
    let hash = ring::digest::digest(&SHA256, format!("[{}]", words.join(" ")).as_bytes());
    format!("schema-{}", hex::encode(&hash.as_ref()[..4]))
}

/// Removes the schemas and registries that no host uses. One that goes just as a host takes it up
/// is made again by that host's next reading.
pub async fn sweep(state: Arc<State>) {
    async fn remove_unused<T: Record>(records: &Collection<T>, state: &State) -> Result<(), Error> {
        let unused = records
            .scan(Unbounded, usize::MAX, |it| state.firmware.find(&it.key.to_string()).is_empty());
        for stored in unused {
            records.update(&stored.key, |_| Ok::<_, Error>(Edit::Remove)).await?;
        }
        Ok(())
    }
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        if !state.store().holds(&Share::lead()) {
            continue;
        }
        let Schemas { records, registries, .. } = &state.schemas;
        if let Err(error) =
            tokio::try_join!(remove_unused(records, &state), remove_unused(registries, &state))
        {
            tracing::warn!(%error, "cannot remove unused schemas");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schemas_have_the_names_that_metal3_gives_them() {
        assert_eq!(schema_name(&Attributes::new()), "schema-4f53cda1");

        let of = |kind: AttributeType, read_only| BiosAttribute {
            r#type: kind.into(),
            read_only,
            ..BiosAttribute::default()
        };
        let text = |read_only| BiosAttribute {
            min_length: Some(0),
            max_length: Some(20),
            unique: Some(true),
            ..of(AttributeType::String, read_only)
        };
        let switch = |read_only| BiosAttribute {
            allowable_values: vec!["Enabled".into(), "Disabled".into()],
            ..of(AttributeType::Enumeration, Some(read_only))
        };
        let count = BiosAttribute {
            lower_bound: Some(0),
            upper_bound: Some(20),
            ..of(AttributeType::Integer, Some(false))
        };
        let attributes = [
            ("AssetTag", text(None)),
            ("CustomPostMessage", text(Some(false))),
            ("L2Cache", text(Some(true))),
            ("NetworkBootRetryCount", count),
            ("ProcVirtualization", switch(false)),
            ("SecureBoot", switch(true)),
        ];
        let attributes = attributes.map(|(name, attribute)| (name.to_owned(), attribute));
        assert_eq!(schema_name(&attributes.into()), "schema-4bcc035f");
    }
}
