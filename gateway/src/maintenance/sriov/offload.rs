//! The MachineConfig that turns on OVS hardware offload in one of OpenShift's MachineConfigPools.
//!
//! Any change of its spec reboots that whole pool, so one that does the job is left as it is.

use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch as Change,
    PatchParams, Preconditions,
};
use kube::{Api, Resource, ResourceExt};
use rackwright_manifests::sriov::SriovNetworkPoolConfig;
use rackwright_manifests::sriov::keys::POOL_FINALIZER as FINALIZER;
use serde_json::{Value, json};

use crate::error::Result;
use crate::maintenance::Session;
use crate::notices::Notices;
use crate::patch::{FIELD_MANAGER, Patch, has_finalizer, post_params};

const ROLE: &str = "machineconfiguration.openshift.io/role";
/// With a config's UID, a label. It finds the MachineConfig after a change of name.
const HOLDER: &str = "offload.rackwright.io/";
const UNIT: &str = "ovs-vswitchd.service";
const SETTING: &str = "hw-offload=true";

pub async fn keep(
    session: &Session,
    config: &SriovNetworkPoolConfig,
    notices: &mut Notices,
) -> Result<()> {
    let pool = config.spec.ovs_hardware_offload_config.name.as_str();
    let is_wanted = !pool.is_empty() && config.meta().deletion_timestamp.is_none();
    if !is_wanted && !has_finalizer(config.meta(), FINALIZER) {
        return Ok(());
    }
    let mark = async |present| {
        let marking = Patch::finalizer(config.meta(), FINALIZER, present);
        marking.send(&session.cluster, config).await.map(|it| session.pool_objects.wrote(&it))
    };
    if is_wanted {
        mark(true).await?;
    }

    let infrastructure = api(session, "config.openshift.io", "Infrastructure");
    let infrastructure = infrastructure.get_opt("cluster").await?;
    let is_hosted =
        infrastructure.as_ref().map(|it| it.data["status"]["controlPlaneTopology"] == "External");
    if is_hosted == Some(false) {
        let machine_configs = api(session, "machineconfiguration.openshift.io", "MachineConfig");
        let holder = format!("{HOLDER}{}", config.uid().unwrap_or_default());
        let pool = Some(pool).filter(|pool| !matches!(*pool, "" | "master"));
        converge(&machine_configs, &holder, pool, is_wanted).await?;
    }
    if !is_wanted {
        return mark(false).await;
    }

    let why = match is_hosted {
        None => "this is not OpenShift",
        Some(true) => "a hosted cluster has none",
        Some(false) if pool == "master" => "the pool master takes none for offload",
        Some(false) => return Ok(()),
    };
    let message = format!(
        "no MachineConfig is made, as {why}; the node agent turns OVS hardware offload on by \
         itself where a NIC is in switchdev mode"
    );
    let (outbox, reason) = (&session.outbox, "NoMachineConfig");
    notices.tell::<SriovNetworkPoolConfig>(outbox, config.meta(), reason, &message, &message);
    Ok(())
}

fn api(session: &Session, group: &str, kind: &str) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
    Api::all_with(session.cluster.client.clone(), &resource)
}

async fn converge(
    api: &Api<DynamicObject>,
    holder: &str,
    pool: Option<&str>,
    is_wanted: bool,
) -> Result<()> {
    let name = pool.map(|pool| format!("00-{pool}-ovs-hw-offload"));
    if let Some((pool, name)) = pool.zip(name.as_deref()) {
        let labels = json!({ROLE: pool, holder: ""});
        match api.get_opt(name).await? {
            None if is_wanted => {
                let mut object = DynamicObject {
                    types: None,
                    metadata: Default::default(),
                    data: json!({
                        "apiVersion": "machineconfiguration.openshift.io/v1",
                        "kind": "MachineConfig",
                        "spec": spec(),
                    }),
                };
                object.metadata.name = Some(name.into());
                object
                    .labels_mut()
                    .extend([(ROLE.into(), pool.into()), (holder.into(), String::new())]);
                api.create(&post_params(), &object).await?;
            }
            None => {}
            // Upstream's operator may have made it, so it need not have the label.
            Some(found) if !is_wanted => release(api, &found, holder).await?,
            Some(found) if !turns_offload_on(&found.data["spec"]) => {
                amend(api, &found, json!({"metadata": {"labels": labels}, "spec": spec()})).await?;
            }
            Some(found) => {
                let has = |label, value| found.labels().get(label).is_some_and(|it| it == value);
                if !(has(ROLE, pool) && has(holder, "")) {
                    amend(api, &found, json!({"metadata": {"labels": labels}})).await?;
                }
            }
        }
    }
    for held in api.list(&ListParams::default().labels(holder)).await? {
        if held.metadata.name != name {
            release(api, &held, holder).await?;
        }
    }
    Ok(())
}

async fn release(api: &Api<DynamicObject>, object: &DynamicObject, holder: &str) -> Result<()> {
    if object.labels().keys().any(|label| label.starts_with(HOLDER) && label != holder) {
        return amend(api, object, json!({"metadata": {"labels": {holder: null}}})).await;
    }
    let unchanged =
        Preconditions { uid: object.uid(), resource_version: object.resource_version() };
    api.delete(&object.name_any(), &DeleteParams::default().preconditions(unchanged)).await?;
    Ok(())
}

async fn amend(api: &Api<DynamicObject>, object: &DynamicObject, mut patch: Value) -> Result<()> {
    patch["metadata"]["resourceVersion"] = json!(object.resource_version());
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    api.patch(&object.name_any(), &params, &Change::Merge(patch)).await?;
    Ok(())
}

fn spec() -> Value {
    let contents = format!(
        "[Service]\nExecStartPre=/usr/bin/ovs-vsctl --no-wait set Open_vSwitch . other_config:{SETTING}\n"
    );
    let unit =
        json!({"name": UNIT, "dropins": [{"name": "10-hw-offload.conf", "contents": contents}]});
    json!({"config": {"ignition": {"version": "3.2.0"}, "systemd": {"units": [unit]}}})
}

fn turns_offload_on(spec: &Value) -> bool {
    let units = spec["config"]["systemd"]["units"].as_array().into_iter().flatten();
    units
        .filter(|unit| unit["name"] == UNIT)
        .flat_map(|unit| unit["dropins"].as_array().into_iter().flatten())
        .any(|dropin| dropin["contents"].as_str().is_some_and(|text| text.contains(SETTING)))
}
