//! Against a real ovsdb-server, with ovs-vsctl as the witness.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use rackwright_proto::network::v1::{BridgeOptions, UplinkOptions};
use serde_json::{Value, json};

use super::*;
use crate::node::fake_host::FakeHost;

const PF: &str = "0000:3b:00.0";
const UNIT: &str = "/usr/lib/systemd/system/ovs-vswitchd.service";

struct Ovs {
    server: Child,
    host: Host,
    _root: FakeHost,
}

impl Ovs {
    fn start() -> Self {
        let root = FakeHost::new(|_| None);
        let host = root.host.clone();
        let directory = host.path("/run/openvswitch");
        fs::create_dir_all(&directory).unwrap();
        fs::create_dir(host.path("/var")).unwrap();
        // Like the usual link to /run, it leads nowhere inside the host's root.
        symlink(host.path("/elsewhere"), host.path("/var/run")).unwrap();

        let tool = installed("ovsdb-tool");
        let schema = tool.ancestors().nth(2).unwrap().join("share/openvswitch/vswitch.ovsschema");
        let database = directory.join("conf.db");
        assert!(
            Command::new(&tool)
                .arg("create")
                .args([&database, &schema])
                .status()
                .unwrap()
                .success()
        );
        let server = Command::new(installed("ovsdb-server"))
            .arg(database)
            .arg(format!("--remote=punix:{}", directory.join("db.sock").display()))
            .args(["-vsyslog:off", "-vconsole:info"])
            .env("OVS_RUNDIR", &directory)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut ovs = Self { server, host, _root: root };
        // It logs its version once it is listening.
        let mut log = BufReader::new(ovs.server.stderr.as_mut().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("(Open vSwitch)")), "ovsdb-server ended");
        ovs.vsctl("--retry init");
        // No ovs-vswitchd runs, so every change counts as acted on in advance.
        ovs.vsctl("set Open_vSwitch . cur_cfg=1000000");
        ovs
    }

    fn vsctl(&self, words: &str) -> String {
        let socket = self.host.path("/run/openvswitch/db.sock");
        let output = Command::new(installed("ovs-vsctl"))
            .arg(format!("--db=unix:{}", socket.display()))
            .args(["--no-wait", "--timeout=60", "-vsyslog:off"])
            .args(words.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().replace('\n', " ")
    }

    fn converge(&self, wanted: &[Bridge]) {
        remove_unwanted(&self.host, wanted).unwrap();
        apply(&self.host, wanted).unwrap();
        assert!(!self.differs(wanted));
    }

    fn differs(&self, wanted: &[Bridge]) -> bool {
        differ(wanted, &discover(&self.host).unwrap())
    }

    fn refusal(&self, wanted: &[Bridge]) -> String {
        format!("{:#}", apply(&self.host, wanted).unwrap_err())
    }

    fn recorded(&self) -> Value {
        self.host.read_json(record::FILE).unwrap().unwrap_or(json!({}))
    }
}

impl Drop for Ovs {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn installed(program: &str) -> PathBuf {
    env::split_paths(&env::var_os("PATH").unwrap())
        .find_map(|directory| directory.join(program).canonicalize().ok())
        .unwrap_or_else(|| panic!("{program} is not on PATH; scripts/install-tools provides it"))
}

fn map(key: &str, value: &str) -> BTreeMap<String, String> {
    [(key.into(), value.into())].into()
}

fn plain(name: &str, uplink: &str) -> Bridge {
    let uplink = Uplink { pci_address: PF.into(), name: uplink.into(), options: None };
    Bridge { name: name.into(), options: None, uplinks: vec![uplink] }
}

fn elaborate() -> [Bridge; 1] {
    let mut bridge = plain("br0", "ens1f0");
    bridge.options = Some(BridgeOptions {
        datapath_type: "netdev".into(),
        external_ids: map("rack", "a1"),
        other_config: map("mac-table-size", "4096"),
    });
    bridge.uplinks[0].options = Some(UplinkOptions {
        r#type: "dpdk".into(),
        options: map("dpdk-devargs", PF),
        external_ids: map("note", "say \"é\", [twice]"),
        other_config: map("tx-steering", "hash"),
    });
    [bridge]
}

fn elaborate_record() -> Value {
    json!({"br0": {
        "name": "br0",
        "bridge": {
            "datapathType": "netdev",
            "externalIDs": {"rack": "a1"},
            "otherConfig": {"mac-table-size": "4096"},
        },
        "uplinks": [{"pciAddress": PF, "name": "ens1f0", "interface": {
            "type": "dpdk",
            "options": {"dpdk-devargs": PF},
            "externalIDs": {"note": "say \"é\", [twice]"},
            "otherConfig": {"tx-steering": "hash"},
        }}],
    }})
}

#[test]
fn makes_a_bridge_and_removes_it_without_a_trace() {
    let ovs = Ovs::start();
    ovs.vsctl("add-br theirs");
    assert!(ovs.differs(&elaborate()));
    ovs.converge(&elaborate());
    assert_eq!(ovs.vsctl("list-ports br0"), "ens1f0");
    assert_eq!(
        ovs.vsctl("get Bridge br0 datapath_type external_ids other_config"),
        r#"netdev {rack=a1} {mac-table-size="4096"}"#
    );
    assert_eq!(
        ovs.vsctl("get Interface ens1f0 type options other_config"),
        r#"dpdk {dpdk-devargs="0000:3b:00.0"} {tx-steering=hash}"#
    );
    assert_eq!(discover(&ovs.host).unwrap(), elaborate());
    assert_eq!(ovs.recorded(), elaborate_record());

    assert!(ovs.differs(&[]));
    ovs.converge(&[]);
    assert_eq!(ovs.vsctl("list-br"), "theirs");
    assert_eq!(ovs.vsctl("--bare --columns=name list Interface"), "theirs");
    assert_eq!(ovs.recorded(), json!({}));
}

#[test]
fn leaves_a_right_bridge_alone_whatever_others_add_to_it() {
    let ovs = Ovs::start();
    ovs.converge(&elaborate());
    ovs.vsctl("set Bridge br0 external_ids:x=y -- set Interface ens1f0 options:n_rxq=2");
    ovs.vsctl("add-port br0 pod");
    let before = ovs.vsctl("list Open_vSwitch -- list Bridge -- list Interface");
    assert!(!ovs.differs(&elaborate()));
    ovs.converge(&elaborate());
    assert_eq!(ovs.vsctl("list Open_vSwitch -- list Bridge -- list Interface"), before);
}

#[test]
fn recreates_a_bridge_only_for_its_own_settings() {
    let ovs = Ovs::start();
    let mut wanted = elaborate();
    ovs.converge(&wanted);
    ovs.vsctl("add-port br0 pod");

    ovs.vsctl("set Interface ens1f0 other_config:tx-steering=thread");
    assert!(ovs.differs(&wanted));
    ovs.converge(&wanted);
    assert_eq!(ovs.vsctl("get Interface ens1f0 other_config"), "{tx-steering=hash}");

    wanted[0].uplinks[0].name = "ens1f0np0".into();
    ovs.converge(&wanted);
    assert_eq!(ovs.vsctl("list-ports br0"), "ens1f0np0 pod");

    wanted[0].options.as_mut().unwrap().external_ids.clear();
    assert!(ovs.differs(&wanted));
    ovs.converge(&wanted);
    assert_eq!(ovs.vsctl("get Bridge br0 external_ids -- list-ports br0"), "{} ens1f0np0");

    ovs.vsctl("del-br br0");
    assert!(ovs.differs(&wanted));
    ovs.converge(&wanted);
    assert_eq!(ovs.vsctl("list-ports br0"), "ens1f0np0");
}

#[test]
fn swaps_uplinks_between_its_own_bridges() {
    let ovs = Ovs::start();
    ovs.converge(&[plain("br1", "b"), plain("br0", "a")]);
    ovs.converge(&[plain("br0", "b"), plain("br1", "a")]);
    assert_eq!(ovs.vsctl("list-ports br0 -- list-ports br1"), "b a");
}

#[test]
fn takes_over_a_bridge_that_the_operators_daemon_made() {
    let ovs = Ovs::start();
    ovs.vsctl("add-br br0 -- add-port br0 ens1f0 -- add-port br0 pod");
    let uplink = json!({"pciAddress": PF, "name": "ens1f0", "interface": {}});
    let theirs = json!({"br0": {"name": "br0", "bridge": {}, "uplinks": [uplink]}});
    ovs.host.write_json(record::FILE, &theirs).unwrap();
    assert!(!ovs.differs(&[plain("br0", "ens1f0")]));
    ovs.converge(&[plain("br0", "ens1f0")]);
    assert_eq!(ovs.vsctl("list-ports br0"), "ens1f0 pod");
    assert_eq!(ovs.recorded(), theirs);
}

#[test]
fn refuses_what_is_somebody_elses_or_impossible_and_changes_nothing() {
    let ovs = Ovs::start();
    ovs.vsctl("add-br br-ex -- add-port br-ex eno1 -- add-bond br-ex bond0 eno2 eno3");
    let before = ovs.vsctl("show");
    let no_uplink = Bridge { name: "br0".into(), ..Bridge::default() };
    for (wanted, expected) in [
        (vec![plain("br0", "a"), plain("br-ex", "b")], "br-ex exists, and somebody else made it"),
        (vec![plain("br0", "eno1")], "eno1, which is in somebody else's bridge br-ex"),
        (vec![plain("br0", "eno2")], "eno2, which is part of another port"),
        (vec![plain("br0", "a"), plain("br1", "a")], "br0 and br1 both want a"),
        (vec![plain("br0", "a"), plain("br0", "b")], "br0 is wanted twice"),
        (vec![plain("br0", "")], "has no name"),
        (vec![no_uplink], "needs one uplink, not 0"),
    ] {
        let refusal = ovs.refusal(&wanted);
        assert!(refusal.contains(expected), "{refusal}");
        assert_eq!(check(&ovs.host, &wanted).unwrap_err().to_string(), refusal);
    }
    // Here the database objects: a port has that name.
    let refusal = ovs.refusal(&[plain("eno1", "a")]);
    assert!(refusal.contains("bridge eno1: the OVS database refused: constraint"), "{refusal}");
    assert_eq!(ovs.vsctl("show"), before);
    assert_eq!(ovs.recorded(), json!({}));
}

#[test]
fn detaches_an_uplink_only_from_its_own_bridge() {
    let ovs = Ovs::start();
    let wanted = [plain("br0", "ens1f0")];
    ovs.converge(&wanted);
    detach_uplink(&ovs.host, "0000:3b:00.1").unwrap();
    assert_eq!(ovs.vsctl("list-ports br0"), "ens1f0");
    detach_uplink(&ovs.host, PF).unwrap();
    assert_eq!(ovs.vsctl("list-ports br0"), "");
    assert!(ovs.differs(&wanted));

    ovs.vsctl("add-br br-ex -- add-port br-ex ens1f0");
    detach_uplink(&ovs.host, PF).unwrap();
    assert!(ovs.differs(&wanted));
    ovs.converge(&[]);
    assert_eq!(ovs.vsctl("list-br -- list-ports br-ex"), "br-ex ens1f0");
}

#[test]
fn waits_for_the_switch_and_reports_an_uplink_that_it_cannot_use() {
    let ovs = Ovs::start();
    ovs.vsctl("set Open_vSwitch . cur_cfg=0");
    let refusal = thread::scope(|scope| {
        scope.spawn(|| {
            ovs.vsctl("wait-until Interface ens1f0");
            ovs.vsctl("set Interface ens1f0 error=unplugged -- set Open_vSwitch . cur_cfg=1000");
        });
        ovs.refusal(&elaborate())
    });
    assert_eq!(refusal, "bridge br0: OVS cannot use ens1f0: unplugged");
    assert!(ovs.differs(&elaborate()));
    ovs.converge(&elaborate());
}

#[test]
fn needs_ovs_only_for_bridges_and_forgets_none_while_it_is_down() {
    let fake = FakeHost::new(|_| None);
    let host = &fake.host;
    assert_eq!(discover(host).unwrap(), []);
    for result in [remove_unwanted(host, &[]), apply(host, &[]), detach_uplink(host, PF)] {
        result.unwrap();
    }
    host.write_json(record::FILE, &elaborate_record()).unwrap();
    let error = remove_unwanted(host, &[]).unwrap_err().to_string();
    assert_eq!(error, "cannot reach Open vSwitch at /var/run/openvswitch/db.sock");
    assert_eq!(record::load(host).unwrap().len(), 1);

    host.write(record::FILE, "{").unwrap();
    assert!(discover(host).unwrap_err().to_string().ends_with("bridges.json is damaged"));
}

#[test]
fn offload_is_lacking_until_ovs_has_started_with_it() {
    let ovs = Ovs::start();
    assert!(!lacks_offload(&ovs.host).unwrap(), "there is no unit to change");
    ovs.host.write(UNIT, "[Service]\n# other_config:hw-offload=true\n").unwrap();
    assert!(lacks_offload(&ovs.host).unwrap());
    stage_offload(&ovs.host).unwrap();
    assert!(lacks_offload(&ovs.host).unwrap());

    let drop_in = "/etc/systemd/system/ovs-vswitchd.service.d/10-rackwright-hw-offload.conf";
    let drop_in = ovs.host.read(drop_in).unwrap().unwrap();
    ovs.vsctl(drop_in.trim().split_once("ovs-vsctl --no-wait ").unwrap().1);
    assert!(!lacks_offload(&ovs.host).unwrap());
}

#[test]
fn offload_may_be_on_in_somebody_elses_unit_or_drop_in() {
    let command = "ExecStartPre=/bin/ovs-vsctl set Open_vSwitch . other_config:hw-offload=true";
    for file in [UNIT, "/etc/systemd/system/ovs-vswitchd.service.d/10-hw-offload.conf"] {
        let fake = FakeHost::new(|_| None);
        fake.host.write(UNIT, "[Service]").unwrap();
        assert!(lacks_offload(&fake.host).unwrap());
        fake.host.write(file, format!("[Service]\n{command}\n")).unwrap();
        assert!(!lacks_offload(&fake.host).unwrap());
    }
}
