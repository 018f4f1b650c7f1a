//! Rackwright's own client against each vendor's simulated BMC.

use std::sync::atomic::{AtomicU32, Ordering};

use rackwright_bmc::RaidProgress::{Done, NeedsBoot, Working};
use rackwright_bmc::{
    Address, BootMode, BootSource, Connector, Credentials, ErrorKind, EventSubscription,
    Persistence, Protocol, Settings, System, Trust,
};
use rackwright_proto::hardware::v1::{HardwareRaid, HardwareRaidVolume};
use tokio::sync::mpsc;

use super::*;
use crate::{Drive, Health, HoldPoint, RedfishWrite, Shape, Vendor};

const GIB: u64 = 1 << 30;

fn connector() -> Connector {
    let moment = Duration::from_millis(1);
    let (retry_pause, busy_pause, poll_interval) = (moment, moment, moment);
    Connector::new(Settings { retry_pause, busy_pause, poll_interval, ..Settings::default() })
        .unwrap()
}

fn open(connector: &Connector, server: &Server, password: &str) -> System {
    let address: Address = server.bmc_address().parse().unwrap();
    let Protocol::Redfish(address) = address.protocol() else { panic!("{address:?}") };
    let credentials = Credentials { username: server.username(), password: password.into() };
    connector.system(address, credentials, Trust::Any)
}

async fn start(options: RackOptions) -> (Rack, Server, System) {
    let rack = Rack::start(options).await.unwrap();
    let server = rack.host(0).clone();
    let system = open(&connector(), &server, &server.password());
    (rack, server, system)
}

fn with_raid(vendor: Vendor) -> RackOptions {
    let raid_drives = [vec![Drive::ssd(100 * GIB); 2], vec![Drive::hdd(1000 * GIB); 3]].concat();
    RackOptions {
        vendor,
        shape: Shape { raid_drives, ..Shape::default() },
        ..RackOptions::default()
    }
}

fn layout(volumes: &[(&str, &str, u64)]) -> HardwareRaid {
    let volume = |&(name, level, gibibytes): &(&str, &str, u64)| HardwareRaidVolume {
        name: name.into(),
        level: level.into(),
        size_gibibytes: Some(gibibytes),
        ..HardwareRaidVolume::default()
    };
    HardwareRaid { volumes: volumes.iter().map(volume).collect() }
}

/// Each call is made as if after a crash, by a client that remembers nothing.
async fn build(server: &Server, layout: &HardwareRaid) {
    let advance = async || {
        let system = open(&connector(), server, &server.password());
        let progress = system.advance_raid(layout, true).await.unwrap();
        system.close().await;
        progress
    };
    let rounds = async {
        loop {
            match advance().await {
                Done => return,
                Working => {}
                NeedsBoot => {
                    assert_eq!(advance().await, NeedsBoot);
                    server.restart();
                    server.wait_until(LIMIT, |it| it.running != Running::Firmware).await.unwrap();
                }
            }
        }
    };
    tokio::time::timeout(LIMIT, rounds).await.unwrap();
}

#[tokio::test]
async fn layouts_are_built_changed_and_deleted_with_no_write_to_spare() {
    for (vendor, raid_on_reset, task_time) in [
        (Vendor::Hpe, false, None),
        (Vendor::Generic, true, None),
        (Vendor::Generic, false, Some(Duration::from_millis(10))),
        (Vendor::Dell, true, None),
    ] {
        let (_rack, server, system) =
            start(RackOptions { raid_on_reset, task_time, ..with_raid(vendor) }).await;
        build(&server, &layout(&[("root", "1", 50), ("data", "5", 0)])).await;
        let built = server.volumes();
        let shown = built.iter().map(|it| (&*it.name, it.raid_type, it.size_bytes, &it.drives[..]));
        let expected =
            [("root", "RAID1", 50 * GIB, &[0, 1][..]), ("data", "RAID5", 2000 * GIB, &[2, 3, 4])];
        assert_eq!(Vec::from_iter(shown), expected, "{vendor}");

        let too_much = layout(&[("root", "1", 0), ("data", "6", 0)]);
        assert_eq!(
            system.advance_raid(&too_much, true).await.unwrap_err().kind(),
            ErrorKind::Refused
        );
        assert_eq!(server.counts().writes(), 2);

        build(&server, &layout(&[("root", "1", 0), ("data", "5", 0)])).await;
        assert_eq!((&server.volumes()[0], server.volumes()[1].size_bytes), (&built[1], 100 * GIB));
        build(&server, &layout(&[])).await;
        assert_eq!((server.volumes(), server.counts().volume_writes), (Vec::new(), 6));
        assert_eq!(server.counts().boots, if raid_on_reset { 6 } else { 0 });
    }
}

#[tokio::test]
async fn a_boot_that_is_under_way_is_not_asked_for_again() {
    let (_rack, server, system) =
        start(RackOptions { raid_on_reset: true, ..with_raid(Vendor::Dell) }).await;
    let mirror = layout(&[("root", "1", 0)]);
    assert_eq!(system.advance_raid(&mirror, false).await.unwrap(), NeedsBoot);
    let self_test = server.hold(HoldPoint::SelfTest);
    server.power_on();
    self_test.reached(LIMIT).await.unwrap();
    assert_eq!(system.advance_raid(&mirror, false).await.unwrap(), Working);
    self_test.release();
    server.wait_until(LIMIT, |it| it.running != Running::Firmware).await.unwrap();
    assert_eq!(system.advance_raid(&mirror, false).await.unwrap(), Done);
}

#[tokio::test]
async fn each_vendor_takes_boot_settings_and_a_data_image() {
    let (files, live) = serve_iso(vec![7; 10]).await;
    let data = files.put("data.iso", vec![8; 10]);
    for &vendor in Vendor::ALL {
        let shape = Shape { gpus: 2, ..Shape::default() };
        let (_rack, server, system) =
            start(RackOptions { vendor, shape, ..RackOptions::default() }).await;
        let hardware = system.inventory().await.unwrap();
        assert_eq!((hardware.gpus.len(), hardware.gpus[0].memory_mebibytes), (2, 80 << 10));
        assert_eq!((hardware.cpu.unwrap().sockets, server.counts().writes()), (2, 0));

        let http = system
            .set_boot(&BootSource::Http(live.clone()), Persistence::Once, BootMode::Uefi)
            .await;
        assert_eq!(http.is_ok(), vendor != Vendor::Lenovo, "{vendor}");
        assert_eq!(server.state().http_boot_uri, http.ok().map(|_| live.clone()));
        system.set_boot(&BootSource::Pxe, Persistence::Once, BootMode::Legacy).await.unwrap();
        assert!(system.set_secure_boot(true).await.unwrap() && server.secure_boot());

        system.insert_media(&live).await.unwrap();
        let attached = system.attach_data_image(&data).await;
        assert_eq!(attached.is_err(), matches!(vendor, Vendor::Hpe | Vendor::Supermicro));
        assert_eq!(server.data_media_url(), attached.ok().map(|()| data.clone()));
        system.detach_data_image(&data).await.unwrap();
        assert_eq!((server.media_url(), server.data_media_url()), (Some(live.clone()), None));

        server.power_on();
        let counts = server.counts();
        assert!(!server.uefi() && counts.boot_writes > 0 && counts.media_writes > 0, "{vendor}");
        assert_eq!((counts.power_writes, counts.secure_boot_writes), (0, 1));
    }
}

/// A URL that fails its first `failures` requests, and the token and body of every request.
async fn listener(failures: u32) -> (String, mpsc::UnboundedReceiver<(String, Value)>) {
    let (sender, received) = mpsc::unbounded_channel();
    let seen = std::sync::Arc::new(AtomicU32::new(0));
    let take = async move |headers: HeaderMap, axum::Json(body): axum::Json<Value>| {
        sender.send((headers["x-token"].to_str().unwrap().to_owned(), body)).unwrap();
        let fails = seen.fetch_add(1, Ordering::Relaxed) < failures;
        if fails { hyper::StatusCode::BAD_GATEWAY } else { hyper::StatusCode::NO_CONTENT }
    };
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/events", socket.local_addr().unwrap());
    tokio::spawn(axum::serve(socket, axum::Router::new().fallback(take)).into_future());
    (url, received)
}

fn subscription(destination: String) -> EventSubscription {
    let headers = [("X-Token".to_owned(), "token".into())].into();
    EventSubscription { destination, context: "mine".into(), headers }
}

#[tokio::test]
async fn each_vendor_logs_and_sends_changes_of_power_and_health() {
    for &vendor in Vendor::ALL {
        let (_rack, server, system) =
            start(RackOptions { vendor, page_size: 2, ..RackOptions::default() }).await;
        let (url, mut received) = listener(0).await;
        let id = system.subscribe(&subscription(url.clone())).await.unwrap();
        assert_eq!(system.subscribe(&subscription(url)).await.unwrap(), id);
        server.power_on();
        server.wait_until(LIMIT, |it| it.counts.events_delivered == 1).await.unwrap();
        server.set_health(Health::Critical);
        server.wait_until(LIMIT, |it| it.counts.events_delivered == 2).await.unwrap();
        for key in ["ResourcePoweredOn", "ResourceStatusChangedCritical"] {
            let (token, event) = received.try_recv().unwrap();
            assert_eq!((&*token, &event["Context"]), ("token", &json!("mine")));
            assert_eq!(event["Events"][0]["MessageId"], format!("ResourceEvent.1.3.{key}"));
        }
        assert_eq!(system.read().await.unwrap().health, Some(rackwright_bmc::Health::Critical));
        system.unsubscribe(&id).await.unwrap();
        assert!(system.subscriptions().await.unwrap().is_empty(), "{vendor}");

        [Health::Ok, Health::Critical, Health::Warning]
            .into_iter()
            .for_each(|it| server.set_health(it));
        let log = system.event_log(3).await.unwrap();
        assert_eq!(
            Vec::from_iter(log.iter().map(|it| &*it.severity)),
            ["OK", "Critical", "Warning"]
        );
        assert!(log[2].time.is_some() && log[2].message == server.log()[4].message);
    }
}

#[tokio::test]
async fn an_event_is_tried_three_times() {
    let (_rack, server, system) = start(RackOptions::default()).await;
    let [(late, late_tries), (never, never_tries)] = [listener(2).await, listener(3).await];
    for url in [late, never] {
        system.subscribe(&subscription(url)).await.unwrap();
    }
    server.power_on();
    let is_over = |it: &Status| (it.counts.events_delivered, it.counts.events_lost) == (1, 1);
    server.wait_until(LIMIT, is_over).await.unwrap();
    assert_eq!((late_tries.len(), never_tries.len()), (3, 3));
}

#[tokio::test]
async fn a_new_password_works_at_once_though_it_was_refused_before() {
    let rack = Rack::start(RackOptions { require_if_match: true, ..RackOptions::default() })
        .await
        .unwrap();
    let (server, connector) = (rack.host(0), connector());
    let (old, new) =
        (open(&connector, server, &server.password()), open(&connector, server, "new secret"));
    let refused = old.change_password(&"brief".into()).await.unwrap_err();
    assert!(!refused.outcome_unknown() && !refused.to_string().contains("brief"), "{refused}");
    assert_eq!(new.read().await.unwrap_err().kind(), ErrorKind::Unauthorized);

    let answer = server.hold(HoldPoint::After(RedfishWrite::ChangePassword));
    let lose_answer = async {
        answer.reached(LIMIT).await.unwrap();
        answer.discard();
    };
    let password = "new secret".into();
    let (changed, ()) = tokio::join!(old.change_password(&password), lose_answer);
    assert!(changed.unwrap_err().outcome_unknown());
    new.read().await.unwrap();
    assert_eq!((&*server.password(), server.counts().password_changes), ("new secret", 1));
}
