//! What would follow from changes of hosts themselves, by inventory's own plan.

use futures::{StreamExt, TryStreamExt, stream};
use rackwright_mesh::{Channel, status};
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::{Consequence, GetHostRequest, Host, PreviewHostRequest};
use rackwright_proto::maintenance::v1::{HostName, Target};
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::rollout::v1::HostPlan;
use rackwright_store::Key;
use tonic::{Code, Result, Status};

use super::host_diff::differences;

const AT_ONCE: usize = 32;
/// How inventory words the consequence that stops a host.
const ERROR_PREFIX: &str = "report an error: ";
const NOT_PREVIEWED: &str = "it could not be previewed, so it counts as wiped";

/// One for each host. Fails if inventory cannot be asked.
pub(super) async fn preview(inventory: &Channel, hosts: Vec<Host>) -> Result<Vec<HostPlan>> {
    let client = HostServiceClient::new(inventory.clone());
    let plans = stream::iter(hosts).map(move |host| plan(client.clone(), host)).buffered(AT_ONCE);
    plans.try_collect().await.map_err(|failure| {
        let cause = status::describe(&failure);
        Status::new(failure.code(), format!("cannot ask the inventory service: {cause}"))
    })
}

async fn plan(mut client: HostServiceClient<Channel>, mut sent: Host) -> Result<HostPlan> {
    let metadata = sent.metadata.get_or_insert_default();
    // Under another UID, or as sent by Kubernetes, it would pass for a new host with its own status.
    (metadata.uid, metadata.origin) = (String::new(), Origin::Direct.into());
    let Key { namespace, name } = Key::of(metadata);
    let host = Some(HostName { namespace: namespace.clone(), name: name.clone() });
    let stored = match client.get_host(GetHostRequest { namespace, name }).await {
        Err(failure) if failure.code() == Code::NotFound => None,
        reply => reply?.into_inner().host,
    };
    let mut plan = HostPlan {
        target: Some(Target { host, node: None }),
        differences: differences(stored.as_ref(), &sent),
        ..HostPlan::default()
    };
    let origin = stored.as_ref().and_then(|it| Some(it.metadata.as_ref()?.origin()));
    if origin == Some(Origin::Kubernetes) && !plan.differences.is_empty() {
        let note = "the manifest is taken as the whole host, though kubectl apply keeps the fields \
                    that others have set";
        plan.notes.push(note.into());
    }

    // A pause only puts off what the manifest asks for, so it must not hide a wipe.
    let was_paused = sent.spec.as_mut().is_some_and(|spec| std::mem::take(&mut spec.paused));
    match client.preview_host(PreviewHostRequest { host: Some(sent) }).await {
        Ok(reply) => take(reply.into_inner().consequences, &mut plan),
        Err(refusal)
            if [Code::InvalidArgument, Code::FailedPrecondition].contains(&refusal.code()) =>
        {
            plan.problems.push(status::describe(&refusal));
            let message = NOT_PREVIEWED.into();
            plan.consequences.push(Consequence { message, disrupts: false, erases: true });
        }
        Err(failure) => return Err(failure),
    }
    plan.wipes = plan.consequences.iter().any(|it| it.erases);
    if was_paused && !plan.consequences.is_empty() {
        plan.obstacles.push("it is paused".into());
    }
    let is_on = stored.and_then(|it| it.status).is_some_and(|status| status.powered_on);
    let last_power_change = plan.consequences.iter().rfind(|it| it.disrupts);
    plan.reboots = is_on
        && last_power_change.is_some_and(|it| ["power on", "restart"].contains(&&*it.message));
    Ok(plan)
}

fn take(consequences: Vec<Consequence>, plan: &mut HostPlan) {
    for consequence in consequences {
        match consequence.message.strip_prefix(ERROR_PREFIX) {
            Some(error) => plan.problems.push(error.into()),
            None => plan.consequences.push(consequence),
        }
    }
}
