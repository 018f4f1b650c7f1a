//! `NetworkService`.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::network_service_server::NetworkService;
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Proto, resource_service};
use tonic::Result;

use super::{objections, outside_namespace, refuse_if_direct};
use crate::State;
use crate::record::NetworkRecord;

pub struct NetworkApi {
    pub verbs: Verbs<Networks>,
}

resource_service! {
    impl NetworkService, for NetworkApi;
    fields: network, networks;
    apply_network(ApplyNetworkRequest) -> ApplyNetworkResponse;
    delete_network(DeleteNetworkRequest) -> DeleteNetworkResponse;
    get_network(GetNetworkRequest) -> GetNetworkResponse;
    list_networks(ListNetworksRequest) -> ListNetworksResponse;
    watch_networks(WatchNetworksRequest) -> WatchNetworksStream<WatchNetworksResponse>;
}

pub struct Networks(pub Arc<State>);

impl View for Networks {
    type Record = NetworkRecord;
    type Message = Network;

    fn view(&self, network: &NetworkRecord, _: Reader) -> Network {
        let attachment =
            network.rendered.as_deref().filter(|_| network.rival.is_none()).map(|it| Attachment {
                resource_name: format!("{}/{}", self.0.options.resource_prefix, it.resource_name),
                ..it.clone()
            });
        let error = taken(network)
            .filter(|_| network.error.is_empty())
            .unwrap_or_else(|| network.error.clone());
        let status =
            NetworkStatus { attachment, error, observed_generation: network.metadata.generation };
        Network { metadata: None, spec: Some(network.spec.0.clone()), status: Some(status) }
    }
}

impl Kind for Networks {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Network,
        current: Option<&NetworkRecord>,
        _: SystemTime,
    ) -> Result<NetworkRecord> {
        let spec = sent.spec.clone().unwrap_or_default();
        let (rendered, mut refusals) = match self.render(&metadata, &spec) {
            Ok(attachment) => (Some(Proto(attachment)), Vec::new()),
            Err(refusals) => (current.and_then(|it| it.rendered.clone()), refusals),
        };
        let causes: Vec<_> =
            refusals.iter().map(|it| format!("{}: {}", it.field, it.message)).collect();
        let (metadata, spec) = (Proto(metadata), Proto(spec));
        let mut network =
            NetworkRecord { metadata, spec, rendered, error: causes.join("; "), rival: None };
        network.rival = network.find_rival(&self.0.networks);
        refusals.extend(
            taken(&network)
                .map(|message| Objection { field: "spec.attachment_name".into(), message }),
        );
        refuse_if_direct(&network.metadata, || refusals)?;
        Ok(network)
    }

    fn same_spec(a: &NetworkRecord, b: &NetworkRecord) -> bool {
        a.spec == b.spec
    }
}

impl Networks {
    fn render(
        &self,
        metadata: &Metadata,
        spec: &NetworkSpec,
    ) -> Result<Attachment, Vec<Objection>> {
        if let Some(objection) = outside_namespace(metadata, &self.0) {
            return Err(vec![objection]);
        }
        let given_or =
            |given: &String, own: &String| if given.is_empty() { own } else { given }.clone();
        let name = given_or(&spec.attachment_name, &metadata.name);
        Ok(Attachment {
            config: sriov::cni_config(&name, spec).map_err(objections)?,
            name,
            namespace: given_or(&spec.attachment_namespace, &metadata.namespace),
            resource_name: spec.resource_name.clone(),
        })
    }
}

fn taken(network: &NetworkRecord) -> Option<String> {
    Some(format!(
        "the attachment {} belongs to the older network {}",
        network.target()?,
        network.rival.as_ref()?
    ))
}
