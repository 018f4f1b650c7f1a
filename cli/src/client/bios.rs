//! A host's BIOS settings, with what its schema says of them.

use std::collections::BTreeMap;
use std::rc::Rc;

use rackwright_proto::firmware::v1::{GetBiosReportRequest, GetBiosSchemaRequest};
use rackwright_proto::hardware::v1::BiosAttribute;
use rackwright_store::Key;
use tonic::Status;

use super::{Server, found};

pub type Attributes = Rc<BTreeMap<String, BiosAttribute>>;

pub struct Bios {
    /// Nothing is known until the BMC has been read.
    pub is_read: bool,
    pub settings: BTreeMap<String, String>,
    pub attributes: Attributes,
}

impl Bios {
    /// `None` unless there is such a host, with a BMC. `schemas` keeps those that were fetched.
    pub async fn of(
        server: &Server,
        host: &Key,
        schemas: &mut BTreeMap<Key, Attributes>,
    ) -> Result<Option<Self>, Status> {
        let Key { namespace, name } = host.clone();
        let request = GetBiosReportRequest { namespace, name };
        let reply = found(server.bios_reports().get_bios_report(request).await)?;
        let Some(report) = reply.and_then(|reply| reply.into_inner().bios_report) else {
            return Ok(None);
        };
        let schema = Key::new(&host.namespace, &report.schema);
        if !report.schema.is_empty() && !schemas.contains_key(&schema) {
            let Key { namespace, name } = schema.clone();
            let request = GetBiosSchemaRequest { namespace, name };
            let reply = server.bios_schemas().get_bios_schema(request).await?.into_inner();
            schemas.insert(schema.clone(), reply.bios_schema.unwrap_or_default().attributes.into());
        }
        let attributes = schemas.get(&schema).cloned().unwrap_or_default();
        Ok(Some(Self { is_read: report.registered, settings: report.settings, attributes }))
    }
}
