use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::*;
use crate::node::fake_host::{FakeHost, fails, prints};

const WANTED: [&str; 3] = ["intel_iommu=on", "iommu=pt", "pci=realloc"];
const PROGRAM: &str = "/var/lib/rackwright/bin/rackwright-agent";
const PRE: &str = "/etc/systemd/system/sriov-config.service";

/// A host with these files, on which every program prints `answer`.
fn host_with(files: &[&str], answer: &'static str) -> FakeHost {
    let fake = FakeHost::new(move |_| prints(answer));
    for file in files {
        fake.host.write(file, "").unwrap();
    }
    fake
}

fn missing(fake: &FakeHost, command_line: &str) -> Vec<String> {
    fake.host.write("/proc/cmdline", command_line).unwrap();
    missing_kernel_arguments(&fake.host, &WANTED).unwrap()
}

fn add(fake: &FakeHost, arguments: &[&str]) -> Vec<String> {
    let arguments: Vec<_> = arguments.iter().map(|&it| it.to_owned()).collect();
    add_kernel_arguments(&fake.host, &arguments).unwrap();
    fake.take_calls()
}

#[test]
fn reads_the_command_line_as_the_kernel_does() {
    let fake = host_with(&["/usr/sbin/grubby"], "");
    assert!(missing(&fake, "ro intel_iommu=sm_on,on iommu=pt pci=noaer,realloc=on\n").is_empty());
    assert_eq!(missing(&fake, "amd_iommu=pt intel_iommu=off pci=realloc=off -- iommu=pt"), WANTED);
    assert!(fake.take_calls().is_empty());
}

#[test]
fn nothing_is_missing_that_cannot_be_added_or_is_not_needed() {
    assert!(missing(&host_with(&[], ""), "ro").is_empty());
    assert!(missing(&host_with(&["/usr/sbin/update-grub"], ""), "ro").is_empty());
    let with_iommu = host_with(&["/usr/sbin/grubby", "/sys/kernel/iommu_groups/0/type"], "");
    assert_eq!(missing(&with_iommu, "ro"), ["pci=realloc"]);
}

#[test]
fn rpm_ostree_gets_what_the_next_deployment_lacks() {
    let fake = host_with(&["/run/ostree-booted", "/usr/sbin/grubby"], "rw iommu=pt\n");
    let append = "rpm-ostree kargs --append=intel_iommu=on --append=pci=realloc";
    assert_eq!(add(&fake, &WANTED), ["rpm-ostree kargs", append]);
    assert_eq!(add(&fake, &["iommu=pt"]), ["rpm-ostree kargs"]);
}

#[test]
fn grubby_keeps_the_values_that_an_argument_has() {
    let entry = "index=0\nkernel=\"/boot/vmlinuz\"\nargs=\"ro pci=noaer iommu=pt\"\n";
    let mut calls = add(&host_with(&["/usr/sbin/grubby"], entry), &WANTED);
    calls.retain(|call| call != "grubby --info=DEFAULT");
    let update = |argument| format!("grubby --update-kernel=DEFAULT --args={argument}");
    assert_eq!(calls, [update("intel_iommu=on"), update("pci=noaer,realloc")]);
}

#[test]
fn the_drop_in_for_grub_adds_each_argument_once() {
    let fake = host_with(&["/usr/sbin/update-grub", "/boot/grub/grub.cfg"], "");
    assert_eq!(add(&fake, &WANTED[..2]), ["update-grub"]);
    assert_eq!(add(&fake, &WANTED[1..]), ["update-grub"]);
    let error = add_kernel_arguments(&fake.host, &["a=\"b c\"".into()]).unwrap_err();
    assert!(error.to_string().ends_with("is no plain kernel argument"));

    let sourced = Command::new("sh")
        .args(["-c", r#"GRUB_CMDLINE_LINUX=quiet; . "$0"; printf %s "$GRUB_CMDLINE_LINUX""#])
        .arg(fake.host.path("/etc/default/grub.d/99-rackwright.cfg"))
        .output()
        .unwrap();
    assert_eq!(sourced.stdout, b"quiet intel_iommu=on iommu=pt pci=realloc");
}

#[test]
fn installs_enables_and_removes_the_units() {
    let fake = host_with(&[], "");
    let host = &fake.host;
    units::install(host, b"old").unwrap();
    units::install(host, b"new").unwrap();
    assert_eq!(host.read(PROGRAM).unwrap().unwrap(), "new");
    assert_eq!(fs::metadata(host.path(PROGRAM)).unwrap().permissions().mode() & 0o777, 0o755);
    let wants = host.path("/etc/systemd/system/multi-user.target.wants");
    for (name, phase) in [("sriov-config", "pre"), ("sriov-config-post-network", "post")] {
        let file = fs::read_link(wants.join(format!("{name}.service"))).unwrap();
        let text = host.read(file.to_str().unwrap()).unwrap().unwrap();
        assert!(text.contains(&format!("ExecStart={PROGRAM} apply-saved --phase {phase}\n")));
    }

    remove_units(host).unwrap();
    assert_eq!(fs::read_dir(wants).unwrap().count(), 0);
    assert!(!host.path(PRE).exists() && !host.path(PROGRAM).exists());

    host.write(PRE, "somebody else's").unwrap();
    remove_units(host).unwrap();
    assert!(host.path(PRE).exists());
}

#[test]
fn installs_no_unit_for_a_program_that_does_not_run_on_the_host() {
    let fake = FakeHost::new(|_| fails("version `GLIBC_2.34' not found"));
    let error = units::install(&fake.host, b"").unwrap_err();
    assert!(format!("{error:#}").contains("GLIBC_2.34"));
    assert!(!fake.host.path(PRE).exists());
}

#[test]
fn a_restart_stops_the_kubelet_first_and_says_when_it_cannot_start() {
    let fake = host_with(&[], "");
    restart(&fake.host).unwrap();
    let call = fake.take_calls().concat();
    assert!(call.starts_with("systemd-run "), "{call}");
    assert!(call.ends_with("systemctl stop kubelet.service; systemctl reboot"), "{call}");
    let error = restart(&FakeHost::new(|_| None).host).unwrap_err();
    assert!(error.to_string().ends_with("the program is not installed"));
}
