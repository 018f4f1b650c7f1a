//! `rackwright delete`.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::builder::BoolishValueParser;
use futures::{StreamExt, stream};
use rackwright_manifests::sriov::{Object, objects};
use rackwright_manifests::{Document, Manifest};
use rackwright_mesh::status;
use rackwright_rules::machine::SHARED_LOGIN;
use rackwright_store::Key;

use super::apply::sriov::network_kind;
use super::apply::{chart, machine};
use super::files::{
    Files, Purpose, key, needs_gateway, warn, warn_from_bmc, warn_needs_builder, warn_not_served,
};
use crate::client::{
    CONCURRENT_CALLS, Connection, Goal, Pursuit, Query, Selection, Server, Targets, is_general,
};
use crate::kinds::{
    DATA_IMAGE, FIRMWARE_COMPONENTS, FIRMWARE_SETTINGS, HARDWARE_DATA, HCI_LOGIN, HOST, Kind,
    LIMIT, NODE, NODE_POLICY, NODE_STATE, OPERATOR_CONFIG, POLICY, POOL, ROLLOUT, SECRET,
    SUBSCRIPTION, UPDATE_POLICY, downcast, secrets_of,
};
use crate::output::{self, Failures};

#[derive(clap::Args)]
pub struct Delete {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    files: Files,

    /// Wait until the objects are gone
    #[arg(long, env = "RACKWRIGHT_WAIT", value_name = "BOOL", default_value_t = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_parser = BoolishValueParser::new())]
    wait: bool,

    /// How long to wait; 0 sets no limit
    #[arg(long, env = "RACKWRIGHT_TIMEOUT", value_name = "DURATION", default_value = "1h")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,

    /// Take an object that does not exist as deleted
    #[arg(long, env = "RACKWRIGHT_IGNORE_NOT_FOUND", value_name = "BOOL", default_value_t = false)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_parser = BoolishValueParser::new())]
    ignore_not_found: bool,

    /// Drop the records at once, and leave the servers and their disks as they are
    #[arg(long, env = "RACKWRIGHT_FORGET", value_parser = BoolishValueParser::new())]
    forget: bool,

    #[command(flatten)]
    connection: Connection,
}

/// Objects of one kind.
type Group = (&'static Kind, Vec<Key>);

impl Delete {
    pub async fn run(self) -> Result<()> {
        let by_name = !self.selection.words.is_empty();
        ensure!(by_name == self.files.filename.is_empty(), "give either -f FILE or KIND NAME...");
        let server = self.connection.open()?;
        let groups = if by_name { vec![self.named(&server).await?] } else { self.in_files()? };

        let mut failures = Failures::default();
        for (kind, mut keys) in groups {
            if kind == &SECRET && !self.forget {
                self.hold_back_needed(&server, &mut keys, &mut failures).await?;
            }
            if !self.delete(&server, kind, keys, &mut failures).await? {
                break;
            }
        }
        failures.into_result()
    }

    async fn named(&self, server: &Server) -> Result<Group> {
        let subject = self.selection.resolve()?.located(server).await?;
        if !subject.keys.is_empty() {
            return Ok((subject.kind, subject.keys));
        }
        ensure!(!subject.query.selector.is_empty(), "give names, or --selector");
        let items = subject.kind.list(server, &subject.query).await?;
        if items.is_empty() {
            output::note(subject.none_found());
        }
        Ok((subject.kind, items.iter().map(|item| item.key()).collect()))
    }

    /// Hosts come before the Secrets that it takes to deprovision them, and before their firmware
    /// kinds, so that none is provisioned without those. Subscriptions need their hosts' BMCs, and
    /// so come before them. Rollouts end first, before anything that they change is taken away.
    fn in_files(&self) -> Result<Vec<Group>> {
        let Selection { namespace, selector, .. } = &self.selection;
        let (mut hosts, mut inventories, mut secrets) = (Vec::new(), Vec::new(), Vec::new());
        let (mut subscriptions, mut data_images) = (Vec::new(), Vec::new());
        let (mut policies, mut limits, mut rollouts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut settings, mut components, mut update_policies) =
            (Vec::new(), Vec::new(), Vec::new());
        let documents = self.files.read(namespace, selector, Purpose::Identify)?;
        for document in &documents {
            match document.manifest {
                Manifest::Sriov(_) | Manifest::Sro(_) => {}
                Manifest::Hci(_) => machine::warn_if_skipped(document),
                Manifest::Secret(_) if machine::kind(document).is_some() => {}
                Manifest::Host(_) => hosts.push(key(document)),
                Manifest::HardwareData(_) => inventories.push(key(document)),
                Manifest::DataImage(_) => data_images.push(key(document)),
                Manifest::EventSubscription(_) => subscriptions.push(key(document)),
                Manifest::PreprovisioningImage(_) => warn_needs_builder(document),
                Manifest::Secret(_) => secrets.push(key(document)),
                Manifest::FirmwareSettings(_) => settings.push(key(document)),
                Manifest::FirmwareComponents(_) => components.push(key(document)),
                Manifest::UpdatePolicy(_) => update_policies.push(key(document)),
                Manifest::FirmwareSchema(_) => warn_from_bmc(document),
                Manifest::MaintenancePolicy(_) => policies.push(key(document)),
                Manifest::Rollout(_) => rollouts.push(key(document)),
                Manifest::MaintenanceLimit(_) => limits.push(key(document)),
                Manifest::MaintenanceRequest(_)
                | Manifest::MaintenanceSelector(_)
                | Manifest::NodeMaintenance(_) => bail!(needs_gateway(document)),
                Manifest::NotHandled => warn_not_served(document),
            }
        }
        let with_their_host: HashSet<&Key> = hosts.iter().collect();
        inventories.retain(|key| !with_their_host.contains(key));
        data_images.retain(|key| !with_their_host.contains(key));
        let mut groups = vec![
            (&ROLLOUT, rollouts),
            (&SUBSCRIPTION, subscriptions),
            (&HOST, hosts),
            (&DATA_IMAGE, data_images),
            (&SECRET, secrets),
            (&HARDWARE_DATA, inventories),
            (&FIRMWARE_SETTINGS, settings),
            (&FIRMWARE_COMPONENTS, components),
            (&UPDATE_POLICY, update_policies),
            (&POLICY, policies),
            (&LIMIT, limits),
        ];
        groups.extend(sriov_groups(&documents));
        // One at a time, since a release would bring back a dependency that went before it.
        let charts = chart::in_order(&documents).into_iter().rev();
        groups.extend(charts.map(|(document, it)| (chart::kind(it), vec![key(document)])));
        for &kind in machine::ORDER.iter().rev() {
            let of_kind = documents.iter().filter(|it| machine::kind(it) == Some(kind));
            groups.push((kind, of_kind.map(key).collect()));
        }
        groups.retain(|(_, keys)| !keys.is_empty());
        ensure!(!groups.is_empty(), "there is nothing to delete");
        Ok(groups)
    }

    /// Without its Secrets, a host that is being deleted could be neither erased nor powered off.
    async fn hold_back_needed(
        &self,
        server: &Server,
        secrets: &mut Vec<Key>,
        failures: &mut Failures,
    ) -> Result<()> {
        let query = Query { name: String::new(), ..Query::covering(secrets) };
        let mut users = HashMap::new();
        for item in HOST.list(server, &query).await? {
            if let Some(host) = downcast(&*item).filter(|_| item.metadata().delete_time.is_some()) {
                users.extend(secrets_of(host).into_iter().map(|secret| (secret, item.key())));
            }
        }
        for secret in secrets.extract_if(.., |secret| users.contains_key(secret)) {
            let (secret, host) = (SECRET.reference(&secret), HOST.reference(&users[&secret]));
            let message = format!("{secret} is kept: {host} needs it until its deletion ends");
            if self.wait {
                failures.push(message);
            } else {
                output::note(format_args!("warning: {message}"));
            }
        }
        Ok(())
    }

    /// False if an object stays, in which case what it depends on must stay too.
    async fn delete(
        &self,
        server: &Server,
        kind: &'static Kind,
        keys: Vec<Key>,
        failures: &mut Failures,
    ) -> Result<bool> {
        let calls = keys.iter().map(|key| kind.verbs.delete(server, key, self.forget));
        let mut replies = stream::iter(calls).buffered(CONCURRENT_CALLS).zip(stream::iter(&keys));
        let (mut going, mut all_accepted) = (Vec::new(), true);
        while let Some((reply, key)) = replies.next().await {
            match reply {
                Ok(Some(gone)) => {
                    output::print(format!("{} {:?} deleted", kind.name, key.name))?;
                    going.extend((self.wait && !gone).then(|| key.clone()));
                }
                Ok(None) if self.ignore_not_found => {}
                Ok(None) => failures.push(kind.not_found(key)),
                Err(failure) if is_general(&failure) => {
                    return Err(server.explain(kind.service, failure));
                }
                Err(refusal) => {
                    all_accepted = false;
                    failures.push(format!(
                        "{}: {}",
                        kind.reference(key),
                        status::describe(&refusal)
                    ));
                }
            }
        }
        if kind == &HCI_LOGIN && !going.is_empty() && may_be_in_use(server, &going).await? {
            output::note("warning: a login stays until no cluster or virtual machine uses it");
            going.clear();
        }
        let timeout = if self.timeout.is_zero() { Duration::MAX } else { self.timeout };
        let targets = Targets::Named(going);
        let pursuit = Pursuit { kind, targets, goal: Goal::Deleted, words: "gone", timeout };
        match pursuit.run(server, |_| Ok(())).await {
            Ok(()) => Ok(all_accepted),
            Err(error) => {
                failures.absorb(error);
                Ok(false)
            }
        }
    }
}

/// Whether anything is left that these logins could serve. A wait for them might then never end.
async fn may_be_in_use(server: &Server, logins: &[Key]) -> Result<bool> {
    let mut query = Query { name: String::new(), ..Query::covering(logins) };
    if logins.iter().any(|login| login.name == SHARED_LOGIN) {
        query.namespace.clear();
    }
    for kind in &machine::ORDER[1..] {
        if !kind.list(server, &query).await?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Policies come before the nodes and the config, without which nothing would undo them.
fn sriov_groups(documents: &[Document]) -> Vec<Group> {
    let nodes = objects(documents).filter(|(_, object)| matches!(object, Object::Node(_)));
    let nodes: HashSet<_> = nodes.map(|(document, _)| &document.object.name).collect();
    let has_config = objects(documents).any(|(_, object)| matches!(object, Object::Config(_)));
    let kinds = [&NODE_POLICY, &NODE_STATE, &NODE, &POOL, &OPERATOR_CONFIG];
    let mut groups = Vec::from(kinds.map(|kind| (kind, Vec::new())));
    for (document, object) in objects(documents) {
        let kind = match object {
            Object::Network(network) => network_kind(network),
            Object::Policy(_) => &NODE_POLICY,
            Object::Pool(_) => &POOL,
            Object::Config(_) => &OPERATOR_CONFIG,
            Object::Node(_) => &NODE,
            Object::NodeState(_) if nodes.contains(&document.object.name) => continue,
            Object::NodeState(_) => &NODE_STATE,
            Object::NicIds(_) if has_config => continue,
            Object::NicIds(_) => {
                warn(document, "skipped, because it goes with its SriovOperatorConfig");
                continue;
            }
        };
        match groups.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, keys)) => keys.push(key(document)),
            None => groups.push((kind, vec![key(document)])),
        }
    }
    groups
}
