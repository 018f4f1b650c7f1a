//! Between a SpecialResourceModule and the API's module.

use rackwright_proto::chart::v1::{self as api, Module, ModuleSpec, VersionWatch};
use rackwright_proto::meta::v1::Origin;
use serde_json::json;

use super::{
    Chart, SpecialResourceModule, SpecialResourceModuleSpec, SpecialResourceModuleStatus, Values,
    VersionStatus, Watch, WatchSelector, document, owner_kind,
};
use crate::kubernetes::{cluster_metadata_from_proto, metadata_to_proto};

pub fn module_to_proto(module: &SpecialResourceModule, origin: Origin) -> Module {
    let (from, mut shown) = (module.spec.clone(), module.spec.clone());
    shown.chart.repository.drop_password();
    let spec = ModuleSpec {
        chart: Some(from.chart.into()),
        namespace: from.namespace,
        values_json: Values::to_json(from.set),
        watches: from.watch.into_iter().map(Into::into).collect(),
        document_json: document::write(module, json!(shown), origin),
        owner: owner_kind::<SpecialResourceModule>(origin),
        unreadable: String::new(),
    };
    let metadata = Some(metadata_to_proto(&module.metadata, origin));
    Module { metadata, spec: Some(spec), status: None }
}

pub fn module_from_proto(module: &Module) -> SpecialResourceModule {
    let from = module.spec.clone().unwrap_or_default();
    let shown = serde_json::from_str(&from.document_json).unwrap_or_default();
    let tags = document::read(&shown, "/spec/chart/tags");
    SpecialResourceModule {
        metadata: cluster_metadata_from_proto(module.metadata.clone().unwrap_or_default()),
        spec: SpecialResourceModuleSpec {
            chart: Chart { tags, ..from.chart.unwrap_or_default().into() },
            namespace: from.namespace,
            set: Values::from_json(&from.values_json),
            watch: from.watches.into_iter().map(Into::into).collect(),
        },
        status: module_status(module),
    }
}

/// `None` while the versions of this generation are not known.
pub fn module_status(module: &Module) -> Option<SpecialResourceModuleStatus> {
    let generation = module.metadata.as_ref()?.generation;
    let status = module.status.as_ref();
    let status = status.filter(|it| it.versions_known && it.observed_generation >= generation)?;
    let versions = status.versions.iter().filter(|version| version.complete).map(|version| {
        let reconciled_templates = version.done_templates.clone();
        (version.toolkit_image.clone(), VersionStatus { reconciled_templates, complete: true })
    });
    Some(SpecialResourceModuleStatus { versions: versions.collect() })
}

impl From<Watch> for VersionWatch {
    fn from(Watch { api_version, kind, name, namespace, path, selector }: Watch) -> Self {
        let convert =
            |WatchSelector { path, value, exclude }| api::WatchSelector { path, value, exclude };
        let selectors = selector.into_iter().map(convert).collect();
        Self { api_version, kind, name, namespace, path, selectors }
    }
}

impl From<VersionWatch> for Watch {
    fn from(watch: VersionWatch) -> Self {
        let VersionWatch { api_version, kind, name, namespace, path, selectors } = watch;
        let convert =
            |api::WatchSelector { path, value, exclude }| WatchSelector { path, value, exclude };
        let selector = selectors.into_iter().map(convert).collect();
        Self { api_version, kind, name, namespace, path, selector }
    }
}
