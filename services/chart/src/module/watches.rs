//! The versions that a watched object names.

use jsonpath_rust::JsonPath;
use rackwright_proto::chart::v1::VersionWatch;
use serde_json::Value;

/// None if the object passes no selector, or has nothing at the path.
pub fn versions(watch: &VersionWatch, object: &Value) -> Result<Vec<String>, String> {
    let mut is_selected = watch.selectors.is_empty();
    for selector in &watch.selectors {
        let has_value = found(&selector.path, object)?.iter().any(|it| **it == selector.value);
        is_selected |= has_value != selector.exclude;
    }
    if !is_selected {
        return Ok(Vec::new());
    }
    let not_text = || {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        format!("{} of the {} {name} is not a string", watch.path, watch.kind)
    };
    let text = |value: &Value| value.as_str().map(str::to_owned).ok_or_else(not_text);
    found(&watch.path, object)?.into_iter().filter(|it| *it != "").map(text).collect()
}

fn found<'a>(path: &str, object: &'a Value) -> Result<Vec<&'a Value>, String> {
    let matches =
        object.query(&bracketed(path)).map_err(|_| format!("{path} is not a JSONPath"))?;
    let flat =
        |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    Ok(matches.into_iter().flat_map(flat).filter(|it| !it.is_null()).collect())
}

/// Labels have dashes and slashes, which standard JSONPath allows only inside brackets.
fn bracketed(path: &str) -> String {
    static AWKWARD: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r#"'[^']*'|"[^"]*"|\.(\w+[-/][-/\w]*)"#).expect("it is a valid constant")
    });
    let quote = |it: &regex::Captures<'_>| {
        it.get(1).map_or_else(|| it[0].to_owned(), |name| format!("['{}']", name.as_str()))
    };
    AWKWARD.replace_all(path, quote).into_owned()
}

#[cfg(test)]
mod tests {
    use rackwright_proto::chart::v1::WatchSelector;
    use serde_json::json;

    use super::*;

    fn read(path: &str, selectors: &[(&str, &str, bool)]) -> Result<Vec<String>, String> {
        let object = json!({
            "metadata": {"name": "spoke", "generation": 3, "labels": {"vendor": "x", "ocp-version": "4.10.3"}},
            "status": {"all": ["4.9.1", "4.9.2"], "claims": [{"name": "a.b-c", "value": "4.11.0"}, {"name": "d"}]},
        });
        let selector = |&(path, value, exclude): &(&str, &str, bool)| WatchSelector {
            path: path.into(),
            value: value.into(),
            exclude,
        };
        let selectors = selectors.iter().map(selector).collect();
        versions(
            &VersionWatch {
                path: path.into(),
                kind: "Cluster".into(),
                selectors,
                ..Default::default()
            },
            &object,
        )
    }

    #[test]
    fn paths_lead_to_strings() {
        assert_eq!(read("$.metadata.labels.ocp-version", &[]).unwrap(), ["4.10.3"]);
        assert_eq!(read("$.status.claims[?(@.name == 'a.b-c')].value", &[]).unwrap(), ["4.11.0"]);
        assert_eq!(read("$.status.all", &[]).unwrap(), ["4.9.1", "4.9.2"]);
        assert_eq!(read("$.spec.missing", &[]).unwrap(), [""; 0]);
        let error = read("$.metadata.generation", &[]).unwrap_err();
        assert_eq!(error, "$.metadata.generation of the Cluster spoke is not a string");
        assert_eq!(read("metadata[", &[]).unwrap_err(), "metadata[ is not a JSONPath");
    }

    #[test]
    fn one_selector_is_enough() {
        let vendor = "$.metadata.labels.vendor";
        let passes = |selectors: &[_]| !read("$.status.all", selectors).unwrap().is_empty();
        assert!(passes(&[(vendor, "y", false), (vendor, "x", false)]));
        assert!(passes(&[(vendor, "y", true)]));
        assert!(!passes(&[(vendor, "y", false), (vendor, "x", true)]));
    }
}
