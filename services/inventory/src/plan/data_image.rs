//! The ISO that an installed host gets as a virtual CD, when it is about to boot.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use rackwright_proto::inventory::v1::{DataImageStatus, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc};
use crate::record::{DataImageWork, HostRecord};
use crate::step::{BmcStep, Fault, FaultKind, Outcome, Step};

/// After this many failures a host boots without the change, and its next boot tries again.
const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_secs(5);

impl HostRecord {
    /// What is or may be attached.
    fn data_image_urls(&self) -> impl Iterator<Item = &String> {
        let attached = self.status.data_image.iter().map(|status| &status.attached_url);
        attached.chain([&self.work.data_image.unconfirmed_url]).filter(|url| !url.is_empty())
    }
}

impl Draft<'_> {
    pub fn take_in_data_image(&mut self) {
        let status = self.host.status.data_image.as_ref();
        let mut attached = status.map(|it| it.attached_url.clone()).unwrap_or_default();
        let work = &mut self.host.work.data_image;
        match self.outcome {
            Some(Outcome::DataImageAttached { url }) => {
                attached.clone_from(url);
                work.unconfirmed_url.clear();
                work.settled = true;
            }
            Some(Outcome::DataImageDetached { url }) => {
                for known in [&mut attached, &mut work.unconfirmed_url] {
                    if known == url {
                        known.clear();
                    }
                }
            }
            _ => {
                // Its failures are of no interest once it is neither wanted nor there.
                if attached.is_empty()
                    && work.unconfirmed_url.is_empty()
                    && self.host.spec.data_image_url.is_empty()
                {
                    self.host.status.data_image.take_if(|status| status.error_count > 0);
                }
                return;
            }
        }
        self.report_data_image(DataImageStatus { attached_url: attached, ..Default::default() });
    }

    /// It is the data image's failure, not the host's.
    pub fn note_data_image_failure(&mut self, fault: &Fault) {
        let Fault { step, kind, message, .. } = fault;
        let work = &mut self.host.work.data_image;
        work.failures += 1;
        work.retry_at = Some(self.facts.now + PAUSE);
        let is_hopeless = matches!(kind, FaultKind::Refused | FaultKind::Unauthorized);
        if is_hopeless && matches!(step, Step::Bmc(BmcStep::AttachDataImage { .. })) {
            work.unconfirmed_url.clear();
        }
        work.settled = is_hopeless || work.failures >= ATTEMPTS || self.host.work.fenced;
        let status = self.host.status.data_image.clone().unwrap_or_default();
        self.event("DataImageError", message);
        self.report_data_image(DataImageStatus {
            error_count: status.error_count.saturating_add(1),
            error_message: message.into(),
            ..status
        });
    }

    fn report_data_image(&mut self, mut status: DataImageStatus) {
        status.update_time = self.host.status.data_image.as_ref().and_then(|it| it.update_time);
        if self.host.status.data_image.as_ref() != Some(&status) {
            status.update_time = Some(self.second());
            self.host.status.data_image = Some(status);
        }
    }

    pub fn has_data_image_work(&self) -> bool {
        self.host.is_installed()
            && !self.host.work.data_image.settled
            && (!self.host.spec.data_image_url.is_empty()
                || self.host.data_image_urls().next().is_some())
    }

    /// To be called before a boot. What is already attached is asked for too: a BMC that was
    /// restarted has lost it.
    pub fn follow_data_image(&mut self) -> Flow {
        if !self.has_data_image_work() {
            return Continue(());
        }
        self.show(Shown::InsertingMedia, "changing the data image");
        if let Some(at) = self.host.work.data_image.retry_at.filter(|at| self.facts.now < *at) {
            return Break(Next::Wait(at));
        }
        let url = self.host.spec.data_image_url.clone();
        self.detach_data_images_but(&url)?;
        self.host.work.data_image.unconfirmed_url.clone_from(&url);
        ask_bmc(BmcStep::AttachDataImage { url })
    }

    /// To be called once that boot has begun or is called off.
    pub fn end_data_image_attempts(&mut self) {
        let unconfirmed_url = std::mem::take(&mut self.host.work.data_image.unconfirmed_url);
        self.host.work.data_image = DataImageWork { unconfirmed_url, ..DataImageWork::default() };
    }

    /// The next user of the host must not find it.
    pub fn remove_data_image(&mut self) -> Flow {
        if !self.host.is_ipmi() && self.host.data_image_urls().next().is_some() {
            self.show(Shown::EjectingMedia, "removing the data image");
            self.detach_data_images_but("")?;
        }
        (self.host.status.data_image, self.host.work.data_image) = Default::default();
        Continue(())
    }

    fn detach_data_images_but(&self, kept: &str) -> Flow {
        match self.host.data_image_urls().find(|url| *url != kept) {
            Some(url) => ask_bmc(BmcStep::DetachDataImage { url: url.clone() }),
            None => Continue(()),
        }
    }
}
