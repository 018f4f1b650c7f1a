//! A part touches only the claims that it owns.

use rackwright_mesh::Role;
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use tonic::Code;

use super::{Site, code};
use crate::support::Mesh;

#[tokio::test(flavor = "multi_thread")]
async fn a_part_touches_only_its_own_claims() {
    let site = Site::start(Mesh::builder()).await;
    let client = |role| ClaimServiceClient::new(site.as_role(role));
    let file = async |role, owner: &str, origin: Origin, validate_only| {
        let node = Some(NodeName { name: "w1".into(), ..NodeName::default() });
        let target = Some(Target { node, host: None });
        let spec = ClaimSpec { owner: owner.into(), target, passive: true, ..Default::default() };
        let metadata = Metadata { origin: origin.into(), uid: "u1".into(), ..Default::default() };
        let claim = Some(Claim { metadata: Some(metadata), spec: Some(spec), status: None });
        client(role).apply_claim(ApplyClaimRequest { claim, validate_only }).await
    };
    // Dry runs, since a service withdraws a claim of its own that it has no use for.
    for (role, owner, origin, expected) in [
        (Role::Chart, "chart", Origin::Direct, Code::Ok),
        (Role::Chart, "chart/gpu", Origin::Direct, Code::Ok),
        (Role::Chart, "charter", Origin::Direct, Code::PermissionDenied),
        (Role::Chart, "firmware", Origin::Direct, Code::PermissionDenied),
        (Role::Gateway, "repairman/a/b", Origin::Kubernetes, Code::Ok),
        (Role::Gateway, "rollout/spring", Origin::Kubernetes, Code::PermissionDenied),
        (Role::Gateway, "ada", Origin::Direct, Code::PermissionDenied),
        (Role::Admin, "firmware", Origin::Direct, Code::Ok),
    ] {
        assert_eq!(code(file(role, owner, origin, true).await), expected, "{role} for {owner}");
    }

    let filed = file(Role::Admin, "ada", Origin::Direct, false).await.unwrap().into_inner();
    let name = filed.claim.unwrap().metadata.unwrap().name;
    let release = DeleteClaimRequest { name: name.clone(), ..Default::default() };
    for role in
        [Role::Gateway, Role::Firmware, Role::Network, Role::Chart, Role::Machine, Role::Rollout]
    {
        let renew = RenewClaimRequest { name: name.clone(), ..Default::default() };
        let report = Report::Failed.into();
        let report = ReportClaimRequest { name: name.clone(), report, ..Default::default() };
        let codes = [
            code(file(role, "ada", Origin::Direct, false).await),
            code(client(role).renew_claim(renew).await),
            code(client(role).report_claim(report).await),
            code(client(role).delete_claim(release.clone()).await),
        ];
        assert_eq!(codes, [Code::PermissionDenied; 4], "{role}");
    }
    client(Role::Admin).delete_claim(release).await.unwrap();
}
