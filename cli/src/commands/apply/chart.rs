//! What `rackwright apply` sends for the chart kinds.

use rackwright_manifests::sro::{Object, module_to_proto, preflight_to_proto, release_to_proto};
use rackwright_manifests::{Document, Manifest};
use rackwright_proto::chart::v1::{ApplyModuleRequest, ApplyPreflightRequest, ApplyReleaseRequest};
use rackwright_proto::meta::v1::{Effect, Origin};
use tonic::Status;

use crate::client::Server;
use crate::kinds::{Kind, MODULE, PREFLIGHT, RELEASE};

type Entry<'a> = (&'a Document, &'a Object);

/// Each release comes after its dependencies, since the service makes up one that is missing.
/// Preflights come last, so that they find the releases.
pub fn in_order(documents: &[Document]) -> Vec<Entry<'_>> {
    let objects = documents.iter().filter_map(|document| match &document.manifest {
        Manifest::Sro(object) => Some((document, &**object)),
        _ => None,
    });
    let (mut waiting, others): (Vec<_>, Vec<_>) =
        objects.partition(|(_, object)| matches!(object, Object::Release(_)));
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_free = |(_, object): &Entry| {
            !waiting.iter().any(|(other, _)| depends_on(object, &other.object.name))
        };
        // In a cycle none is free, which the service reports.
        let next = waiting.iter().position(is_free).unwrap_or_default();
        ordered.push(waiting.remove(next));
    }
    ordered.extend(others);
    ordered
}

fn depends_on(object: &Object, name: &str) -> bool {
    matches!(object, Object::Release(release)
        if release.spec.dependencies.iter().any(|it| it.chart.name == name))
}

pub fn kind(object: &Object) -> &'static Kind {
    match object {
        Object::Release(_) => &RELEASE,
        Object::Module(_) => &MODULE,
        Object::Preflight(_) => &PREFLIGHT,
    }
}

pub async fn send(server: &Server, object: &Object, validate_only: bool) -> Result<Effect, Status> {
    Ok(match object {
        Object::Release(resource) => {
            let release = Some(release_to_proto(resource, Origin::Direct));
            let request = ApplyReleaseRequest { release, validate_only };
            server.releases().apply_release(request).await?.get_ref().effect()
        }
        Object::Module(resource) => {
            let module = Some(module_to_proto(resource, Origin::Direct));
            let request = ApplyModuleRequest { module, validate_only };
            server.modules().apply_module(request).await?.get_ref().effect()
        }
        Object::Preflight(resource) => {
            let preflight = Some(preflight_to_proto(resource, Origin::Direct));
            let request = ApplyPreflightRequest { preflight, validate_only };
            server.preflights().apply_preflight(request).await?.get_ref().effect()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_come_first_and_a_cycle_loses_nothing() {
        let release = |(name, dependency)| {
            let chart = |name| {
                format!("{{name: {name}, version: '1', repository: {{name: r, url: 'cm://a/b'}}}}")
            };
            format!(
                "---\napiVersion: sro.openshift.io/v1beta1\nkind: SpecialResource\n\
                 metadata: {{name: {name}}}\n\
                 spec: {{namespace: a, chart: {}, dependencies: [{{chart: {}}}]}}\n",
                chart(name),
                chart(dependency)
            )
        };
        let pairs = [("c1", "c2"), ("c2", "c1"), ("top", "mid"), ("mid", "low"), ("low", "absent")];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, pairs.map(release).concat()).unwrap();
        let paths = [file.path().to_owned()];
        let documents = rackwright_manifests::read(&paths, &Default::default()).unwrap();
        let names: Vec<_> = in_order(&documents).iter().map(|(it, _)| &*it.object.name).collect();
        assert_eq!(names, ["low", "mid", "top", "c1", "c2"]);
    }
}
