//! The SpecialResource that is made for a dependency that has none.

use rackwright_proto::chart::v1::MissingDependency;

use super::{Chart, Object, SpecialResource, SpecialResourceSpec, document};
use crate::{Manifest, Options, read_bytes};

/// Made from the manifest in the dependency's chart, or else from `parent`'s reference to it.
pub fn missing_dependency(
    parent: &SpecialResource,
    missing: &MissingDependency,
) -> Result<SpecialResource, String> {
    let name = &missing.name;
    let mut charts = parent.spec.dependencies.iter().map(|dependency| &dependency.chart);
    let chart = charts.find(|chart| chart.name == *name).ok_or("it is no dependency")?;
    if missing.manifest.is_empty() {
        return Ok(minimal(chart.clone()));
    }
    let file = format!("{name}.yaml");
    let options = Options { admit: false, ..Options::default() };
    let documents = read_bytes(&file, missing.manifest.as_bytes(), &options)
        .map_err(|errors| errors.0.first().map(ToString::to_string).unwrap_or_default())?;
    if let [only] = &documents[..]
        && let Manifest::Sro(object) = &only.manifest
        && let Object::Release(child) = &**object
        && only.object.name == *name
    {
        let metadata = document::authored(&child.metadata);
        return Ok(SpecialResource { metadata, spec: child.spec.clone(), status: None });
    }
    Err(format!("{file} in its chart must hold one SpecialResource, named {name}"))
}

fn minimal(mut chart: Chart) -> SpecialResource {
    let repository = &mut chart.repository;
    repository.drop_password();
    for credential in
        [&mut repository.username, &mut repository.cert_file, &mut repository.key_file]
    {
        credential.clear();
    }
    let name = chart.name.clone();
    SpecialResource::new(
        &name,
        SpecialResourceSpec { chart, namespace: name.clone(), ..Default::default() },
    )
}
