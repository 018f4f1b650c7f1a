//! Planning many hosts on copies, once for each set of hosts that are alike.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::change::v1::Forecast;
use rackwright_proto::firmware::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Key, Known, Proto, Stored};
use tonic::{Result, Status};

use crate::assignment::{self, AssignmentRecord};
use crate::intent::{BiosIntentRecord, UpdateIntentRecord};
use crate::peers::HostSight;
use crate::plan::{self, Facts};
use crate::record::{Bios, FirmwareRecord, Flash, Server};
use crate::schema::{self, Edition, SchemaRecord};
use crate::step::Memory;
use crate::{Options, State};

/// A fleet has few kinds of host, and one that has more must not pay for a long search.
const CASES_REMEMBERED: usize = 64;

/// What a request puts in place of one host's stored resources.
#[derive(Default)]
struct StandIns {
    settings: Option<BiosIntentSpec>,
    updates: Option<UpdateIntentSpec>,
    policy: Option<UpdatePolicySpec>,
    group: Option<Arc<Group>>,
}

struct Group {
    assignment: AssignmentRecord,
    violations: Vec<String>,
}

/// All that a forecast is made from, without what only tells equal hosts apart.
#[derive(PartialEq)]
struct Case {
    record: FirmwareRecord,
    host: HostSight,
    settings: BiosIntentRecord,
    updates: UpdateIntentRecord,
    policy: UpdatePolicySpec,
    work_id: Option<String>,
}

struct Preview<'a> {
    state: &'a State,
    options: Options,
    cases: VecDeque<(Case, [Forecast; 2])>,
    schemas: HashMap<Edition, Option<Arc<Stored<SchemaRecord>>>>,
}

/// Ordered by namespace and name. It takes a thread for as long as it runs.
pub fn preview(
    state: &State,
    options: Options,
    request: PreviewFirmwareRequest,
) -> Result<Vec<HostForecast>> {
    let mut preview = Preview { state, options, cases: VecDeque::new(), schemas: HashMap::new() };
    let forecast = |(key, stand_ins)| {
        let [own, assigned] = preview.host(&key, stand_ins)?.map(Some);
        let Key { namespace, name } = key;
        Ok(HostForecast { namespace, name, own, assigned })
    };
    by_host(request)?.into_iter().map(forecast).collect()
}

fn by_host(request: PreviewFirmwareRequest) -> Result<BTreeMap<Key, StandIns>> {
    let key = |field: &str, metadata: Option<Metadata>| {
        let named = metadata.filter(|it| !it.name.is_empty());
        named.map(|it| Key::of(&it)).ok_or_else(|| status::invalid(field, "has one without a name"))
    };
    let mut hosts = BTreeMap::<_, StandIns>::new();
    for BiosIntent { metadata, spec } in request.bios_intents {
        let host = hosts.entry(key("bios_intents", metadata)?).or_default();
        host.settings = Some(spec.unwrap_or_default());
    }
    for UpdateIntent { metadata, spec, .. } in request.update_intents {
        let host = hosts.entry(key("update_intents", metadata)?).or_default();
        host.updates = Some(spec.unwrap_or_default());
    }
    for UpdatePolicy { metadata, spec } in request.update_policies {
        let host = hosts.entry(key("update_policies", metadata)?).or_default();
        host.policy = Some(spec.unwrap_or_default());
    }
    for AssignmentGroup { spec, hosts: members } in request.assignments {
        let group = Group::of(spec.unwrap_or_default());
        for member in members {
            let key = key("assignments", Some(member))?;
            if hosts.entry(key.clone()).or_default().group.replace(group.clone()).is_some() {
                return Err(status::invalid("assignments", format!("names {key} twice")));
            }
        }
    }
    Ok(hosts)
}

impl Group {
    fn of(spec: AssignmentSpec) -> Arc<Self> {
        let violations = assignment::violations(&spec).into_iter();
        let violations = violations.map(|(field, cause)| format!("{field}: {cause}")).collect();
        let spec = AssignmentSpec { host_uid: String::new(), ..spec };
        let assignment = AssignmentRecord::following(None, Metadata::default(), spec);
        Arc::new(Self { assignment, violations })
    }
}

impl Preview<'_> {
    fn host(&mut self, key: &Key, stand_ins: StandIns) -> Result<[Forecast; 2]> {
        let state = self.state;
        let StandIns { settings, updates, policy, group } = stand_ins;
        let group =
            group.or_else(|| Some(Group::of(state.assignments.get(key)?.record.spec.0.clone())));
        let (host, stored) = (state.hosts.get(key), state.firmware.get(key));
        let (host, record) = match (&host, stored.as_ref().map(|it| &it.record)) {
            (Known::Unknown, _) => return Err(Status::unavailable("inventory cannot be asked")),
            (Known::Present(host), Some(record))
                if record.server.is_some() && record.metadata.uid == host.metadata.uid =>
            {
                (host, record)
            }
            _ => {
                let cause = assignment::absence(&host).unwrap_or("its BMC has yet to be read");
                let notes = vec![format!("its firmware cannot be compared: {cause}")];
                let problems = group.iter().map(|_| cause.to_owned()).collect();
                let (own, assigned) = (Forecast::default(), Forecast::default());
                return Ok([Forecast { notes, ..own }, Forecast { problems, ..assigned }]);
            }
        };

        let settings =
            settings.or_else(|| Some(state.bios_intents.get(key)?.record.spec.0.clone()));
        let updates =
            updates.or_else(|| Some(state.update_intents.get(key)?.record.spec.0.clone()));
        let policy = policy.or_else(|| Some(state.policies.get(key)?.record.spec.0));
        let (settings, updates) = (settings.unwrap_or_default(), updates.unwrap_or_default());
        let assignment =
            group.as_ref().filter(|it| it.violations.is_empty()).map(|it| &it.assignment);
        let assigned_names = assignment.iter().flat_map(|it| it.spec.settings.keys());
        let mut names: Vec<_> =
            settings.settings.keys().chain(assigned_names).map(|it| &**it).collect();
        names.sort_unstable();
        let case = Case {
            record: essence(record, &names),
            host: HostSight {
                phase: host.phase,
                paused: host.paused,
                leaving: host.leaving,
                inaccessible: host.inaccessible.clone(),
                ..HostSight::default()
            },
            settings: BiosIntentRecord { spec: Proto(settings), ..Default::default() },
            updates: UpdateIntentRecord { spec: Proto(updates), ..Default::default() },
            policy: policy.unwrap_or_default(),
            work_id: assignment.map(|it| it.work_id.clone()),
        };
        let [own, mut assigned] = match self.cases.iter().find(|(known, _)| *known == case) {
            Some((_, forecasts)) => forecasts.clone(),
            None => self.plan(&key.namespace, case, assignment),
        };
        assigned.problems.extend(group.iter().flat_map(|it| it.violations.clone()));
        Ok([own, assigned])
    }

    fn plan(
        &mut self,
        namespace: &str,
        case: Case,
        assignment: Option<&AssignmentRecord>,
    ) -> [Forecast; 2] {
        let (state, now) = (self.state, SystemTime::now());
        let name = case.record.bios().map(|bios| Key::new(namespace, &bios.description.schema));
        let current = name.and_then(|name| state.schemas.records.get(&name));
        let coming = assignment.and_then(|it| Edition::assigned(&case.record, &it.spec));
        let coming = coming.and_then(|edition| {
            self.schemas.entry(edition).or_insert_with_key(|it| schema::of(state, it)).clone()
        });
        let facts = Facts {
            now,
            started: now,
            random: uuid::Uuid::nil(),
            options: self.options,
            synced: true,
            host: Known::Present(case.host.clone()),
            inventory_store: None,
            claim: Known::Absent,
            settings: Some(&case.settings),
            updates: Some(&case.updates),
            policy: case.policy,
            assignment,
            attributes: current.as_ref().map(|it| &it.record.schema.attributes),
            coming_attributes: coming.as_ref().map(|it| &it.record.schema.attributes),
            memory: &Memory::default(),
        };
        let forecasts = plan::forecast(&case.record, &facts, &case.host);
        self.cases.truncate(CASES_REMEMBERED - 1);
        self.cases.push_front((case, forecasts.clone()));
        forecasts
    }
}

/// A record without its identity, its times, and the settings that are not among the sorted `names`.
fn essence(record: &FirmwareRecord, names: &[&str]) -> FirmwareRecord {
    let server = record.server.as_ref().map(|server| Server {
        vendor: server.vendor.clone(),
        model: server.model.clone(),
        can_update: server.can_update,
        bios: server.bios.as_ref().map(|bios| Bios {
            values: bios.values.only(names),
            description: bios.description.clone(),
        }),
    });
    let components = record.components.iter().map(|it| {
        let (component, current_version) = (it.component.clone(), it.current_version.clone());
        Proto(Component { component, current_version, ..Component::default() })
    });
    let since = SystemTime::UNIX_EPOCH;
    let flashes = record.flashes.iter().map(|it| Flash { since, announced: None, ..it.clone() });
    FirmwareRecord {
        server,
        components: components.collect(),
        flashes: flashes.collect(),
        attempt: record.attempt.clone(),
        halt: record.halt.clone(),
        assigned: record.assigned.clone(),
        ..FirmwareRecord::default()
    }
}
