//! What the firmware service tells of a host.

use rackwright_proto::firmware::v1::assignment_service_client::AssignmentServiceClient;
use rackwright_proto::firmware::v1::bios_report_service_client::BiosReportServiceClient;
use rackwright_proto::firmware::v1::firmware_report_service_client::FirmwareReportServiceClient;
use rackwright_proto::firmware::v1::*;
use rackwright_store::Key;
use tonic::Result;

use super::{Story, found};
use crate::Peers;

pub(super) async fn story(peers: &Peers, host: &Key) -> Result<Story> {
    let mut story = Story::default();

    let Key { namespace, name } = host.clone();
    let mut client = FirmwareReportServiceClient::new(peers.firmware.clone());
    let reply = client.get_firmware_report(GetFirmwareReportRequest { namespace, name }).await;
    let report = found(reply)?.and_then(|it| it.firmware_report).unwrap_or_default();
    for part in report.log.unwrap_or_default().components {
        let Component { component, last_version_flashed: version, update_time, .. } = part;
        if version.is_empty() {
            story.happened(update_time, "FlashBegun", format!("began to update {component}"));
        } else {
            story.happened(update_time, "Flashed", format!("{component} runs {version}"));
        }
    }
    story.waits(None, "Pending", report.activity);
    story.waits(None, "Failed", report.failure);
    story.waits(None, "Unreachable", report.unreachable);

    let Key { namespace, name } = host.clone();
    let mut client = BiosReportServiceClient::new(peers.firmware.clone());
    let reply = client.get_bios_report(GetBiosReportRequest { namespace, name }).await;
    let bios = found(reply)?.and_then(|it| it.bios_report).unwrap_or_default();
    story.happened(bios.update_time, "BiosRead", "found the BIOS settings that it has now");
    for violation in
        [report.verdict, bios.verdict].into_iter().flatten().flat_map(|it| it.violations)
    {
        story.waits(None, "Invalid", violation);
    }

    let Key { namespace, name } = host.clone();
    let mut client = AssignmentServiceClient::new(peers.firmware.clone());
    let reply = client.get_assignment(GetAssignmentRequest { namespace, name }).await;
    if let Some(Assignment { metadata, spec, status }) = found(reply)?.and_then(|it| it.assignment)
    {
        let since = metadata.and_then(|it| it.create_time);
        story.assigned(since, &spec.unwrap_or_default().rollout, status.unwrap_or_default());
    }
    Ok(story)
}
