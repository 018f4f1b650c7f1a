//! A boot medium or a config drive keeps one URL while it is asked for, and then goes.

use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use rackwright_faults::{Effect, Reply, Trial, Workflow, World};
use rackwright_proto::image::v1::{BootMedium, ConfigDrive, ConfigDriveSpec};
use rackwright_store::api::Kind;
use rackwright_store::reconcile::{Controller, Next};
use tempfile::TempDir;

use crate::config_drive::Drives;
use crate::expiry::Expiry;
use crate::link::{BaseUrl, Linked};
use crate::medium::{BootImages, Media};
use crate::tests::{HOUR, context, media, named, options};

/// The loop keeps nothing in memory, so to the caller a crash is one more lost call.
struct Lease<'a, K: Kind> {
    trial: Trial,
    kind: &'a K,
    record: Option<K::Record>,
    now: SystemTime,
}

impl<K: Kind<Record: Linked>> Lease<'_, K> {
    /// Applies until an answer comes, and returns the token in it.
    fn ask(&mut self, sent: &K::Message) -> String {
        loop {
            if let Reply::Came(token) = self.trial.clone().call("apply", || self.admit(sent)) {
                return token;
            }
            self.pass(Duration::from_secs(10));
        }
    }

    fn admit(&mut self, sent: &K::Message) -> String {
        let before = self.record.take();
        let record = self.kind.admit(named("host").unwrap(), sent, before.as_ref(), self.now);
        let token = &self.record.insert(record.unwrap()).link().token;
        if before.is_none_or(|it| it.link().token != *token) {
            self.trial.effect(Effect::Creation, "a URL");
        }
        token.clone()
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        let Some(record) = &self.record else { return };
        let plan = Expiry(PhantomData).plan(record, &(), None, self.now);
        if plan.record != *record {
            self.trial.wrote("the record");
        }
        if matches!(plan.next, Next::Remove) {
            self.trial.effect(Effect::Deletion, "a URL");
            self.record = None;
        }
    }
}

impl<K: Kind<Record: Linked>> World for Lease<'_, K> {
    type End = bool;

    fn rest(&mut self) {
        self.pass(HOUR);
    }

    fn end(&self) -> bool {
        self.record.is_some()
    }
}

/// Its links last an hour.
fn check<K: Kind<Record: Linked>>(name: &str, kind: &K, sent: &K::Message) {
    Workflow::new(name, |trial: &Trial| {
        let now = SystemTime::UNIX_EPOCH;
        let mut lease = Lease { trial: trial.clone(), kind, record: None, now };
        trial.begin();
        let token = lease.ask(sent);
        lease.pass(Duration::from_mins(50));
        assert!(lease.ask(sent) == token, "its URL has changed");
        lease.pass(Duration::from_mins(50));
        assert!(lease.record.is_some(), "it has not been renewed");
        lease.pass(Duration::from_mins(10));
        assert!(lease.record.is_none(), "it has not expired");
        lease
    })
    .check();
}

#[tokio::test]
async fn media_and_drives_last_while_they_are_asked_for() {
    let (for_bmcs, for_agents) = BaseUrl::of(&options(), options().image_listen).unwrap();
    let drives = Drives { base_url: for_agents.clone(), lifetime: HOUR };
    let spec = Some(ConfigDriveSpec { meta_data: "{}".into(), ..ConfigDriveSpec::default() });
    check("image: a config drive expires", &drives, &ConfigDrive { spec, ..Default::default() });

    let (directory, boot_image) = (TempDir::new().unwrap(), media::boot_image(10));
    let templates_dir = directory.path().join("templates");
    let media = Media {
        records: context(directory.path()).await.store.collection().await.unwrap(),
        boot_images: BootImages::read(boot_image.path(), &templates_dir, "").unwrap().into(),
        templates_dir,
        network_boot: false,
        for_bmcs,
        for_agents,
        lifetime: HOUR,
    };
    let sent = BootMedium { spec: Some(media::spec("token")), ..BootMedium::default() };
    check("image: a boot medium expires", &media, &sent);
}
