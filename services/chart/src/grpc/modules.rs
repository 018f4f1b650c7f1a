//! `ModuleService`.

use std::time::SystemTime;

use rackwright_proto::chart::v1::module_service_server::ModuleService;
use rackwright_proto::chart::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::chart::check_module;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Proto, resource_service};
use tonic::Result;

use crate::record::ModuleRecord;

pub struct ModuleApi {
    pub verbs: Verbs<Modules>,
}

resource_service! {
    impl ModuleService, for ModuleApi;
    fields: module, modules;
    apply_module(ApplyModuleRequest) -> ApplyModuleResponse;
    delete_module(DeleteModuleRequest) -> DeleteModuleResponse;
    get_module(GetModuleRequest) -> GetModuleResponse;
    list_modules(ListModulesRequest) -> ListModulesResponse;
    watch_modules(WatchModulesRequest) -> WatchModulesStream<WatchModulesResponse>;
}

pub struct Modules;

impl View for Modules {
    type Record = ModuleRecord;
    type Message = Module;

    fn view(&self, module: &ModuleRecord, _: Reader) -> Module {
        let mut spec = module.spec.0.clone();
        super::hide_credentials(&mut spec.chart);
        Module { metadata: None, spec: Some(spec), status: Some(module.status.0.clone()) }
    }

    fn conceal(module: &mut Module) {
        if let Some(spec) = &mut module.spec {
            spec.values_json.clear();
            spec.document_json.clear();
        }
    }
}

impl Kind for Modules {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &Module,
        current: Option<&ModuleRecord>,
        _: SystemTime,
    ) -> Result<ModuleRecord> {
        let spec = sent.spec.clone().unwrap_or_default();
        super::admit(&metadata, spec.owner.as_ref(), check_module(&metadata.name, &spec))?;
        let (metadata, spec) = (Proto(metadata), Proto(spec));
        Ok(ModuleRecord { metadata, spec, ..current.cloned().unwrap_or_default() })
    }

    fn same_spec(a: &ModuleRecord, b: &ModuleRecord) -> bool {
        a.spec == b.spec
    }
}
