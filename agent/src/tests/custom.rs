use std::fs;

use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{CustomDeploy, Deploy, Download, Task};

use super::deploy::order;
use super::machine::{FileMachine, by_serial};
use super::server::serve;
use super::{assert_refused, images, in_time, perform, tool};
use crate::Machine;
use crate::disk::GIB;
use crate::run::Workbench;

/// Another process writes the file: one that a thread of ours had open could be busy when it is run.
fn install(machine: &FileMachine, script: &str) {
    let program = machine.deploy_programs().unwrap().join("mine");
    tool(
        &format!("install /dev/stdin {}", program.display()),
        &format!("#!/bin/sh -e\n{script}\n"),
    );
}

fn custom(method: &str, deploy: Deploy) -> Work {
    Work::CustomDeploy(CustomDeploy { method: method.into(), deploy: Some(deploy) })
}

#[tokio::test]
async fn the_program_gets_its_disk_the_image_and_the_config_drive() {
    let (machine, image) = (FileMachine::new(&[GIB; 3], 512), images::gpt());
    install(
        &machine,
        r#"cd "$(dirname "$0")"
        cat >image
        cp "$RACKWRIGHT_CONFIG_DRIVE" drive
        echo "$RACKWRIGHT_ROOT_DISK $RACKWRIGHT_SPARED_DISKS $RACKWRIGHT_IMAGE_BYTES" >told"#,
    );
    machine.write(2, 0, b"XFSB");
    let order = order(&machine, serve(image.clone()).await).await;
    let order = Deploy { clean_first: true, spared_disks: vec![by_serial(1)], ..order };
    perform(&machine, custom("mine", order)).await.unwrap();

    let left = |name| fs::read(machine.deploy_programs().unwrap().join(name)).unwrap();
    assert!(left("image") == image);
    assert_eq!(&left("drive")[32_808..][..8], b"config-2");
    let told = format!("{} {} {}\n", machine.path(0), machine.path(1), image.len());
    assert_eq!(left("told"), told.as_bytes());
    assert_eq!((machine.read(2, 0, 4), machine.opened_to_write()), (vec![0; 4], vec![0, 2]));
}

#[tokio::test]
async fn the_program_and_the_image_decide_the_outcome() {
    let machine = FileMachine::new(&[GIB], 512);
    let good = order(&machine, serve(images::gpt()).await).await;
    install(&machine, "true");
    perform(&machine, custom("mine", good.clone())).await.unwrap();

    install(&machine, "cat >/dev/null; echo 'no luck at http://192.0.2.1/x' >&2; exit 3");
    let failure = perform(&machine, custom("mine", Deploy { image: None, ..good.clone() })).await;
    let failure = failure.unwrap_err();
    let ending = r#"exit status: 3, after it printed "no luck at (hidden)""#;
    assert!(failure.disks_touched && failure.message.ends_with(ending), "{failure:?}");

    let finished = machine.deploy_programs().unwrap().join("finished");
    install(&machine, &format!("cat >/dev/null; touch {}", finished.display()));
    let image = good.image.clone().map(|image| Download { blake3: "0".repeat(64), ..image });
    let failure = perform(&machine, custom("mine", Deploy { image, ..good })).await.unwrap_err();
    assert!(failure.message.contains("wrong checksum"), "{failure:?}");
    assert!(!finished.exists(), "it took a damaged image for a whole one");
}

#[tokio::test]
async fn an_unknown_method_is_refused_before_any_write() {
    let machine = FileMachine::new(&[8 * GIB], 512);
    install(&machine, "true");
    for (method, cause) in
        [("other", "no deploy program"), ("./mine", "not the name"), ("", "not the")]
    {
        let order = Deploy { clean_first: true, ..Deploy::default() };
        assert_refused(&machine, custom(method, order), cause).await;
    }
}

#[tokio::test]
async fn stopping_the_task_ends_the_program_and_its_children() {
    let machine = FileMachine::new(&[8 * GIB], 512);
    let pipe = machine.deploy_programs().unwrap().join("started");
    tool(&format!("mkfifo {}", pipe.display()), "");
    install(&machine, &format!("sleep 600 & echo >{}; wait", pipe.display()));
    let task = Task { work: Some(custom("mine", Deploy::default())), ..Task::default() };
    let run = Workbench::new(machine.clone(), Default::default()).start(task);
    in_time(tokio::fs::read(pipe)).await.unwrap();
    run.stop();
    // The task outlasts every process that has the program's output open.
    in_time(run.end().cancelled()).await;
}
