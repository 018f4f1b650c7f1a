//! One host, as each service knows it. Fields are picked one by one, so no secret slips through.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use rackwright_mesh::status;
use rackwright_proto::firmware::v1::bios_report_service_client::BiosReportServiceClient;
use rackwright_proto::firmware::v1::firmware_report_service_client::FirmwareReportServiceClient;
use rackwright_proto::firmware::v1::{GetBiosReportRequest, GetFirmwareReportRequest};
use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::inventory::v1::GetHostRequest;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::maintenance::v1::{HostName, Target};
use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
use rackwright_proto::network::v1::{GetNodeRequest, Pf};
use rackwright_proto::rollout::v1::timeline_service_client::TimelineServiceClient;
use rackwright_proto::rollout::v1::{GetTimelineRequest, Happening};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tonic::{Code, Status};

use crate::feed::linked;
use crate::session::Session;
use crate::wording::{is_at_home, seconds, words};
use crate::{App, Peers};

/// One silent service must not keep the page from showing the others.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Deserialize)]
pub struct Name {
    namespace: String,
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Section {
    Known(Value),
    Absent(()),
    /// With the cause.
    Unknown(String),
}

type Found = Result<Option<Value>, Status>;

pub async fn describe(
    State(app): State<Arc<App>>,
    _: Session,
    Query(host): Query<Name>,
) -> Json<Value> {
    let peers = &app.peers;
    let (inventory, firmware, bios, network, timeline) = tokio::join!(
        section(inventory(peers, host.clone())),
        section(firmware(peers, host.clone())),
        section(bios(peers, host.clone())),
        section(network(peers, host.clone())),
        section(timeline(peers, host)),
    );
    Json(json!({
        "inventory": inventory, "firmware": firmware, "bios": bios, "network": network,
        "timeline": timeline,
    }))
}

async fn section(call: impl Future<Output = Found>) -> Section {
    match tokio::time::timeout(PATIENCE, call).await {
        Ok(Ok(found)) => found.map_or(Section::Absent(()), Section::Known),
        Ok(Err(failure)) if failure.code() == Code::NotFound => Section::Absent(()),
        Ok(Err(failure)) => Section::Unknown(status::describe(&failure)),
        Err(_) => Section::Unknown("it did not answer in time".into()),
    }
}

fn each<T>(items: &[T], show: impl Fn(&T) -> Value) -> Value {
    items.iter().map(show).collect()
}

async fn inventory(peers: &Peers, Name { namespace, name }: Name) -> Found {
    let mut service = HostServiceClient::new(peers.inventory.clone());
    let host = service.get_host(GetHostRequest { namespace, name }).await?.into_inner().host;
    Ok(host.map(|host| {
        let status = host.status.unwrap_or_default();
        json!({
            "description": host.spec.unwrap_or_default().description,
            "health": words(status.health().as_str_name(), "HEALTH_"),
            "warnings": status.warnings,
            "hardware": status.hardware.map(hardware),
        })
    }))
}

fn hardware(hardware: Hardware) -> Value {
    let (system, cpu) =
        (hardware.system_vendor.unwrap_or_default(), hardware.cpu.unwrap_or_default());
    json!({
        "vendor": system.manufacturer, "model": system.product_name,
        "serial": system.serial_number, "cpu": cpu.model, "threads": cpu.count, "arch": cpu.arch,
        "memoryMebibytes": hardware.ram_mebibytes,
        "disks": each(&hardware.disks, |disk| json!({
            "name": disk.name, "model": disk.model, "bytes": disk.size_bytes,
            "type": words(disk.r#type().as_str_name(), "DISK_TYPE_"), "serial": disk.serial_number,
        })),
        "nics": each(&hardware.nics, |nic| json!({
            "name": nic.name, "mac": nic.mac, "ip": nic.ip, "gbps": nic.speed_gbps,
        })),
        "gpus": each(&hardware.gpus, |gpu| format!("{} {}", gpu.vendor, gpu.model).into()),
    })
}

async fn firmware(peers: &Peers, Name { namespace, name }: Name) -> Found {
    let mut service = FirmwareReportServiceClient::new(peers.firmware.clone());
    let reply = service.get_firmware_report(GetFirmwareReportRequest { namespace, name }).await?;
    Ok(reply.into_inner().firmware_report.map(|report| {
        json!({
            "activity": report.activity, "failure": report.failure,
            "unreachable": report.unreachable,
            "components": each(&report.log.unwrap_or_default().components, |part| json!({
                "name": part.component, "version": part.current_version,
                "initial": part.initial_version, "flashed": seconds(part.update_time),
            })),
        })
    }))
}

async fn bios(peers: &Peers, Name { namespace, name }: Name) -> Found {
    let mut service = BiosReportServiceClient::new(peers.firmware.clone());
    let reply = service.get_bios_report(GetBiosReportRequest { namespace, name }).await?;
    Ok(reply.into_inner().bios_report.map(|report| {
        json!({
            "settings": report.settings,
            "drift": each(&report.drift, |it| json!([it.name, it.current, it.wanted])),
        })
    }))
}

async fn network(peers: &Peers, Name { namespace, name }: Name) -> Found {
    let target = Target { host: Some(HostName { namespace, name }), node: None };
    let units = linked(&peers.maintenance, vec![target]).await?;
    // SR-IOV is managed in the home cluster only.
    let Some(node) = units.into_iter().find_map(|unit| unit.target?.node).filter(is_at_home) else {
        return Ok(None);
    };
    let request = GetNodeRequest { namespace: String::new(), name: node.name.clone() };
    let reply = NodeServiceClient::new(peers.network.clone()).get_node(request).await?;
    Ok(reply.into_inner().node.and_then(|it| it.status).map(|status| {
        let nics = status.nics.unwrap_or_default();
        json!({
            "node": node.name, "activity": status.activity, "failure": nics.sync_error,
            "ports": each(&nics.interfaces, port),
        })
    }))
}

fn port(port: &Pf) -> Value {
    json!({
        "name": port.name, "address": port.pci_address, "driver": port.driver,
        "count": port.num_vfs, "capacity": port.total_vfs,
        "vfs": each(&port.vfs, |vf| json!({
            "id": vf.id, "address": vf.pci_address, "name": vf.name, "driver": vf.driver,
            "mac": vf.mac,
        })),
    })
}

async fn timeline(peers: &Peers, Name { namespace, name }: Name) -> Found {
    let mut service = TimelineServiceClient::new(peers.rollout.clone());
    let reply = service.get_timeline(GetTimelineRequest { namespace, name }).await?.into_inner();
    let line = |it: &Happening| {
        json!({
            "time": seconds(it.time), "service": it.service, "reason": it.reason,
            "message": it.message,
        })
    };
    Ok(Some(json!({
        "happenings": each(&reply.happenings, line), "waits": each(&reply.waits, line),
        "gaps": reply.gaps,
    })))
}
