//! Keeping each open window and its claims in step, and letting claims in.

use std::collections::{HashMap, HashSet};

use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Key, Proto, Stored};
use uuid::Uuid;

use super::claims::{self, Standing};
use super::fleet::{Fleet, HOME, Unit, UnitId};
use super::{Change, World};
use crate::history;
use crate::record::{ClaimRecord, Sight, WindowRecord, host_key, node_key, time};
use crate::window::turn_of;

/// Leaves room in a Kubernetes name, or a label's value, for the suffix.
const LONGEST_STEM: usize = 54;

/// A window, and what must be written together with it.
struct Draft<'a> {
    stored: Option<&'a Stored<WindowRecord>>,
    window: WindowRecord,
    changes: Vec<Change>,
}

pub struct OpenWindows<'a> {
    world: &'a World,
    drafts: Vec<Draft<'a>>,
    by_unit: HashMap<UnitId, usize>,
    /// The claims that some window speaks for.
    placed: HashSet<&'a Key>,
}

impl<'a> OpenWindows<'a> {
    /// Also marks the units whose slots are held.
    pub fn follow(world: &'a World, fleet: &mut Fleet<'a>) -> Self {
        let mut this =
            Self { world, drafts: Vec::new(), by_unit: HashMap::new(), placed: HashSet::new() };
        for stored in world.windows.iter().filter(|stored| !stored.record.concluded) {
            let mut draft =
                Draft { stored: Some(stored), window: stored.record.clone(), changes: Vec::new() };
            let uid = &draft.window.spec.node_uid;
            let same_node = |unit: &UnitId| {
                uid.is_empty()
                    || fleet.units[*unit].node.is_some_and(|it| it.record.metadata.uid == *uid)
            };
            let unit = fleet.find(&draft.window.target()).filter(same_node);
            draft.window.sight = sight(world, &draft.window, unit.map(|unit| &fleet.units[unit]));
            let host = unit.and_then(|unit| fleet.units[unit].target().host);
            if host
                .is_some_and(|host| draft.window.target().host.is_some_and(|fixed| fixed != host))
            {
                draft
                    .window
                    .inbox
                    .doomed
                    .get_or_insert_with(|| "the node is linked to another host now".into());
            }
            this.follow_claims(&mut draft);
            draft.window.note_pool_groups();

            if draft.window.status.phase() == WindowPhase::Done {
                draft.conclude(world);
            } else if let Some(unit) = unit {
                fleet.units[unit].held |= draft.window.holds_slot();
                this.by_unit.insert(unit, this.drafts.len());
            } else if draft.window.holds_slot() {
                fleet.strays.push(&stored.key.name);
            }
            this.drafts.push(draft);
        }
        this
    }

    fn follow_claims(&mut self, draft: &mut Draft<'a>) {
        let world = self.world;
        let window = &mut draft.window;
        for mut participant in std::mem::take(&mut window.status.participants) {
            let key = participant.metadata.as_ref().map(Key::of);
            let found =
                key.and_then(|key| world.claims.binary_search_by(|claim| claim.key.cmp(&key)).ok());
            // Without its claim, or with one that was filed anew, the participant has been released.
            let claim = found.map(|index| &*world.claims[index]);
            let Some(claim) =
                claim.filter(|claim| claim.record.status.window == window.metadata.name)
            else {
                continue;
            };
            if claim.record.is_final() {
                let owner = &claim.record.spec.owner;
                window
                    .inbox
                    .doomed
                    .get_or_insert_with(|| format!("the claim of {owner} has ended"));
                window.status.participants.push(participant);
                continue;
            }
            self.placed.insert(&claim.key);
            let owner = &claim.record.spec.owner;

            if claims::has_expired(world, &claim.record) {
                draft.changes.extend(claims::expire(claim, window.spec.target.clone(), world.now));
                let may_have_begun =
                    participant.drained && claim.record.spec.timing() != Timing::AfterReboot;
                if may_have_begun || claim.record.has_turn() {
                    window
                        .inbox
                        .doomed
                        .get_or_insert_with(|| format!("{owner} abandoned its work"));
                }
                continue;
            }
            match &claim.record.inbox.told {
                Some(told) if told.report == i32::from(Report::Failed) => {
                    window.inbox.doomed.get_or_insert_with(|| claim.record.failure());
                }
                Some(told) if told.reboots == window.status.reboots => {
                    participant.report = told.report
                }
                _ => {}
            }
            let (mut state, mut message) = turn_of(window, &participant);
            // No flash starts on a host that is fenced. A requester with a node to itself may do the fencing.
            if state == ClaimState::Working
                && window.sight.disrupted
                && !claim.record.has_turn()
                && !claim.record.spec.exclusive
            {
                (state, message) = (ClaimState::Waiting, "a user has taken the host down".into());
            }
            let standing = Standing {
                window: &window.metadata.name,
                reboots: window.status.reboots,
                ..Standing::of(&claim.record, state, &message)
            };
            draft.changes.extend(standing.change(claim, world.now));
            window.status.participants.push(participant);
        }
    }

    pub fn speaks_for(&self, claim: &Key) -> bool {
        self.placed.contains(claim)
    }

    pub fn of(&self, unit: UnitId) -> Option<&WindowRecord> {
        self.by_unit.get(&unit).map(|draft| &self.drafts[*draft].window)
    }

    pub fn open(&mut self, id: UnitId, unit: &Unit<'_>, drain_options: Option<DrainOptions>) {
        let uid =
            Uuid::from_u128(self.world.random.as_u128().wrapping_add(self.drafts.len() as u128))
                .to_string();
        let name = unit
            .node
            .map(|node| &node.key)
            .or(unit.server.map(|host| &host.key))
            .map_or("", |key| &key.name);
        let stem =
            name[..name.floor_char_boundary(LONGEST_STEM)].to_lowercase().replace(['.', '_'], "-");
        let origin = if self.world.mirrored { Origin::Kubernetes } else { Origin::Direct };
        let mut window = WindowRecord {
            metadata: Proto(Metadata {
                namespace: HOME.into(),
                name: format!("{stem}-{}", &uid[uid.len() - 8..]),
                uid,
                origin: origin.into(),
                generation: 1,
                create_time: Some(self.world.now.into()),
                ..Metadata::default()
            }),
            spec: Proto(WindowSpec {
                target: Some(unit.target()),
                node_uid: unit
                    .node
                    .map(|node| node.record.metadata.uid.clone())
                    .unwrap_or_default(),
                drain_options,
                direct_node: unit.is_direct(),
                agent_restarts: unit.server.is_none() && unit.restarter.is_some(),
            }),
            status: Proto(WindowStatus {
                phase: WindowPhase::Approved.into(),
                phase_time: Some(self.world.now.into()),
                checkpoint: 1,
                ..WindowStatus::default()
            }),
            ..WindowRecord::default()
        };
        window.sight = sight(self.world, &window, Some(unit));
        self.by_unit.insert(id, self.drafts.len());
        self.drafts.push(Draft { stored: None, window, changes: Vec::new() });
    }

    /// Puts a claim into the unit's window. `limits` says why there was room.
    pub fn admit(
        &mut self,
        unit: UnitId,
        claim: &Stored<ClaimRecord>,
        ticket: u64,
        limits: Vec<String>,
    ) {
        let Some(Draft { window, changes, .. }) =
            self.by_unit.get(&unit).map(|draft| &mut self.drafts[*draft])
        else {
            return;
        };
        let (now, record) = (self.world.now, &claim.record);
        let Metadata { namespace, name, uid, origin, .. } = record.metadata.0.clone();
        let participant = Participant {
            metadata: Some(Metadata { namespace, name, uid, origin, ..Metadata::default() }),
            spec: Some(record.spec.0.clone()),
            ..Participant::default()
        };
        let (state, message) = turn_of(window, &participant);
        changes.extend(
            Standing {
                window: &window.metadata.name,
                ticket,
                ..Standing::of(record, state, &message)
            }
            .change(claim, now),
        );
        changes.push(Change::Entry(Box::new(Entry {
            owner: record.spec.owner.clone(),
            window: window.metadata.name.clone(),
            actor: record.inbox.approved_by.clone().unwrap_or_default(),
            limits,
            ..history::entry(Action::Granted, window.spec.target.clone(), &record.spec.reason, now)
        })));
        window.status.participants.push(participant);
        window.note_pool_groups();
        window.status.checkpoint += 1;
        (window.last_join, window.join_checkpoint) = (Some(now), window.status.checkpoint);
    }

    /// New windows come first.
    pub fn into_transactions(self) -> Vec<Vec<Change>> {
        let finish = |Draft { stored, window, mut changes }: Draft<'_>| {
            match stored {
                // A mirrored one stays until its mirror is gone, or that would be adopted again.
                Some(stored) if window.concluded && !window.is_mirrored() => {
                    changes.push(Change::RemoveWindow(stored.key.clone(), stored.revision));
                }
                Some(stored) if stored.record == window => {}
                _ => changes
                    .push(Change::Window(stored.map(|stored| stored.revision), window.into())),
            }
            changes
        };
        self.drafts.into_iter().rev().map(finish).filter(|changes| !changes.is_empty()).collect()
    }
}

impl Draft<'_> {
    fn conclude(&mut self, world: &World) {
        let window = &mut self.window;
        let outcome =
            if window.status.failure.is_empty() { "completed" } else { &window.status.failure };
        let entry = history::entry(Action::Closed, window.spec.target.clone(), outcome, world.now);
        let opened = time(window.metadata.create_time).filter(|_| window.status.failure.is_empty());
        self.changes.push(Change::Entry(Box::new(Entry {
            window: window.metadata.name.clone(),
            duration: opened.and_then(|it| world.now.duration_since(it).ok()?.try_into().ok()),
            reboots: window.status.reboots,
            ..entry
        })));
        window.concluded = true;
    }
}

fn sight(world: &World, window: &WindowRecord, unit: Option<&Unit<'_>>) -> Sight {
    let cluster = window.target().node.map(|node| node_key(&node).namespace);
    let known = world.synced
        && cluster.is_none_or(|cluster| world.clusters.get(&cluster).is_none_or(Result::is_ok));
    let Some(unit) = unit else {
        // Inventory tells of its hosts in its own time, so a missing one proves nothing.
        return Sight { gone: known && window.target().node.is_some(), ..Sight::default() };
    };
    let node = unit.node.map(|node| &node.record.spec);
    let host = window.target().host.map(|host| host_key(&host));
    let server =
        host.and_then(|host| world.servers.binary_search_by(|server| server.key.cmp(&host)).ok());
    let server = server.map(|index| &world.servers[index].record.spec);
    Sight {
        gone: false,
        up: known && unit.is_up(),
        // The budget counts it for a while longer, but work need not wait for that.
        disrupted: unit
            .server
            .and_then(|server| server.record.spec.disruption.as_ref())
            .is_some_and(|disruption| disruption.end_time.is_none()),
        cordoned_by_others: node
            .is_some_and(|node| node.unschedulable && node.cordoned_by != window.metadata.uid),
        boot_id: node.map(|node| node.boot_id.clone()).unwrap_or_default(),
        restarted_id: unit.restarter.map(|it| it.spec.restarted_id.clone()),
        reboot_done: server.and_then(|server| server.done.clone()).map(Proto),
        reboot_obstacle: server.map_or_else(
            || "inventory has not told of the host".into(),
            |it| it.reboot_obstacle.clone(),
        ),
    }
}
