//! Stops a server at a chosen point, so that a test can crash a service exactly there.

use std::fmt::Debug;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Error;

/// A kind of Redfish write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedfishWrite {
    PowerOn,
    /// Graceful or forced.
    PowerOff,
    /// Graceful or forced.
    Restart,
    SetBoot,
    SetSecureBoot,
    InsertMedia,
    EjectMedia,
    SetBios,
    /// Pulled or pushed. It has taken effect once its task runs.
    UpdateFirmware,
    RestartBmc,
    CreateVolume,
    DeleteVolume,
    Subscribe,
    Unsubscribe,
    ChangePassword,
}

/// Where a server can be held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldPoint {
    /// The write has arrived, and has had no effect yet.
    Before(RedfishWrite),
    /// The write has taken effect, and is not answered yet.
    After(RedfishWrite),
    /// The next write to any disk, before its first byte is stored.
    DiskWrite,
    /// An update's task runs, and has not looked at its image yet.
    Download,
    /// The image is fetched and found good, and not written yet.
    Flash,
    /// The image is written, and its task does not say so yet.
    Flashed,
    /// The BMC is away for a restart.
    BmcRestart,
    /// The server is in POST, and neither images nor settings have taken effect yet.
    SelfTest,
}

/// Holds the next thing that gets to its point, and only that. Dropping it releases.
#[must_use = "dropping a hold releases it"]
pub struct Hold {
    point: String,
    reached: CancellationToken,
    discard: oneshot::Sender<()>,
}

impl Hold {
    /// Waits until something is being held.
    pub async fn reached(&self, limit: Duration) -> Result<(), Error> {
        let reached = tokio::time::timeout(limit, self.reached.cancelled()).await;
        reached.map_err(|_| Error::NotReached { point: self.point.clone(), limit })
    }

    /// Lets it go on, even if its sender has died in the meantime.
    pub fn release(self) {}

    /// Loses it: a request goes no further and gets no answer, and a disk write or an unwritten
    /// image fails. What cannot be lost goes on.
    pub fn discard(self) {
        // An error means that the server is gone or powered off, which loses it just as well.
        let _ = self.discard.send(());
    }
}

/// The server's end of a [`Hold`].
pub(crate) struct Gate {
    reached: CancellationToken,
    discard: oneshot::Receiver<()>,
}

/// What was held is not to go on.
pub(crate) struct Discarded;

impl Gate {
    pub async fn pass(self) -> Result<(), Discarded> {
        self.reached.cancel();
        match self.discard.await {
            Ok(()) => Err(Discarded),
            Err(_released) => Ok(()),
        }
    }
}

/// The holds of a server that nothing has reached yet.
pub(crate) struct Gates<P = HoldPoint>(Vec<(P, Gate)>);

impl<P> Default for Gates<P> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<P: Copy + Debug + PartialEq> Gates<P> {
    pub fn add(&mut self, point: P) -> Hold {
        let reached = CancellationToken::new();
        let (sender, receiver) = oneshot::channel();
        self.0.push((point, Gate { reached: reached.clone(), discard: receiver }));
        Hold { point: format!("{point:?}"), reached, discard: sender }
    }

    pub fn take(&mut self, point: P) -> Option<Gate> {
        let is_armed = |(_, gate): &mut (P, Gate)| {
            gate.discard.try_recv() == Err(oneshot::error::TryRecvError::Empty)
        };
        self.0.retain_mut(is_armed);
        let position = self.0.iter().position(|it| it.0 == point)?;
        Some(self.0.remove(position).1)
    }
}
