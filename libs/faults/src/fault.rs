//! What can go wrong, and where.

use std::fmt;

/// A kind of moment at which a story asks whether a fault strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    /// A request that changes something outside the service.
    Call,
    /// A request that changes nothing.
    Read,
    /// A change that a watch is about to deliver.
    Event,
    /// The service waits for time, or for somebody else.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The service loses its memory, having saved its intent and sent nothing.
    CrashBefore,
    /// The same, after the request has taken effect.
    CrashAfter,
    LostRequest,
    LostReply,
    /// The request arrives twice, as after a retry below the service.
    Repeat,
    /// The answer is what was true before the last change.
    StaleRead,
    DroppedEvent,
    /// A crash that takes the store along. It strikes only where a workflow asks for it.
    LostStore,
    /// One that only this world knows. Likewise.
    Own(&'static str),
}

impl Point {
    /// What strikes here in every workflow.
    pub(crate) fn faults(self) -> &'static [Fault] {
        use Fault::*;
        match self {
            Self::Call => &[CrashBefore, CrashAfter, LostRequest, LostReply, Repeat],
            Self::Read => &[CrashBefore, LostReply, StaleRead],
            Self::Event => &[DroppedEvent],
            Self::Wait => &[CrashBefore],
        }
    }
}

/// Steps go by name and not by number, so that one fault does not move the places of the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Step {
    pub point: Point,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Strike {
    pub step: Step,
    /// How often the story had come to this step before.
    pub visit: usize,
    pub fault: Fault,
}

impl fmt::Display for Strike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step: Step { point, name }, visit, fault } = self;
        write!(f, "{fault:?} at {point:?} {name:?}, visit {visit}")
    }
}
