//! An expansion ends, and neither its text nor its error is long.
#![no_main]

#[path = "../../services/chart/src/fragment/mod.rs"]
mod fragment;

use std::sync::LazyLock;

use serde_json::{Value, json};

static ROOT: LazyLock<Value> = LazyLock::new(|| {
    let map = json!({"a": null, "b": true, "c": -7, "d": 0.5, "e": u64::MAX});
    json!({"Values": {"text": "é{{.}}%s", "list": ["", [1, 2], map], "map": map}})
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    match fragment::expand(&text.into(), &ROOT) {
        Ok(expanded) if text.contains("{{") => assert!(expanded.as_str().unwrap().len() <= 4 << 20),
        Ok(expanded) => assert_eq!(expanded, text),
        Err(error) => assert!(error.to_string().chars().count() < 300, "{error}"),
    }
});
