//! Headless Chromium, over as much of WebDriver as the tests need.

use reqwest::Client;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Port, Process, eventually, http_client, in_time, tool};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const DOWN: &str = "\u{e015}";

const MOST_TAB_STOPS: usize = 30;

pub struct Browser {
    session: String,
    client: Client,
    _driver: Process,
    _home: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let (port, home, client) = (Port::reserve(), TempDir::new().unwrap(), http_client());
        let driver = tool("chromedriver", [format!("--port={}", port.address().port())]);
        let mut driver = driver.env("HOME", home.path()).env("TMPDIR", home.path()).spawn();
        driver.line_after("started successfully").await;

        // Over a pipe, the browser ends when its driver does.
        let mut flags = vec![
            "--headless",
            "--remote-debugging-pipe",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            "--disable-quic",
            "--disable-sync",
            "--no-first-run",
            "--no-proxy-server",
            "--window-size=1280,900",
        ];
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "args": flags } });
        let session = format!("http://{port}/session");
        let mut browser = Self { session, client, _driver: driver, _home: home };
        let made = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        browser.session = format!("{}/{}", browser.session, made["sessionId"].as_str().unwrap());
        browser
    }

    pub async fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url })).await;
    }

    /// Types into whatever has the focus.
    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| {
            ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key }))
        });
        let keyboard = json!({ "type": "key", "id": "keys", "actions": Vec::from_iter(strokes) });
        self.call("/actions", json!({ "actions": [keyboard] })).await;
    }

    /// Presses Tab until the focus is on what `selector` matches.
    pub async fn tab_to(&self, selector: &str) {
        self.sees(selector, "").await;
        for _ in 0..MOST_TAB_STOPS {
            if self.run("return document.activeElement.matches(arguments[0])", selector).await
                == true
            {
                return;
            }
            self.press(TAB).await;
        }
        panic!("Tab does not reach {selector}");
    }

    /// Waits until something visible matches `selector`, and has `text` in it.
    pub async fn sees(&self, selector: &str, text: &str) {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .filter((it) => it.checkVisibility()).map((it) => it.textContent)";
        eventually(&format!("{text:?} in {selector}"), async || {
            let texts = self.run(script, selector).await;
            let mut texts = texts.as_array().unwrap().iter();
            texts.any(|it| it.as_str().unwrap().contains(text)).then_some(())
        })
        .await;
    }

    pub async fn count(&self, selector: &str) -> u64 {
        let script = "return document.querySelectorAll(arguments[0]).length";
        self.run(script, selector).await.as_u64().unwrap()
    }

    pub async fn run(&self, script: &str, argument: &str) -> Value {
        self.call("/execute/sync", json!({ "script": script, "args": [argument] })).await
    }

    async fn call(&self, path: &str, body: Value) -> Value {
        let sending = self.client.post(format!("{}{path}", self.session)).json(&body).send();
        let reply = in_time("chromedriver", sending).await.unwrap();
        let (status, mut reply) = (reply.status(), reply.json::<Value>().await.unwrap());
        assert!(status.is_success(), "{path}: {}", reply["value"]["message"]);
        reply["value"].take()
    }
}
