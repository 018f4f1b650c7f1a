//! Which files of a chart are rendered together.

use std::io::Read;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use regex::Regex;

use super::{pattern, schema};
use crate::source::Chart;

/// For all packed subcharts together.
const MAX_UNPACKED_BYTES: u64 = 100 << 20;
const MAX_NESTING: usize = 8;

pub struct Layout<'a> {
    pub chart: &'a Chart,
    /// The numbered templates, in order.
    pub states: Vec<&'a str>,
    /// The other templates, without those that only define.
    pub unnumbered: Vec<&'a str>,
    pub traits: Traits,
}

/// What holds for a chart or any of its subcharts.
#[derive(Default)]
pub struct Traits {
    pub reads_api_versions: bool,
    /// Helm would fetch what such a schema refers to.
    pub has_outward_schema: bool,
}

impl<'a> Layout<'a> {
    pub fn of(chart: &'a Chart) -> Result<Self> {
        static STATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9]{4}[-_].*\.yaml$"));
        let templates = chart.files.keys().map(String::as_str).filter(|path| is_template(path));
        let (states, unnumbered) = templates.partition(|path| STATE.is_match(base_name(path)));
        let (mut traits, mut budget) = (Traits::default(), MAX_UNPACKED_BYTES);
        for (path, content) in &chart.files {
            traits.note(path, content, 0, &mut budget)?;
        }
        Ok(Self { chart, states, unnumbered, traits })
    }

    /// Whether the last stage of a release can come to anything. Subcharts and CRDs come with the
    /// first state, if there is one.
    pub fn has_rest(&self) -> bool {
        let is_bundled = |path: &String| path.starts_with("crds/") || path.starts_with("charts/");
        self.unnumbered.iter().any(|path| !path.ends_with("NOTES.txt"))
            || (self.states.is_empty() && self.chart.files.keys().any(is_bundled))
    }

    pub fn mentions_affinity(&self, template: &str) -> bool {
        static LINE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^[ \t]+specialresource\.openshift\.io/kernel-affine:"));
        let content = self.chart.files.get(template);
        content.is_some_and(|content| LINE.is_match(&String::from_utf8_lossy(content)))
    }

    /// The chart with no other templates than these, and a schema that admits the `injected` keys.
    pub fn pack(&self, templates: &[&str], injected: &[String]) -> Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
        for (path, content) in &self.chart.files {
            if is_template(path) && !templates.contains(&path.as_str()) {
                continue;
            }
            let widened =
                (path == schema::FILE).then(|| schema::admit(content, injected)).flatten();
            let content = widened.as_deref().unwrap_or(content);
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            archive
                .append_data(&mut header, format!("chart/{path}"), content)
                .with_context(|| format!("cannot pack {path}"))?;
        }
        Ok(archive.into_inner()?.finish()?)
    }
}

impl Traits {
    fn note(&mut self, path: &str, content: &[u8], depth: usize, budget: &mut u64) -> Result<()> {
        if path.contains("charts") && path.ends_with(".tgz") {
            return self
                .note_archive(content, depth + 1, budget)
                .with_context(|| format!("cannot read the subchart {path}"));
        }
        if path.ends_with(schema::FILE) {
            self.has_outward_schema |= !schema::is_self_contained(content);
        } else if !path.starts_with("crds/") && !path.ends_with(".md") {
            self.reads_api_versions |= mentions_api_versions(&String::from_utf8_lossy(content));
        }
        Ok(())
    }

    fn note_archive(&mut self, packed: &[u8], depth: usize, budget: &mut u64) -> Result<()> {
        ensure!(depth <= MAX_NESTING, "subcharts are nested more than {MAX_NESTING} deep");
        let mut unpacked = Vec::new();
        let size = MultiGzDecoder::new(packed).take(*budget + 1).read_to_end(&mut unpacked)?;
        *budget = budget.checked_sub(size as u64).with_context(|| {
            format!("the subcharts unpack to more than {} MiB", MAX_UNPACKED_BYTES >> 20)
        })?;
        for entry in tar::Archive::new(unpacked.as_slice()).entries()? {
            let entry = entry?;
            let start = usize::try_from(entry.raw_file_position())?;
            let end = start.saturating_add(usize::try_from(entry.size())?);
            let content = unpacked.get(start..end).context("it is cut short")?;
            self.note(&String::from_utf8_lossy(&entry.path_bytes()), content, depth, budget)?;
        }
        Ok(())
    }
}

pub fn mentions_api_versions(text: &str) -> bool {
    text.contains("APIVersions")
}

fn is_template(path: &str) -> bool {
    path.starts_with("templates/") && !base_name(path).starts_with('_')
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
