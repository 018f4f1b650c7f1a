//! A firmware update, from its acceptance to the end of its task.

use hyper::StatusCode;

use super::{Component, Image};
use crate::hold::Discarded;
use crate::redfish::{Progress, Purpose, Refusal};
use crate::server::State;
use crate::{Fault, HoldPoint, Server, Vendor};

pub(crate) struct Update {
    pub source: Source,
    /// The part that the request's `Targets` name.
    pub target: Option<Component>,
}

pub(crate) enum Source {
    Pull(String),
    Push(Image),
}

impl Server {
    /// Returns the task that carries it out.
    pub(crate) fn accept_update(&self, update: Update) -> Result<u64, Refusal> {
        let vendor = self.vendor();
        let id = self.update(|state| {
            state.check_not_in_post(vendor)?;
            if state.tasks.is_updating() {
                let text = "Another update is under way.";
                return Err(Refusal::base(StatusCode::CONFLICT, "ResourceInUse", text));
            }
            state.counts.update_requests += 1;
            Ok(state.tasks.start(vendor, Purpose::Update, Progress::Running).id)
        })?;
        let server = self.clone();
        self.spawn_on_bmc(async move {
            match server.flash(update).await {
                Ok(component) => server.conclude(id, component).await,
                Err(refusal) => server.state().tasks.finish(id, Err(refusal)),
            }
        });
        Ok(id)
    }

    async fn flash(&self, Update { source, target }: Update) -> Result<Component, Refusal> {
        let lost = |Discarded| Refusal::lost();
        self.pass(HoldPoint::Download).await.map_err(lost)?;
        let image = match source {
            Source::Push(image) => image,
            Source::Pull(url) => {
                self.site().media_client.download(&url).await.map_err(Refusal::unfetchable)?
            }
        };
        tokio::time::sleep(self.site().options.flash_time).await;
        let component = image.verify(target)?;
        self.pass(HoldPoint::Flash).await.map_err(lost)?;
        self.update(|State { counts, versions, .. }| {
            counts.flashes += 1;
            *match component {
                Component::Bios => &mut counts.bios_flashes,
                Component::Bmc => &mut counts.bmc_flashes,
                Component::Nic => &mut counts.nic_flashes,
            } += 1;
            if !self.has(Fault::LiesAboutFirmware) {
                versions.stage(component, image.version);
            }
        });
        Ok(component)
    }

    async fn conclude(&self, task: u64, component: Component) {
        let vendor = self.vendor();
        // A written image has its job from then on, whatever becomes of the BMC.
        if vendor.is_dell() && component != Component::Bmc {
            self.state().tasks.mark_written(task);
        }
        self.pause_at(HoldPoint::Flashed).await;
        match (component, vendor) {
            (Component::Bmc, Vendor::Hpe) => self.restart_bmc(),
            (Component::Bmc, Vendor::Lenovo) => self.state().tasks.finish(task, Ok(())),
            (Component::Bmc, _) => {
                self.state().tasks.finish(task, Ok(()));
                self.restart_bmc_soon();
            }
            _ if vendor.is_dell() => self.state().tasks.schedule(task),
            _ => self.state().tasks.finish(task, Ok(())),
        }
    }
}
