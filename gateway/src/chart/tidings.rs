//! The events that a resource's status calls for.

use rackwright_proto::chart::v1::{Module, Phase, Preflight, Reason, Release};
use rackwright_proto::meta::v1::Metadata;

#[derive(Debug, PartialEq)]
pub struct Tiding {
    pub reason: &'static str,
    pub message: String,
    pub is_warning: bool,
}

impl Tiding {
    /// `None` if there is nothing to say.
    pub fn new(reason: &'static str, message: String, is_warning: bool) -> Option<Self> {
        (!message.is_empty()).then_some(Self { reason, message, is_warning })
    }
}

pub fn of_release(release: &Release) -> Vec<Tiding> {
    let status = release.status.as_ref();
    let Some(status) =
        status.filter(|it| is_current(release.metadata.as_ref(), it.observed_generation))
    else {
        return Vec::new();
    };
    let roll = status.roll.as_ref().and_then(|roll| {
        let reason = if roll.halted { "RollHalted" } else { "Rolling" };
        let message = match (&*roll.message, &roll.working_nodes[..]) {
            ("", []) => String::new(),
            ("", nodes) => format!("replacing the driver on {}", nodes.join(", ")),
            (message, _) => message.into(),
        };
        Tiding::new(reason, message, roll.halted)
    });
    let phase = of_phase(status.phase(), status.reason(), &status.message);
    [phase, of_warnings(&status.warnings), roll].into_iter().flatten().collect()
}

pub fn of_module(module: &Module) -> Vec<Tiding> {
    let status = module.status.as_ref();
    let Some(status) =
        status.filter(|it| is_current(module.metadata.as_ref(), it.observed_generation))
    else {
        return Vec::new();
    };
    let phase = match status.phase() {
        Phase::Ready => {
            let versions = Vec::from_iter(status.versions.iter().map(|it| &*it.openshift_version));
            let message = match &versions[..] {
                [] => "no watched object names a version".into(),
                versions => format!("complete for {}", versions.join(", ")),
            };
            Tiding::new("Ready", message, false)
        }
        phase => of_phase(phase, status.reason(), &status.message),
    };
    [phase, of_warnings(&status.warnings)].into_iter().flatten().collect()
}

pub fn of_preflight(preflight: &Preflight) -> Vec<Tiding> {
    let status = preflight.status.as_ref();
    let Some(status) =
        status.filter(|it| is_current(preflight.metadata.as_ref(), it.observed_generation))
    else {
        return Vec::new();
    };
    // The reasons in the status have a fixed wording, which leaves out the cause.
    let detailed = status.findings.iter().filter(|finding| !finding.detail.is_empty());
    let causes = Vec::from_iter(detailed.map(|it| format!("{}: {}", it.release, it.detail)));
    let image = Tiding::new("UpdateImageUnreadable", status.error.clone(), true);
    [image, Tiding::new("NotVerified", causes.join("; "), true)].into_iter().flatten().collect()
}

fn of_phase(phase: Phase, reason: Reason, message: &str) -> Option<Tiding> {
    let reason = match (phase, reason) {
        (Phase::Progressing, _) => "Waiting",
        (Phase::Errored, Reason::ChartFailure) => "ChartFailure",
        (Phase::Errored, Reason::DependencyChartFailure) => "DependencyChartFailure",
        (Phase::Errored, _) => "FailedToDeployChart",
        _ => return None,
    };
    Tiding::new(reason, message.into(), phase == Phase::Errored)
}

fn of_warnings(warnings: &[String]) -> Option<Tiding> {
    Tiding::new("ChartWarning", warnings.join("; "), true)
}

pub fn is_current(metadata: Option<&Metadata>, observed_generation: i64) -> bool {
    metadata.is_some_and(|metadata| observed_generation >= metadata.generation)
}
