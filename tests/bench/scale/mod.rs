//! The whole system with 10,000 hosts, as one table of figures and their targets.

mod fleet;
mod kubernetes;
mod table;

use std::time::{Duration, Instant};

use rackwright_sim::{Fault, RackOptions};
use tokio::time::sleep;

use self::fleet::Fleet;
use self::table::Table;

/// A debug build shows only that the benchmark works.
const LARGE: usize = if cfg!(debug_assertions) { 200 } else { 10_000 };
const SMALL: usize = LARGE / 10;
const SLOW_BMC: Duration = Duration::from_millis(200);
/// The default.
const POLL: Duration = Duration::from_secs(60);
const SAMPLES: usize = LARGE / 20;
const SECOND: Duration = Duration::from_secs(1);

pub async fn ten_thousand_hosts(is_wanted: impl Fn(&str) -> bool) {
    let mut table = Table::default();
    if is_wanted("host") {
        cost_of_a_host(&mut table).await;
    }
    if is_wanted("fleet") {
        let mut fleet = enrol_slow_bmcs(&mut table).await;
        settled(&mut fleet, &mut table).await;
        changes(&mut fleet, &mut table).await;
        restarts(&mut fleet, &mut table).await;
        with_firmware_readings(&mut fleet, &mut table).await;
    }
    if is_wanted("kubernetes") {
        kubernetes::thousand_hosts(&mut table).await;
    }
    table.print();
}

async fn cost_of_a_host(table: &mut Table) {
    for (scheme, tls, targets) in [("HTTP", false, Some((8.0, 20.0))), ("HTTPS", true, None)] {
        let mut fleet = Fleet::start(RackOptions { hosts: SMALL, tls, ..Default::default() }).await;
        fleet.enrol().await;
        let (used, hosts) = (fleet.usage().await, SMALL as f64);
        let (most_cpu, most_requests) = targets.unzip();
        table.work(format!("Enrol, inspect and power on {SMALL} hosts, {scheme}"));
        table.figure("CPU ms per host", used.cpu.as_secs_f64() * 1000.0 / hosts, most_cpu);
        table.figure("Requests per host", used.requests as f64 / hosts, most_requests);
    }
}

async fn enrol_slow_bmcs(table: &mut Table) -> Fleet {
    let enrol = async |hosts| {
        let options = RackOptions { hosts, tls: true, latency: SLOW_BMC, ..Default::default() };
        let mut fleet = Fleet::start(options).await;
        let seconds = fleet.enrol().await.as_secs_f64();
        let figures = [seconds, fleet.usage().await.cpu.as_secs_f64(), fleet.peak_mebibytes()];
        (fleet, figures)
    };
    let (_, small) = enrol(SMALL).await;
    let (fleet, large) = enrol(LARGE).await;
    let names = ["Seconds", "CPU seconds", "Peak MiB"];
    table.work(format!("{LARGE} hosts to available, HTTPS, BMCs answering in {SLOW_BMC:?}"));
    for ((name, large), most) in names.iter().zip(large).zip([Some(120.0), None, Some(512.0)]) {
        table.figure(name, large, most);
    }
    table.work(format!("The same, as a multiple of {SMALL} hosts"));
    for ((name, large), small) in names.iter().zip(large).zip(small) {
        table.figure(name, large / small, Some(10.0));
    }
    fleet
}

async fn settled(fleet: &mut Fleet, table: &mut Table) {
    fleet.falls_quiet().await;
    table.work(format!("{LARGE} settled hosts, HTTPS, polled every {POLL:?}"));
    one_interval(fleet, table, Some(1.0)).await;
}

/// Each host's firmware is read once an hour. Only a restart spreads those readings evenly.
async fn with_firmware_readings(fleet: &mut Fleet, table: &mut Table) {
    table.work("Settled again, with the hourly reading of firmware".into());
    one_interval(fleet, table, None).await;
}

async fn one_interval(fleet: &mut Fleet, table: &mut Table, most_requests: Option<f64>) {
    let before = fleet.usage().await;
    sleep(POLL).await;
    let after = fleet.usage().await;
    let (time, cpu) = (after.at - before.at, after.cpu - before.cpu);
    let polls = LARGE as f64 * time.div_duration_f64(POLL);
    table.figure("Percent of a core", 100.0 * cpu.div_duration_f64(time), Some(15.0));
    let requests = (after.requests - before.requests) as f64;
    table.figure("Requests per host and poll", requests / polls, most_requests);
    table.figure("Store writes", (after.revisions - before.revisions) as f64, Some(0.0));
    table.figure("BMC writes", (after.bmc_writes - before.bmc_writes) as f64, Some(0.0));
}

/// Every fifth BMC is one that will hang. The samples come from the others.
async fn changes(fleet: &mut Fleet, table: &mut Table) {
    let hanging = || fleet.rack.hosts().iter().step_by(5);
    let sample = async |offset: usize| {
        let mut times = Vec::new();
        for index in (0..SAMPLES).map(|it| it * (LARGE / SAMPLES) + offset) {
            times.push(fleet.time_to_power_off(index).await.as_secs_f64() * 1000.0);
            sleep(Duration::from_millis(20)).await;
        }
        times.sort_by(f64::total_cmp);
        (times[SAMPLES / 2], times[SAMPLES * 99 / 100])
    };
    // The read before the request would otherwise be most of the time.
    fleet.rack.set_latency(Duration::ZERO);
    let healthy = sample(1).await;
    hanging().for_each(|server| server.inject(Fault::Hang));
    // By then each has a request that hangs, and the first of those time out.
    sleep(POLL).await;
    let troubled = sample(2).await;
    for (trouble, (median, worst)) in [("", healthy), (", 20% of BMCs hanging", troubled)] {
        table.work(format!("Spec change to the BMC's power request{trouble}"));
        table.figure("ms at p50", median, None);
        table.figure("ms at p99", worst, Some(50.0));
    }
    hanging().for_each(|server| server.clear(Fault::Hang));
    fleet.rack.set_latency(SLOW_BMC);
    fleet.falls_quiet().await;
    table.figure("Peak MiB since the start", fleet.peak_mebibytes(), None);
}

async fn restarts(fleet: &mut Fleet, table: &mut Table) {
    for (how, is_graceful) in [("a kill", false), ("SIGTERM", true)] {
        if is_graceful {
            fleet.process().terminate().await;
        } else {
            fleet.process().kill();
        }
        let (started, before) = (Instant::now(), fleet.logins());
        fleet.process().restart().await;
        fleet.serves_its_last_host().await;
        let serving = started.elapsed();
        let (mut logins, mut most_in_a_second) = (before, 0);
        while started.elapsed() < POLL + 5 * SECOND {
            let earlier = std::mem::replace(&mut logins, fleet.logins());
            most_in_a_second = most_in_a_second.max(logins - earlier);
            sleep(SECOND).await;
        }
        // Twice what an even spread over one interval would give.
        let burst = 2.0 * LARGE as f64 / POLL.as_secs_f64();
        table.work(format!("Restart with {LARGE} hosts, after {how}"));
        table.figure("Seconds until it serves", serving.as_secs_f64(), Some(2.0));
        table.figure("Logins in all", (logins - before) as f64, None);
        table.figure("Most logins in a second", most_in_a_second as f64, Some(burst.round()));
    }
}
