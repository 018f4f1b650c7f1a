//! Makes one call to the agent.

use rackwright_moc::wire::compute::VirtualMachine;
use rackwright_moc::wire::network::{LoadBalancer, NetworkInterface, VirtualNetwork};
use rackwright_moc::wire::security::KeyVault;
use rackwright_moc::wire::storage::VirtualHardDisk;
use rackwright_moc::wire::{ErrorCode, ProvisionState};
use rackwright_moc::{Agent, Error, Resource};

use super::part::with_resource;
use super::{Answer, Call, Item, Part, Place, Verb};

pub async fn perform(agent: &Agent, call: &Call) -> Result<Answer, Error> {
    match &call.verb {
        Verb::Look => {
            let probe = call.place.probe(call.part);
            let mut found =
                with_resource!(&probe, |it, wrap| agent.get(it.clone()).await?.map(wrap));
            if let Some(Item::Vm(machine)) = &mut found
                && let Some(guest) = &mut machine.guest
            {
                guest.custom_data = String::new();
            }
            Ok(Answer::Seen(found.map(Box::new)))
        }
        Verb::Post(item) => {
            with_resource!(item, |it, _| agent.post(it.clone()).await).map(|()| Answer::Written)
        }
        Verb::Delete(item) => {
            with_resource!(item, |it, _| agent.delete(it.clone()).await).map(|()| Answer::Written)
        }
        Verb::Census if call.part == Part::Group => in_group(agent, &call.place.group).await,
        Verb::Census => on_network(agent, &call.place).await,
    }
}

async fn in_group(agent: &Agent, group: &str) -> Result<Answer, Error> {
    let kinds = [
        names::<VirtualMachine>(agent, group, "virtual machine", |_| true).await?,
        names::<NetworkInterface>(agent, group, "NIC", |_| true).await?,
        names::<VirtualHardDisk>(agent, group, "disk", |_| true).await?,
        names::<LoadBalancer>(agent, group, "load balancer", |_| true).await?,
        names::<KeyVault>(agent, group, "key vault", |_| true).await?,
        names::<VirtualNetwork>(agent, group, "network", |_| true).await?,
    ];
    Ok(Answer::Contents(kinds.concat()))
}

/// Of users in other groups, only the agent's refusal can tell.
async fn on_network(agent: &Agent, place: &Place) -> Result<Answer, Error> {
    let is_on = |network: &str| network.eq_ignore_ascii_case(&place.vnet);
    let nic = |it: &NetworkInterface| it.ip_configurations.iter().any(|ip| is_on(&ip.network));
    let balancer = |it: &LoadBalancer| is_on(&it.network);
    let (mut groups, mut users) = (vec![&place.group, &place.vnet_group], Vec::new());
    groups.dedup();
    for group in groups {
        users.extend(names(agent, group, "NIC", nic).await?);
        users.extend(names(agent, group, "load balancer", balancer).await?);
    }
    Ok(Answer::Contents(users))
}

async fn names<R: Resource>(
    agent: &Agent,
    group: &str,
    kind: &str,
    counts: impl Fn(&R) -> bool,
) -> Result<Vec<String>, Error> {
    let all = agent.list::<R>(group).await?;
    let mut names = Vec::new();
    for user in all.iter().filter(|it| counts(it)) {
        let name = format!("{kind} {}", user.name());
        match user.status().and_then(|it| it.provisioning).unwrap_or_default().current() {
            ProvisionState::Deleted => {}
            // The answer is about to change.
            ProvisionState::Deleting | ProvisionState::DeletePending => {
                let message = format!("{name} is being removed");
                return Err(Error::Refused { code: ErrorCode::PendingState, message });
            }
            _ => names.push(name),
        }
    }
    Ok(names)
}
