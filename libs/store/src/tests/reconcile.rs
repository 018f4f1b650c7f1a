use std::time::SystemTime;

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::reconcile::{self, Controller, Next, Plan, Waker};

on_both_backends!(
    the_intent_is_saved_first_and_an_outcome_survives_an_edit,
    an_obsolete_step_is_abandoned,
    steps_are_bounded_and_a_panic_stays_with_its_record,
);

/// Takes each note through `done` 1 (intent) and 2 (finished), with a step that the test completes.
struct Doer(mpsc::UnboundedSender<(String, oneshot::Sender<()>)>);

impl Controller for Doer {
    type Record = Note;
    type Step = ();
    type Outcome = ();
    type Memory = ();

    fn plan(&self, record: &Note, (): &(), outcome: Option<&()>, _: SystemTime) -> Plan<Note, ()> {
        assert_ne!(record.text, "poison");
        let (done, next) = match outcome {
            None if record.done < 2 => (1, Next::Do(())),
            _ => (2, Next::Rest(None)),
        };
        Plan { record: Note { done, ..record.clone() }, next }
    }

    async fn execute(&self, record: &Note, (): &(), (): &mut ()) {
        let (finish, finished) = oneshot::channel();
        self.0.send((record.text.clone(), finish)).unwrap();
        finished.await.unwrap();
    }

    fn name((): &()) -> &'static str {
        "do"
    }

    fn is_obsolete((): &(), planned_from: &Note, current: &Note) -> bool {
        planned_from.text == "first" && current.text == "instead"
    }
}

async fn start(
    ground: &Ground,
    most_steps: usize,
) -> (Collection<Note>, mpsc::UnboundedReceiver<(String, oneshot::Sender<()>)>) {
    let notes = ground.open().await;
    let (started, steps) = mpsc::unbounded_channel();
    tokio::spawn(reconcile::run(
        Doer(started),
        notes.clone(),
        Waker::default(),
        most_steps,
        CancellationToken::new(),
    ));
    (notes, steps)
}

async fn until_finished(notes: &Collection<Note>, name: &str) -> Note {
    let (_, mut changes) = notes.snapshot();
    while notes.get(&key(name)).unwrap().record.done < 2 {
        changes.next().await.unwrap();
    }
    notes.get(&key(name)).unwrap().record.clone()
}

async fn the_intent_is_saved_first_and_an_outcome_survives_an_edit(ground: Ground) {
    let (notes, mut steps) = start(&ground, 1).await;
    set(&notes, "a", "first").await;
    let (_, finish) = steps.recv().await.unwrap();
    assert_eq!(notes.get(&key("a")).unwrap().record.done, 1);

    set(&notes, "a", "edited").await;
    finish.send(()).unwrap();
    assert_eq!(until_finished(&notes, "a").await.text, "edited");
    assert!(steps.try_recv().is_err(), "the step ran once");
}

async fn an_obsolete_step_is_abandoned(ground: Ground) {
    let (notes, mut steps) = start(&ground, 1).await;
    set(&notes, "a", "first").await;
    let (_, mut first) = steps.recv().await.unwrap();
    set(&notes, "a", "instead").await;
    first.closed().await;
    assert_eq!(steps.recv().await.unwrap().0, "instead");
}

async fn steps_are_bounded_and_a_panic_stays_with_its_record(ground: Ground) {
    let (notes, mut steps) = start(&ground, 2).await;
    for (name, text) in [("p", "poison"), ("a", "a"), ("b", "b"), ("c", "c")] {
        set(&notes, name, text).await;
    }
    let (first, _second) = (steps.recv().await.unwrap(), steps.recv().await.unwrap());
    let (_, mut changes) = notes.snapshot();
    while notes.get(&key("c")).unwrap().record.done == 0 {
        changes.next().await.unwrap();
    }
    assert!(steps.try_recv().is_err());
    first.1.send(()).unwrap();
    assert_eq!(steps.recv().await.unwrap().0, "c");
}

#[tokio::test]
async fn a_step_is_not_repeated_because_the_reply_to_its_save_was_lost() {
    let (_ground, relay, notes) = faults::behind_relay(Division::None).await;
    let (started, mut steps) = mpsc::unbounded_channel();
    let stop = CancellationToken::new();
    tokio::spawn(reconcile::run(Doer(started), notes.clone(), Waker::default(), 1, stop));
    set(&notes, "marked", "once").await;
    let (_, finish) = steps.recv().await.unwrap();
    let caught = relay.catch(faults::THE_WRITE);
    finish.send(()).unwrap();
    caught.await.unwrap().deliver().await;
    until_finished(&notes, "marked").await;

    // There is one slot, so a repeated step would come first.
    set(&notes, "next", "next").await;
    assert_eq!(steps.recv().await.unwrap().0, "next");
}
