//! The series that carry a host's name.
//!
//! The library's vectors would take kilobytes for each host. This keeps some 200 bytes, and makes
//! the series when they are scraped.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use prometheus::DEFAULT_BUCKETS;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Bucket, Counter, Histogram, LabelPair, Metric, MetricFamily, MetricType};
use rackwright_store::Key;

const SLOW_BUCKETS: &[f64] = &[30.0, 90.0, 180.0, 360.0, 720.0, 1440.0];

#[derive(Clone, Copy)]
pub enum Count {
    Reconcile,
    DelayedProvisioning,
    DelayedDeprovisioning,
    PowerOn,
    PowerOff,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Register,
    Inspect,
    Provision,
    Deprovision,
}

enum Series {
    /// Each count with its `on_off` label, if it has one.
    Counts(&'static [(Count, Option<&'static str>)]),
    Durations(Operation),
}

const FAMILIES: [(&str, &str, Series); 8] = [
    (
        "metal3_reconcile_total",
        "Plans made for the host.",
        Series::Counts(&[(Count::Reconcile, None)]),
    ),
    (
        "metal3_delayed__provisioning_total",
        "Waits for a turn to inspect or deploy.",
        Series::Counts(&[(Count::DelayedProvisioning, None)]),
    ),
    (
        "metal3_delayed__deprovisioning_total",
        "Waits for a turn to clean.",
        Series::Counts(&[(Count::DelayedDeprovisioning, None)]),
    ),
    (
        "metal3_operation_power_change_total",
        "Requests to power on or off.",
        Series::Counts(&[(Count::PowerOn, Some("on")), (Count::PowerOff, Some("off"))]),
    ),
    (
        "metal3_operation_register_duration_seconds",
        "Time taken to register.",
        Series::Durations(Operation::Register),
    ),
    (
        "metal3_operation_inspect_duration_seconds",
        "Time taken to inspect.",
        Series::Durations(Operation::Inspect),
    ),
    (
        "metal3_operation_provision_duration_seconds",
        "Time taken to provision.",
        Series::Durations(Operation::Provision),
    ),
    (
        "metal3_operation_deprovision_duration_seconds",
        "Time taken to deprovision.",
        Series::Durations(Operation::Deprovision),
    ),
];

pub static PER_HOST: LazyLock<PerHost> = LazyLock::new(|| {
    let describe = |(name, help, _): &(&str, &str, Series)| {
        let labels = vec!["namespace".into(), "host".into()];
        Desc::new((*name).into(), (*help).into(), labels, HashMap::new())
    };
    let register = |descriptions| {
        let collector = PerHost { hosts: Arc::default(), descriptions };
        prometheus::register(Box::new(collector.clone())).map(|()| collector)
    };
    let descriptions: prometheus::Result<_> = FAMILIES.iter().map(describe).collect();
    descriptions
        .and_then(register)
        .expect("each metric has a valid, constant name and is made once")
});

#[derive(Clone)]
pub struct PerHost {
    hosts: Arc<Mutex<HashMap<Key, Box<Tally>>>>,
    descriptions: Vec<Desc>,
}

#[derive(Default)]
struct Tally {
    counts: [u32; 5],
    durations: [Durations; 4],
}

#[derive(Default)]
struct Durations {
    /// Cumulative, as they are shown.
    buckets: [u16; DEFAULT_BUCKETS.len()],
    count: u16,
    seconds: u32,
}

impl Operation {
    fn bounds(self) -> &'static [f64] {
        match self {
            Self::Register => DEFAULT_BUCKETS,
            _ => SLOW_BUCKETS,
        }
    }
}

impl PerHost {
    pub fn count(&self, host: &Key, count: Count) {
        // To Prometheus a counter that wraps has been reset, which it copes with.
        self.edit(host, |tally| {
            tally.counts[count as usize] = tally.counts[count as usize].wrapping_add(1)
        });
    }

    pub fn observe(&self, host: &Key, operation: Operation, seconds: i64) {
        let seconds = u32::try_from(seconds.max(0)).unwrap_or(u32::MAX);
        self.edit(host, |tally| {
            let durations = &mut tally.durations[operation as usize];
            if durations.count == u16::MAX {
                *durations = Durations::default();
            }
            durations.count += 1;
            durations.seconds = durations.seconds.saturating_add(seconds);
            for (count, bound) in durations.buckets.iter_mut().zip(operation.bounds()) {
                *count += u16::from(f64::from(seconds) <= *bound);
            }
        });
    }

    pub fn forget(&self, host: &Key) {
        self.hosts.lock().remove(host);
    }

    fn edit(&self, host: &Key, change: impl FnOnce(&mut Tally)) {
        let mut hosts = self.hosts.lock();
        match hosts.get_mut(host) {
            Some(tally) => change(tally),
            None => change(hosts.entry(host.clone()).or_default()),
        }
    }
}

impl Collector for PerHost {
    fn desc(&self) -> Vec<&Desc> {
        self.descriptions.iter().collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let family = |(name, help, series): &(&str, &str, Series)| {
            let mut family = MetricFamily::default();
            family.set_name((*name).into());
            family.set_help((*help).into());
            let hosts = self.hosts.lock();
            let (kind, metrics) = match series {
                Series::Counts(counts) => {
                    let all = hosts.iter().flat_map(|host| counts.iter().map(move |it| (host, it)));
                    let metrics = all.filter_map(|((host, tally), (count, on_off))| {
                        counter(host, *on_off, tally.counts[*count as usize])
                    });
                    (MetricType::COUNTER, metrics.collect())
                }
                Series::Durations(operation) => {
                    let metrics = hosts.iter().filter_map(|(host, tally)| {
                        histogram(host, operation.bounds(), &tally.durations[*operation as usize])
                    });
                    (MetricType::HISTOGRAM, metrics.collect())
                }
            };
            family.set_field_type(kind);
            family.set_metric(metrics);
            family
        };
        FAMILIES.iter().map(family).collect()
    }
}

fn counter(host: &Key, on_off: Option<&str>, count: u32) -> Option<Metric> {
    (count > 0).then(|| {
        let (mut metric, mut counter) = (labelled(host, on_off), Counter::default());
        counter.set_value(count.into());
        metric.set_counter(counter);
        metric
    })
}

fn histogram(host: &Key, bounds: &[f64], durations: &Durations) -> Option<Metric> {
    let bucket = |(bound, count): (&f64, u16)| {
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(*bound);
        bucket.set_cumulative_count(count.into());
        bucket
    };
    (durations.count > 0).then(|| {
        let (mut metric, mut histogram) = (labelled(host, None), Histogram::default());
        histogram.set_sample_count(durations.count.into());
        histogram.set_sample_sum(durations.seconds.into());
        histogram.set_bucket(bounds.iter().zip(durations.buckets).map(bucket).collect());
        metric.set_histogram(histogram);
        metric
    })
}

fn labelled(host: &Key, on_off: Option<&str>) -> Metric {
    let pair = |(name, value): (&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    };
    let labels = [("host", &*host.name), ("namespace", &*host.namespace)];
    let mut metric = Metric::default();
    metric.set_label(labels.into_iter().chain(on_off.map(|it| ("on_off", it))).map(pair).collect());
    metric
}
