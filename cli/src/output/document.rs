//! JSON and YAML.

use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Copy)]
pub enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    pub fn render(self, value: &impl Serialize) -> Result<String> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(value)?,
            Self::Yaml => serde_saphyr::to_string(value)?,
        };
        Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
    }

    /// For one of several documents in a stream.
    pub fn render_next(self, value: &impl Serialize) -> Result<String> {
        let separator = if matches!(self, Self::Yaml) { "---\n" } else { "" };
        Ok(format!("{separator}{}", self.render(value)?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::output::text::printable;

    #[test]
    fn awkward_text_is_printable_and_reads_back_the_same() {
        let texts = [
            "a\u{1b}[2J",
            "a\u{9b}b",
            "a\u{7f}",
            "a\tb",
            "a\r\nb\n",
            "a\n\tb\n",
            "a\n\u{1b}b\n\n",
            "no",
            "010",
            "1e3",
            "12:34:56:00:11:22",
            "",
            "two\nlines\n\n",
        ];
        for value in texts.map(|text| json!({ "text": text })) {
            let [json, yaml] = [Syntax::Json, Syntax::Yaml]
                .map(|syntax| printable(&syntax.render(&value).unwrap()) + "\n");
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
            assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value, "{yaml}");
        }
    }
}
