//! Headless Chromium, driven as a person would use it. `.ci/run` installs it, and axe-core.

mod chromium;
mod input;
mod record;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::world::World;
use chromium::Chromium;

/// It only bounds a failure.
const PATIENCE: Duration = Duration::from_secs(60);
/// A colour in mid-transition is neither the old one nor the new.
const SETTLED: &str = "Promise.allSettled(document.getAnimations()
    .filter((it) => it.playState === 'running' && it.effect.getComputedTiming().endTime < Infinity)
    .map((it) => it.finished)).then(() => true)";

/// One tab. Chromium ends with the last, and fails the test if a page had an error that was not expected.
pub struct Browser {
    chromium: Rc<Chromium>,
    target: Value,
    session: String,
}

impl World {
    /// With a new profile, light and 1,280 by 800.
    pub fn browser(&self) -> Browser {
        Browser::in_new_tab(Rc::new(Chromium::start(&self.root)))
    }
}

impl Browser {
    fn in_new_tab(chromium: Rc<Chromium>) -> Browser {
        let blank = json!({ "url": "about:blank", "newWindow": true });
        let target = chromium.call(None, "Target.createTarget", blank).unwrap()["targetId"].take();
        let attached =
            chromium.call(None, "Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        let session = attached.unwrap()["sessionId"].as_str().unwrap().to_owned();
        let tab = Browser { chromium, target, session };
        for domain in ["Page", "Runtime", "Log", "Network", "ServiceWorker"] {
            tab.call(&format!("{domain}.enable"), json!({}));
        }
        // Or only the latest tab would have the focus.
        tab.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        tab.set_viewport(1280, 800);
        tab.set_colour_scheme("light");
        tab
    }

    /// With the same cookies and storage.
    pub fn new_tab(&self) -> Browser {
        Browser::in_new_tab(self.chromium.clone())
    }

    /// Any method of the DevTools protocol.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap()
    }

    fn try_call(&self, method: &str, params: Value) -> Result<Value, String> {
        self.chromium.call(Some(&self.session), method, params)
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        let outcome = self.call("Page.navigate", json!({ "url": url }));
        assert!(outcome["errorText"].is_null(), "{url} did not load: {}", outcome["errorText"]);
        self.wait_until("document.readyState === 'complete'");
    }

    #[track_caller]
    pub fn reload(&self) {
        self.eval("window.isBeforeReload = true");
        self.call("Page.reload", json!({}));
        self.wait_until("!window.isBeforeReload && document.readyState === 'complete'");
    }

    pub fn set_viewport(&self, width: u32, height: u32) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// `light` or `dark`.
    pub fn set_colour_scheme(&self, scheme: &str) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.call("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    /// The value of a script, or of the promise that it gives.
    #[track_caller]
    pub fn eval(&self, script: &str) -> Value {
        self.try_eval(script).unwrap()
    }

    fn try_eval(&self, script: &str) -> Result<Value, String> {
        self.run("Runtime.evaluate", json!({ "expression": script, "allowUnsafeEvalBlockedByCSP": false }))
    }

    fn run(&self, method: &str, mut params: Value) -> Result<Value, String> {
        params["awaitPromise"] = true.into();
        params["returnByValue"] = true.into();
        let mut outcome = self.try_call(method, params)?;
        match outcome.get("exceptionDetails") {
            Some(details) => Err(record::describe_exception(details)),
            None => Ok(outcome["result"]["value"].take()),
        }
    }

    /// What can be seen, or scrolled to.
    pub fn text(&self) -> String {
        let text = self.try_eval("document.body.innerText").unwrap_or_default();
        text.as_str().unwrap_or_default().to_owned()
    }

    /// Waits for an expression to be truthy. It may throw until then.
    #[track_caller]
    pub fn wait_until(&self, condition: &str) {
        self.wait(condition, || {
            let holds = self.try_eval(&format!("Promise.resolve({condition}).then(Boolean)"))?;
            if holds == true { Ok(()) } else { Err("it is false".into()) }
        });
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait_until(&format!("document.body.innerText.includes({})", json!(text)));
    }

    #[track_caller]
    pub fn wait_until_gone(&self, text: &str) {
        self.wait_until(&format!("!document.body.innerText.includes({})", json!(text)));
    }

    #[track_caller]
    fn wait<T>(&self, what: &str, mut probe: impl FnMut() -> Result<T, String>) -> T {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match probe() {
                Ok(value) => return value,
                Err(why) if Instant::now() > deadline => {
                    panic!("gave up waiting for {what}: {why}\n--- the page ---\n{}", self.text())
                }
                Err(_) => std::thread::sleep(Duration::from_millis(25)),
            }
        }
    }

    /// Writes the viewport as a PNG.
    pub fn screenshot(&self, file: impl AsRef<Path>) {
        self.eval(SETTLED);
        let picture = self.call("Page.captureScreenshot", json!({}));
        std::fs::write(file, BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()).unwrap();
    }

    /// The name and the content of the next download.
    #[track_caller]
    pub fn download(&self) -> (String, Vec<u8>) {
        let next = || self.chromium.record().downloads.pop_front().ok_or("none has finished".to_owned());
        let download = self.wait("a download", next);
        (download.name, std::fs::read(self.chromium.downloads().join(download.id)).unwrap())
    }

    /// The addresses that all tabs have asked for so far, in order.
    pub fn requests(&self) -> Vec<String> {
        self.catch_up();
        self.chromium.record().requests.clone()
    }

    /// Console errors, exceptions and violations of the page's policy, in all tabs. A failed request is none.
    pub fn errors(&self) -> Vec<String> {
        self.catch_up();
        self.chromium.record().errors.clone()
    }

    /// Waits for an error with this text. No such error then fails the test.
    #[track_caller]
    pub fn expect_error(&self, text: &str) {
        self.chromium.record().expected.push(text.into());
        self.wait(&format!("the error {text:?}"), || {
            let errors = self.errors();
            if errors.iter().any(|error| error.contains(text)) { Ok(()) } else { Err(format!("{errors:?}")) }
        });
    }

    /// The tab's earlier events arrive before this answer.
    fn catch_up(&self) {
        self.try_eval("new Promise((done) => setTimeout(done))").ok();
    }

    /// What axe-core finds, a paragraph for each rule. The page's policy stays in force.
    pub fn accessibility_violations(&self) -> Vec<String> {
        let axe = std::fs::read_to_string(axe_file()).expect("`scripts/check-web install` gets axe-core");
        self.eval(SETTLED);
        self.eval(&format!("if (!window.axe) {{ {axe}\n}}; true"));
        let found = self.eval(
            r"axe.run({ preload: false, resultTypes: ['violations'] }).then(({ violations }) =>
                violations.map(({ id, help, nodes }) =>
                    [`${id}: ${help}`, ...nodes.map((node) => `${node.html}\n${node.failureSummary}`)].join('\n')))",
        );
        serde_json::from_value(found).unwrap()
    }

    #[track_caller]
    pub fn assert_accessible(&self) {
        let violations = self.accessibility_violations();
        assert!(violations.is_empty(), "axe found violations:\n\n{}", violations.join("\n\n"));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.catch_up();
            self.chromium.call(None, "Target.closeTarget", json!({ "targetId": self.target })).ok();
        }
    }
}

fn axe_file() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
    let cache = cache.map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    cache.join("baton-ci/web/node_modules/axe-core/axe.min.js")
}
