//! Sample values that `buf convert` encoded with the definitions of microsoft/moc v0.25.0.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;

use crate::Resource;
use crate::wire::compute::*;
use crate::wire::group::*;
use crate::wire::network::*;
use crate::wire::security::*;
use crate::wire::storage::*;
use crate::wire::{Error, ErrorCode, Operation, ProvisionState, Provisioning, Status, Version};

#[track_caller]
fn check<M: Message + Default + PartialEq + std::fmt::Debug>(expected: M, encoded: &str) {
    let bytes = BASE64_STANDARD.decode(encoded).unwrap();
    assert_eq!(M::decode(bytes.as_slice()).unwrap(), expected);
}

fn status() -> Status {
    Status { version: Some(Version { number: "7".into() }), ..Status::default() }
}

/// The deletion of a resource with a name, a scope, a tag, a version and the given fields.
macro_rules! deletion {
    ($batch:ident of $kind:ident { $($field:ident: $value:expr),* }) => {{
        let (status, tags) = (Some(status()), Some([("k", "v")].into_iter().collect()));
        let item = $kind { $($field: $value,)* status, tags, ..$kind::named("g", "n") };
        $batch { items: vec![item], operation: Operation::Delete.into() }
    }};
}

#[test]
fn a_virtual_machine_is_decoded() {
    let reference = |name: &str| Some(Reference { group: "g".into(), name: name.into() });
    let machine = VirtualMachine {
        name: "n".into(),
        id: "id".into(),
        storage: Some(Storage {
            os_disk: Some(Name { name: "disk".into() }),
            image: "image".into(),
            container: "box".into(),
        }),
        guest: Some(Guest {
            computer_name: "host".into(),
            administrator: Some(User { name: "user".into() }),
            custom_data: "data".into(),
            public_keys: vec![PublicKey { line: "key".into() }],
            system: System::Linux.into(),
            linux: Some(LinuxSettings { disable_password_authentication: true }),
            windows: Some(WindowsSettings { remote_desktop: Some(Defaults {}) }),
        }),
        network: Some(Attachments { interfaces: vec![Name { name: "nic".into() }] }),
        group: "g".into(),
        status: Some(Status {
            provisioning: Some(Provisioning { current: ProvisionState::CreateFailed.into() }),
            last_error: Some(Error {
                message: "full".into(),
                code: ErrorCode::OutOfCapacity.into(),
            }),
            ..status()
        }),
        purpose: Purpose::LoadBalancer.into(),
        hardware: Some(Hardware {
            size: 5,
            gpus: vec![Gpu { assignment: GpuAssignment::Default.into() }],
        }),
        power: Power::Off.into(),
        security: Some(Defaults {}),
        tags: Some([("k", "v")].into_iter().collect()),
        guest_agent: Some(Defaults {}),
        availability_set: reference("set"),
        placement_group: reference("place"),
    };
    check(
        VirtualMachineBatch { items: vec![machine], operation: Operation::Post.into() },
        "CpkBCgFuEgJpZBoUCgYKBGRpc2saBWltYWdlIgNib3giJQoEaG9zdBIGCgR1c2VyIgRkYXRh\
         KgUKA2tleTABQgIIAUoCGgAqBwoFCgNuaWM6AWdCExICCAMaCAoEZnVsbBAPIgMKATdYAWIG\
         CAUiAggDcAJ6AIIBCAoGCgFrEgF2igEAmgEICgFnEgNzZXSqAQoKAWcSBXBsYWNlEAE=",
    );
}

#[test]
fn the_other_resources_are_decoded() {
    check(deletion!(GroupBatch of Group {}), "ChcKAW4aBSIDCgE3IgFnKggKBgoBaxIBdhAC");
    check(
        deletion!(VirtualNetworkBatch of VirtualNetwork { kind: NetworkKind::Transparent.into() }),
        "ChkKAW4oAToBZ0IFIgMKATdiCAoGCgFrEgF2EAI=",
    );
    let backend_pools = vec!["a".into(), "b".into()];
    let ip = IpConfiguration {
        address: "ip".into(),
        network: "net".into(),
        primary: true,
        backend_pools,
    };
    check(
        deletion!(NetworkInterfaceBatch of NetworkInterface {
            attached_to: "vm".into(), ip_configurations: vec![ip]
        }),
        "Ci4KAW4iEQoCaXAaA25ldCABKgFhKgFiQgFnUgUiAwoBN1oCdm1qCAoGCgFrEgF2EAI=",
    );
    let rule = Rule { frontend_port: 443, backend_port: 6443, protocol: Protocol::Tcp.into() };
    check(
        deletion!(LoadBalancerBatch of LoadBalancer {
            frontend_ip: "ip".into(), backend_pools: vec!["a".into()], network: "net".into(),
            rules: vec![rule], replication_count: 2
        }),
        "Ci8KAW4aAmlwIgFhKgNuZXQyCAi7AxCrMhgBQgFnUgUiAwoBN1oICgYKAWsSAXZgAhAC",
    );
    check(
        deletion!(VirtualHardDiskBatch of VirtualHardDisk {
            container: "box".into(), attached_to: "vm".into()
        }),
        "CiIKAW4aA2JveCoFIgMKATdyAnZtkgEBZ7oBCAoGCgFrEgF2EAI=",
    );
    check(deletion!(KeyVaultBatch of KeyVault {}), "ChcKAW4iAWcqBSIDCgE3WggKBgoBaxIBdhAC");
    check(
        deletion!(SecretBatch of Secret { value: "text".into(), vault: "vault".into() }),
        "CiQKAW4iBHRleHQyBXZhdWx0OgFnQgUiAwoBN1oICgYKAWsSAXYQAg==",
    );
}

#[test]
fn a_login_and_a_renewal_are_decoded() {
    let identity = Identity { name: "n".into(), certificates: [("".into(), "csr".into())].into() };
    check(LoginQuery { identity: Some(identity) }, "CgwKAW5iBwoAEgNjc3I=");
    check(LoginReply { certificate: "cert".into() }, "CgRjZXJ0EgIIAQ==");

    let requests = vec![SigningRequest {
        name: "cn".into(),
        pem: "csr".into(),
        old_certificate: "old".into(),
    }];
    let operation = CertificateOperation::Renew.into();
    check(
        RenewalQuery { identity: "n".into(), requests, operation },
        "CgFuEg4KAmNuEgNjc3IaA29sZCCSAw==",
    );
    check(
        RenewalReply { certificates: vec![Certificate { pem: "cert".into() }] },
        "CgkKAW4qBGNlcnQSAggB",
    );
}
