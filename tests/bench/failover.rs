//! From a fault of the working replica until the service has acted on a change, with default settings.
//!
//! The change is sent at the moment of the fault, by a client that is connected already.

mod work;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::join_all;
use rackwright_proto::inventory::v1::HostState;

use self::work::Work;
use crate::support::{Cluster, Fault, Lab, Mesh, Objects, Part, PostgresServer, Replicas};

/// Enough for either replica to have one.
const HOSTS: usize = 16;
const FAULTS: [Fault; 3] = [Fault::Kill, Fault::Pause, Fault::CutOff];
/// The parts of a group fail together, to save time. The work of none needs another of its group.
const GROUPS: [&[Part]; 4] = [
    &[Part::Inventory, Part::Image, Part::Network],
    &[Part::Maintenance, Part::Machine],
    &[Part::Firmware, Part::Chart, Part::Gateway],
    &[Part::Rollout],
];
const WITHOUT_AGENT: &str = "  inspectionMode: disabled\n  automatedCleaningMode: disabled\n";

pub async fn each_part_and_fault() {
    let (mut database, cluster, lab) =
        tokio::join!(PostgresServer::start(), Cluster::private(), Lab::start(HOSTS));
    let (parts, api) = (GROUPS.concat(), Objects(cluster.client().await));
    let files = lab.files.url("").split('/').nth(2).unwrap().parse().unwrap();
    let builder = Mesh::builder().replicated(&database).tls().cluster(&cluster);
    let outside = [lab.rack.address(), files];
    let mut mesh =
        parts.iter().fold(builder, |it, part| it.isolated(*part, &outside)).start().await;
    let hosts = Vec::from_iter(lab.rack.hosts().iter().map(|it| it.name()));
    let manifests = lab.rack.hosts().iter().map(|it| it.manifests() + WITHOUT_AGENT);
    mesh.apply(&manifests.collect::<String>()).await;
    join_all(hosts.iter().map(|host| mesh.wait_for_state(host, HostState::Available))).await;
    let (replicas, work) = (Replicas::new(&database, api.clone()), Work::new(&mesh, &lab, api));

    let mut times = BTreeMap::<Part, Vec<Duration>>::new();
    let time = async |part: Part, host: usize, since: Instant| {
        work.is_done(part, host).await;
        (part, since.elapsed())
    };
    for fault in FAULTS {
        for group in GROUPS {
            let (mut outages, mut chosen) = (Vec::new(), Vec::new());
            for &part in group {
                replicas.are_settled(&mesh, part).await;
                let host = replicas.host_of_the_isolated(&mesh, part, &hosts).await;
                outages.push(replicas.victim(&mut mesh, part, fault, &hosts[host]).await);
                work.is_done(part, host).await;
                chosen.push((part, host));
            }
            let since = Instant::now();
            outages.iter().for_each(|outage| outage.begin(&mut mesh));
            for (part, time) in join_all(chosen.iter().map(|it| time(it.0, it.1, since))).await {
                times.entry(part).or_default().push(time);
            }
            for outage in outages {
                outage.end(&mut mesh).await;
            }
        }
    }
    join_all(parts.iter().map(|part| replicas.are_settled(&mesh, *part))).await;
    let since = Instant::now();
    database.stop();
    let waits = join_all(parts.iter().map(|part| time(*part, 0, since)));
    for (part, time) in tokio::join!(waits, database.start_again()).0 {
        times.entry(part).or_default().push(time);
    }

    println!("\nSeconds until work goes on   killed   paused  cut off  PostgreSQL restarts");
    for (part, times) in times {
        let cells = times.iter().map(|it| format!("{:>9.1}", it.as_secs_f64()));
        println!("{:<26}{}", part.name(), cells.collect::<String>());
    }
}
