//! What the image and chart services need beside themselves.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;
use tokio::time::timeout;

use super::report::Finding;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct ProgramChecks {
    /// The helm program [default: helm, which may be missing]
    #[arg(long, env = "RACKWRIGHT_HELM", value_name = "PROGRAM")]
    helm: Option<PathBuf>,

    /// Directory with the agent's boot images
    #[arg(long, env = "RACKWRIGHT_BOOT_IMAGE", value_name = "DIR")]
    boot_image: Option<PathBuf>,
}

impl ProgramChecks {
    pub async fn check(&self) -> Vec<Finding> {
        let (helm, qemu_img) = tokio::join!(self.helm(), qemu_img());
        vec![helm, qemu_img, self.boot_image()]
    }

    async fn helm(&self) -> Finding {
        let remedy = "install Helm 4 where the chart service runs, or name it with --helm";
        let program = self.helm.as_deref().unwrap_or(Path::new("helm"));
        match first_line(program, &["version", "--short"]).await {
            Ok(version) if version.starts_with("v4.") => Finding::ok("helm", version),
            Ok(version) => {
                let detail = format!("{version} is not Helm 4, and may render charts differently");
                Finding::failed("helm", detail, remedy)
            }
            Err(error) if self.helm.is_some() => Finding::failed("helm", error, remedy),
            Err(error) => Finding::warning("helm", format!("{error:#}; charts need it"), remedy),
        }
    }

    fn boot_image(&self) -> Finding {
        const SUBJECT: &str = "boot image";
        let Some(directory) = &self.boot_image else {
            return Finding::skipped(SUBJECT, "give --boot-image; no disk is written without one");
        };
        let place = directory.display();
        match rackwright_image::check_boot_image(directory) {
            Ok(platforms) => {
                Finding::ok(SUBJECT, format!("{place} boots {}", platforms.join(", ")))
            }
            Err(error) => Finding::failed(
                SUBJECT,
                format!("{place}: {error:#}"),
                "take the boot image of this release, or make one with scripts/build-boot-image",
            ),
        }
    }
}

async fn qemu_img() -> Finding {
    match first_line(Path::new("qemu-img"), &["--version"]).await {
        Ok(version) => Finding::ok("qemu-img", version),
        Err(error) => Finding::warning(
            "qemu-img",
            format!("{error:#}; qcow2, vdi and vmdk images need it"),
            "install qemu-utils where the image service runs",
        ),
    }
}

async fn first_line(program: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
    let name = program.display();
    let output = timeout(PATIENCE, command.output()).await;
    let output = output.with_context(|| format!("{name} does not finish"))?;
    let output = output.with_context(|| format!("cannot run {name}"))?;
    let line = |bytes| String::from_utf8_lossy(bytes).lines().next().unwrap_or("").to_owned();
    ensure!(output.status.success(), "{name} fails ({}): {}", output.status, line(&output.stderr));
    Ok(line(&output.stdout))
}
