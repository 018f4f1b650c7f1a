//! Runs `helm template`, cut off from the cluster, the network and this process's environment.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

/// Each run takes a core, and tens of megabytes.
pub const PARALLEL_RUNS: usize = 2;
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const MAX_COMPLAINT_BYTES: u64 = 16 << 10;
const ARCHIVE: &str = "./chart.tgz";
/// What `--set` can address.
const MAX_SET_DEPTH: usize = 30;
const MAX_SET_INDEX: usize = 65_536;

pub struct Helm {
    program: PathBuf,
    timeout: Duration,
    turns: Semaphore,
}

/// With the chart, all that the output depends on.
#[derive(serde::Serialize)]
pub struct Request<'a> {
    pub release: &'a str,
    pub namespace: &'a str,
    pub kube_version: &'a str,
    pub api_versions: &'a [String],
    pub includes_crds: bool,
    pub checks_schema: bool,
    pub values: &'a Value,
}

impl Helm {
    pub fn new(program: PathBuf, timeout: Duration) -> Self {
        Self { program, timeout, turns: Semaphore::new(PARALLEL_RUNS) }
    }

    /// Looks anew each time, so installing helm takes no restart.
    pub fn locate(&self) -> Result<PathBuf> {
        let candidates = if self.program.components().count() > 1 {
            vec![self.program.clone()]
        } else {
            let path = std::env::var_os("PATH").unwrap_or_default();
            std::env::split_paths(&path).map(|directory| directory.join(&self.program)).collect()
        };
        let is_program = |path: &&PathBuf| {
            path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        let found = candidates.iter().find(is_program).with_context(|| {
            let program = self.program.display();
            format!(
                "helm is missing: the program {program} was not found; install it or set --helm"
            )
        })?;
        Ok(std::path::absolute(found)?)
    }

    /// `pack` gives the chart as an archive. It is called once it is this run's turn.
    pub async fn template(
        &self,
        request: &Request<'_>,
        pack: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<String> {
        let program = self.locate()?;
        let _turn = self.turns.acquire().await?;
        let home = tempfile::tempdir().context("cannot make a directory for helm")?;
        let archive = pack()?;
        tokio::fs::write(home.path().join(ARCHIVE), archive)
            .await
            .context("cannot write the chart for helm")?;
        let mut child = Command::new(program)
            .args(request.arguments())
            .env_clear()
            .env("HOME", home.path())
            .current_dir(home.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("cannot start helm")?;
        let input = as_yaml(request.values);
        let ending = tokio::time::timeout(self.timeout, converse(&mut child, &input)).await;
        // The turn is over only when the process is.
        let _ = child.kill().await;
        let limit = humantime::format_duration(self.timeout);
        let (status, output, complaint) =
            ending.map_err(|_| anyhow!("helm did not finish within {limit}"))??;
        ensure!(status.success(), "{}", cause(status, &complaint, home.path()));
        String::from_utf8(output).context("helm's output is not UTF-8")
    }
}

impl Request<'_> {
    fn arguments(&self) -> Vec<String> {
        let mut all = vec!["template".into(), "--values=-".into()];
        all.push(format!("--namespace={}", self.namespace));
        if !self.kube_version.is_empty() {
            all.push(format!("--kube-version={}", self.kube_version));
        }
        all.extend(self.api_versions.iter().map(|it| format!("--api-versions={it}")));
        all.extend(self.includes_crds.then(|| "--include-crds".into()));
        all.extend((!self.checks_schema).then(|| "--skip-schema-validation".into()));
        set_whole_numbers(self.values, "", 0, &mut all);
        all.extend(["--", self.release, ARCHIVE].map(String::from));
        all
    }
}

/// Helm reads each number of a values file as a float, which prints as `1e+07` and equals no
/// integer. Only `--set` gives an int64. No string value is ever passed this way.
fn set_whole_numbers(value: &Value, path: &str, depth: usize, arguments: &mut Vec<String>) {
    match value {
        Value::Number(number) if number.is_i64() => {
            arguments.push(format!("--set={path}={number}"))
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate().take(MAX_SET_INDEX) {
                set_whole_numbers(item, &format!("{path}[{index}]"), depth, arguments);
            }
        }
        Value::Object(fields) if depth < MAX_SET_DEPTH => {
            for (key, field) in fields.iter().filter(|(it, _)| !it.is_empty() && !it.contains('\0'))
            {
                let mut path = if depth == 0 { String::new() } else { format!("{path}.") };
                for character in key.chars() {
                    path.extend(r"\.,=[".contains(character).then_some('\\'));
                    path.push(character);
                }
                set_whole_numbers(field, &path, depth + 1, arguments);
            }
        }
        _ => {}
    }
}

/// JSON is YAML, but for some characters that YAML refuses or takes for line breaks.
fn as_yaml(values: &Value) -> String {
    let mut yaml = String::new();
    for character in values.to_string().chars() {
        match u32::from(character) {
            code @ (0x7f..=0x9f | 0x2028 | 0x2029 | 0xfeff | 0xfffe | 0xffff) => {
                yaml.push_str(&format!("\\u{code:04x}"));
            }
            _ => yaml.push(character),
        }
    }
    yaml
}

async fn converse(child: &mut Child, input: &str) -> Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(mut stdin), Some(stdout), Some(mut stderr)) = pipes else {
        return Err(anyhow!("helm has no pipes"));
    };
    let feed = async move {
        // If helm ends before it has read this, its complaint says why.
        let _ = stdin.write_all(input.as_bytes()).await;
        anyhow::Ok(())
    };
    let output = async {
        let mut output = Vec::new();
        let size = stdout.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut output).await?;
        let limit = MAX_OUTPUT_BYTES >> 20;
        ensure!(size as u64 <= MAX_OUTPUT_BYTES, "helm's output is larger than {limit} MiB");
        Ok(output)
    };
    let complaint = async {
        let mut complaint = Vec::new();
        (&mut stderr).take(MAX_COMPLAINT_BYTES).read_to_end(&mut complaint).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
        anyhow::Ok(complaint)
    };
    let ((), output, complaint) = tokio::try_join!(feed, output, complaint)?;
    Ok((child.wait().await?, output, complaint))
}

/// Helm's error on one line, without the warnings before it and the advice after it.
fn cause(status: ExitStatus, complaint: &[u8], home: &Path) -> String {
    let complaint = format!("\n{}", String::from_utf8_lossy(complaint));
    let complaint = complaint.replace(&format!("{}/", home.display()), "");
    let error = complaint.split_once("\nError: ").map_or(complaint.as_str(), |(_, error)| error);
    let lines = error.lines().filter(|line| !line.starts_with("Use --debug"));
    match lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ") {
        error if error.is_empty() => format!("helm ended with {status}"),
        error => format!("helm: {error}"),
    }
}
