//! The verbs, served for notes in the shape of secrets.

use std::time::SystemTime;

use futures::StreamExt;
use rackwright_mesh::{Caller, Role};
use rackwright_proto::Named;
use rackwright_proto::inventory::v1::Secret;
use rackwright_proto::meta::v1::{Change, Cursor, Effect, Origin};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use super::*;
use crate::api::{Filter, Kind, Notice, NoticeStream, Reader, Verbs, View};

on_both_backends!(
    apply_is_idempotent_and_counts_generations,
    only_the_origin_changes_a_record_and_never_backwards,
    pages_follow_the_selector_and_fit_in_a_message,
    a_watch_tells_what_enters_and_leaves_its_selection_and_resumes,
);

struct Notes;

impl View for Notes {
    type Record = Note;
    type Message = Secret;

    fn view(&self, record: &Note, _: Reader) -> Secret {
        Secret { version: record.text.clone(), ..Secret::default() }
    }
}

impl Kind for Notes {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Secret,
        _: Option<&Note>,
        _: SystemTime,
    ) -> Result<Note, Status> {
        Ok(Note { metadata: Proto(metadata), ..note(&sent.version) })
    }

    fn same_spec(a: &Note, b: &Note) -> bool {
        a.text == b.text
    }
}

async fn verbs(ground: &Ground) -> Verbs<Notes> {
    Verbs::new(Notes, ground.open().await, CancellationToken::new())
}

fn named(name: &str, rack: &str) -> Metadata {
    Metadata {
        name: name.into(),
        labels: [("rack".into(), rack.into())].into(),
        ..Metadata::default()
    }
}

fn from_cluster(uid: &str, generation: i64, created: i64) -> Metadata {
    let create_time = Some(rackwright_proto::Timestamp { seconds: created, nanos: 0 });
    Metadata {
        uid: uid.into(),
        generation,
        create_time,
        origin: Origin::Kubernetes.into(),
        ..named("a", "")
    }
}

fn message(metadata: Metadata, text: &str) -> Secret {
    Secret { metadata: Some(metadata), version: text.into(), ..Secret::default() }
}

async fn apply(
    verbs: &Verbs<Notes>,
    metadata: Metadata,
    text: &str,
) -> Result<(Effect, i64), Code> {
    let (stored, effect) =
        verbs.apply(Caller::Local, message(metadata, text), false).await.map_err(|it| it.code())?;
    Ok((effect, stored.metadata.unwrap().generation))
}

async fn apply_is_idempotent_and_counts_generations(ground: Ground) {
    let verbs = verbs(&ground).await;
    assert_eq!(
        verbs.apply(Caller::Local, message(named("a", "1"), "x"), true).await.unwrap().1,
        Effect::Created
    );
    assert_eq!(
        verbs.get(&key("a")).unwrap_err().code(),
        Code::NotFound,
        "validating stores nothing"
    );
    assert_eq!(apply(&verbs, named("a", "1"), "x").await, Ok((Effect::Created, 1)));
    assert_eq!(apply(&verbs, named("a", "1"), "x").await, Ok((Effect::Unchanged, 1)));
    assert_eq!(apply(&verbs, named("a", "2"), "x").await, Ok((Effect::Updated, 1)));
    assert_eq!(apply(&verbs, named("a", "2"), "y").await, Ok((Effect::Updated, 2)));
    assert_eq!(apply(&verbs, named("../a", ""), "y").await, Err(Code::InvalidArgument));
}

async fn only_the_origin_changes_a_record_and_never_backwards(ground: Ground) {
    let verbs = verbs(&ground).await;
    let as_admin = verbs
        .apply(Caller::Certified(Role::Admin), message(from_cluster("u1", 5, 100), "x"), false)
        .await;
    assert_eq!(as_admin.unwrap_err().code(), Code::PermissionDenied);

    assert_eq!(apply(&verbs, from_cluster("u1", 5, 100), "x").await, Ok((Effect::Created, 5)));
    assert_eq!(apply(&verbs, from_cluster("u1", 5, 100), "y").await, Ok((Effect::Updated, 5)));
    assert_eq!(apply(&verbs, from_cluster("u1", 4, 100), "z").await, Err(Code::FailedPrecondition));
    assert_eq!(apply(&verbs, named("a", ""), "z").await, Err(Code::FailedPrecondition));
    assert_eq!(apply(&verbs, from_cluster("u2", 1, 200), "z").await, Ok((Effect::Created, 1)));
    assert_eq!(apply(&verbs, from_cluster("u1", 6, 100), "z").await, Err(Code::FailedPrecondition));

    let delete = async |uid, origin| {
        verbs.delete(Caller::Local, &key("a"), uid, origin, false).await.map_err(|it| it.code())
    };
    assert_eq!(delete("", Origin::Direct).await, Err(Code::FailedPrecondition));
    assert_eq!(delete("u1", Origin::Kubernetes).await, Err(Code::FailedPrecondition));
    assert_eq!(delete("u2", Origin::Kubernetes).await, Ok(true));
}

async fn pages_follow_the_selector_and_fit_in_a_message(ground: Ground) {
    let verbs = verbs(&ground).await;
    for (name, rack) in [("a", "1"), ("b", "2"), ("c", "1"), ("d", "3")] {
        apply(&verbs, named(name, rack), &"x".repeat(1 << 20)).await.unwrap();
    }
    let pages = |selector, size| {
        let (filter, mut token, mut pages) =
            (Filter::new("", "", selector).unwrap(), String::new(), Vec::new());
        while pages.is_empty() || !token.is_empty() {
            let page;
            (page, token) = verbs.list(&filter, size, &token).unwrap();
            pages.push(
                page.iter().map(|it| it.metadata().unwrap().name.as_str()).collect::<String>(),
            );
        }
        pages.join("|")
    };
    assert_eq!(pages("", 0), "abc|d");
    assert_eq!(pages("", 2), "ab|cd");
    for (selector, expected) in [
        ("rack=1", "ac"),
        ("rack == 2", "b"),
        ("rack!=1", "bd"),
        ("rack in (2, 3),rack!=3", "b"),
        ("rack notin (1,2), !zone, rack", "d"),
        ("zone", ""),
    ] {
        assert_eq!(pages(selector, 0), expected, "{selector}");
    }
    for selector in ["rack in (1", "rack near (1)", "=1", "a b", "a,,b"] {
        assert!(Filter::new("", "", selector).is_err(), "{selector}");
    }
}

async fn take(stream: &mut NoticeStream<Notice<Secret>>, count: usize) -> (String, Option<Cursor>) {
    let notices: Vec<_> = stream.take(count).map(Result::unwrap).collect().await;
    let describe = |notice: &Notice<Secret>| match (
        notice.change,
        notice.resource.as_ref().and_then(Named::metadata),
    ) {
        (Change::Put, Some(metadata)) => format!("+{}", metadata.name),
        (Change::Removed, Some(metadata)) => format!("-{}", metadata.name),
        _ => "|".into(),
    };
    (notices.iter().map(describe).collect(), notices.last().unwrap().cursor.clone())
}

async fn a_watch_tells_what_enters_and_leaves_its_selection_and_resumes(ground: Ground) {
    let verbs = verbs(&ground).await;
    let watch = |after| verbs.watch(Filter::new("", "", "rack=1").unwrap(), after, |notice| notice);
    let put = async |name, rack| apply(&verbs, named(name, rack), "").await.unwrap();
    put("a", "1").await;
    put("b", "2").await;
    let mut stream = watch(None).unwrap();
    put("c", "2").await;
    put("b", "1").await;
    put("a", "2").await;
    let (seen, cursor) = take(&mut stream, 4).await;
    assert_eq!(seen, "+a|+b-a");

    put("b", "2").await;
    put("d", "1").await;
    assert_eq!(take(&mut watch(cursor).unwrap(), 3).await.0, "-b+d|");
    let foreign = Cursor { store_id: "lost".into(), revision: 1 };
    assert_eq!(watch(Some(foreign)).err().unwrap().code(), Code::OutOfRange);
}
