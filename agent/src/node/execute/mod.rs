//! Carries tasks out. It decides nothing about when.

mod driver;
mod guids;
mod pf;
mod udev;
mod vf;

use std::thread;

use anyhow::{Context, Result, anyhow};
use tracing::{info, warn};

use super::device::Device;
use super::host::Host;
use super::kernel::Kernel;
use super::plan::{Action, Task};
use super::saved;

pub struct Executor<'a> {
    pub host: &'a Host,
    pub kernel: &'a dyn Kernel,
    pub occasion: Occasion,
    pub parallel: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Ordered,
    /// The node has booted, and pods may have started.
    Restoring,
    /// Virtual functions are made, and left without a driver.
    BeforeNetworking,
}

impl Executor<'_> {
    /// The errors. One NIC's failure does not keep the others from being done.
    pub fn run(&self, tasks: &[Task]) -> Vec<anyhow::Error> {
        let run = |task: &Task| self.run_one(task).with_context(|| task.address.clone());
        if !self.parallel {
            return tasks.iter().filter_map(|task| run(task).err()).collect();
        }
        thread::scope(|scope| {
            let threads: Vec<_> = tasks.iter().map(|task| scope.spawn(move || run(task))).collect();
            let ends = threads.into_iter().map(|thread| thread.join());
            ends.filter_map(|end| end.unwrap_or_else(|_| Err(anyhow!("a crash"))).err()).collect()
        })
    }

    fn run_one(&self, task: &Task) -> Result<()> {
        info!("{}", task.reason);
        let device = Device::pci(self.host, &task.address);
        match &task.action {
            Action::Configure(wanted, original) => {
                // What can fail with the NIC untouched comes first.
                let guids = self.prepare(&device, wanted)?;
                self.configure(&device, wanted, &guids).inspect_err(|_| {
                    if !wanted.externally_managed
                        && let Err(error) = self.reset(&device, *original)
                    {
                        warn!("cannot reset {device}: {error:#}");
                    }
                })
            }
            Action::Bind(wanted) => {
                self.bind_virtual(&device, wanted)?;
                saved::save(self.host, wanted)
            }
            Action::Reset(original) => {
                self.reset(&device, *original)?;
                saved::forget(self.host, &task.address)
            }
            Action::Record(wanted) => saved::save(self.host, wanted),
            Action::Forget => {
                udev::remove_rules(self.host, &task.address)?;
                saved::forget(self.host, &task.address)
            }
        }
    }
}
