//! From an applied host to its record, and back.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::inventory::v1::{Activity, Host, HostState, HostStatus, Step};
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::{Rule, Violation, without_credentials};
use rackwright_store::api::{Kind, Reader, View};
use rackwright_store::reconcile::Waker;
use rackwright_store::{Key, Proto};
use tonic::Status;

use crate::heard::Heard;
use crate::record::{Checkpoint, HostRecord, Work};

#[derive(Default)]
pub struct Hosts {
    pub heard: Arc<Heard>,
    pub waker: Waker,
}

impl View for Hosts {
    type Record = HostRecord;
    type Message = Host;

    fn view(&self, host: &HostRecord, _: Reader) -> Host {
        let mut status = host.status.0.clone();
        if let Some(message) = host.lack_of_replica() {
            status.warnings.push(message.clone());
            status.activity =
                Some(Activity { step: Step::Waiting.into(), message, ..Activity::default() });
        }
        Host { metadata: None, spec: Some(host.spec.0.clone()), status: Some(status) }
    }

    fn conceal(Host { metadata, spec, status }: &mut Host) {
        let (Some(metadata), Some(spec), Some(status)) = (metadata, spec, status) else { return };
        // Metal3's status annotation has the image's URL, for one.
        metadata
            .annotations
            .retain(|_, value| !value.contains("://") || without_credentials(value) == *value);
        let images = [&mut spec.image, &mut status.image].into_iter().flatten();
        let urls = (images.flat_map(|image| [&mut image.url, &mut image.checksum]))
            .chain([&mut spec.data_image_url])
            .chain(status.data_image.as_mut().map(|it| &mut it.attached_url))
            .chain(spec.bmc.as_mut().map(|it| &mut it.address).filter(|it| it.contains('@')));
        urls.for_each(|url| *url = without_credentials(url));
    }
}

impl Kind for Hosts {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &Host,
        current: Option<&HostRecord>,
        _: SystemTime,
    ) -> Result<HostRecord, Status> {
        let sent = Host { metadata: Some(metadata.clone()), ..sent.clone() };
        let mut violations = rackwright_rules::check_host(&sent);
        let mut host =
            HostRecord { metadata: Proto(metadata), ..current.cloned().unwrap_or_default() };

        if let Some(era) = self.heard.era() {
            host.inbox.heard_in = host.is_from_kubernetes().then_some(era);
            current.iter().for_each(|current| host.stay_with(current));
        }
        if host.is_from_kubernetes() {
            // Refusing would not undo the object. The plan reports it, and guards its own invariants.
            host.inbox.violations = violations.iter().map(ToString::to_string).collect();
            host.inbox.recorded = sent.status.as_ref().and_then(Checkpoint::of);
        } else {
            if let Some(current) = current {
                let old = Host {
                    metadata: Some(current.metadata.0.clone()),
                    ..self.view(current, Reader::Author)
                };
                // A mistake that a host is failing on must be correctable while it holds nothing.
                let correctable = current.holds_nothing() && current.status.error_count > 0;
                let stands = |each: &Violation| match each.rule {
                    Rule::BmcAddressImmutable | Rule::MacImmutable => !correctable,
                    // The state is the backup's, and this is the way to keep the server as it is.
                    Rule::ExternalNeedsAvailable => !current.inbox.restored,
                    _ => true,
                };
                violations.extend(
                    rackwright_rules::check_host_update(&old, &sent).into_iter().filter(stands),
                );
            }
            if !violations.is_empty() {
                return Err(status::invalid_fields(
                    violations.into_iter().map(|each| (each.field, each.message)),
                ));
            }
        }

        host.spec = Proto(sent.spec.unwrap_or_default());
        if let Some(mac) = rackwright_rules::normal_mac(&host.spec.boot_mac_address) {
            host.spec.boot_mac_address = mac;
        }
        if current.is_none_or(|current| {
            current.spec != host.spec || current.metadata.annotations != host.metadata.annotations
        }) {
            host.inbox.edition += 1;
        }
        if let Some(status) = sent.status.filter(|status| knows_better(status, current)) {
            adopt(&mut host, status)?;
        }
        Ok(host)
    }

    fn applied(&self, host: &Key) {
        if self.heard.note(host) {
            self.waker.wake(host);
        }
    }

    fn same_spec(a: &HostRecord, b: &HostRecord) -> bool {
        a.spec == b.spec
    }
}

/// Kubernetes only has what it was given, so a later status there means that the store is a stale copy.
fn knows_better(sent: &HostStatus, current: Option<&HostRecord>) -> bool {
    let updated = |status: &HostStatus| status.update_time.map(|time| time.seconds);
    match current {
        _ if sent.state == i32::from(HostState::Unspecified) => false,
        Some(current) if current.status.state() != HostState::Unspecified => {
            // A restore writes the status a moment after the object, with its old time.
            let installed =
                matches!(sent.state(), HostState::Provisioned | HostState::ExternallyProvisioned);
            let never_installed = current.holds_nothing()
                && !current.is_deleted()
                && current.status.history.is_none_or(|it| it.deprovision.is_none());
            current.is_from_kubernetes()
                && (updated(sent) > updated(&current.status) || installed && never_installed)
        }
        _ => true,
    }
}

fn adopt(host: &mut HostRecord, status: HostStatus) -> Result<(), Status> {
    use HostState::{Deprovisioning, Provisioned, Provisioning};
    let state = HostState::try_from(status.state)
        .map_err(|_| status::invalid("status.state", "is not a known state"))?;
    host.inbox.awaits_retry = matches!(state, Provisioning | Deprovisioning);
    let dirty = matches!(state, Provisioning | Provisioned | Deprovisioning);
    host.work = Work { dirty, taken_over: dirty, ..host.work.afresh() };
    // Whether an earlier order was carried out is unknown now, and once too few is the safer side.
    host.inbox.reboots.clear();
    let completed_reboots =
        host.spec.reboots.iter().filter(|it| !it.hold).map(|it| it.id.clone()).collect();
    host.status = Proto(HostStatus {
        activity: None,
        gates: Vec::new(),
        warnings: Vec::new(),
        released: false,
        completed_reboots,
        ..status
    });
    Ok(())
}
