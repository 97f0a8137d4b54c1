//! The mouse and the keyboard. Controls are found by the names that a screen reader gives them.

use std::path::Path;

use serde_json::{Value, json};

use super::Browser;

/// Chromium's roles for what takes text.
const FIELDS: &str = "textbox searchbox combobox spinbutton";
/// And for what else takes a click. A `summary` is a disclosure triangle.
const BUTTONS: &str = "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option \
                       DisclosureTriangle DisclosureTriangleGrouped";

const IS_SHOWN_IN: &str =
    "function (scope) { return this.checkVisibility() && this.closest(scope) !== null }";
/// Gives the point to click, or why there is none yet.
const AIM: &str = "async function () {
    if (this.matches(':disabled, [aria-disabled=true]')) return 'it is disabled';
    this.scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
    const middle = () => {
        const [box] = this.getClientRects();
        return box && { x: box.x + box.width / 2, y: box.y + box.height / 2 };
    };
    const before = middle();
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const point = middle();
    if (!point || point.x !== before?.x || point.y !== before.y) return 'it is moving';
    const top = document.elementFromPoint(point.x, point.y);
    if ([this, ...(this.labels ?? [])].some((it) => it.contains(top))) return point;
    this.scrollIntoView({ block: 'center', behavior: 'instant' });
    return `it is under ${top?.cloneNode().outerHTML}`;
}";
const SELECT: &str = "function (label) {
    const option = [...this.options].find((it) => it.label === label);
    if (!option || this.disabled) throw new Error('it has no such option, or is disabled');
    option.selected = true;
    for (const type of ['input', 'change']) this.dispatchEvent(new Event(type, { bubbles: true }));
}";

/// With their Windows key codes, by which Chromium knows what a key does.
const KEYS: [(&str, u8); 13] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Delete", 46),
];
/// In the order of their bits.
const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];

impl Browser {
    /// Waits until one button, link or the like has this name, and is enabled, still and uncovered.
    /// A `*` at the end stands for the rest of a name.
    #[track_caller]
    pub fn click(&self, name: &str) {
        self.click_in("html", name);
    }

    /// As [`Browser::click`], within the elements of a CSS selector.
    #[track_caller]
    pub fn click_in(&self, scope: &str, name: &str) {
        self.click_control(BUTTONS, scope, name);
    }

    /// Replaces the text of a field, which keeps the focus.
    #[track_caller]
    pub fn fill(&self, label: &str, text: &str) {
        self.click_control(FIELDS, "html", label);
        self.eval("document.activeElement.select()");
        if text.is_empty() {
            self.press("Delete");
        } else {
            self.call("Input.insertText", json!({ "text": text }));
        }
    }

    /// Picks an option of a `select`.
    #[track_caller]
    pub fn select(&self, label: &str, option: &str) {
        self.wait(&format!("{option:?} in {label:?}"), || {
            self.apply(&self.find(FIELDS, "html", label)?, SELECT, option)
        });
    }

    /// Gives files to the input of a CSS selector, since that is usually hidden and has no name.
    #[track_caller]
    pub fn choose_files(&self, input: &str, files: &[&Path]) {
        let expression = format!("document.querySelector({})", json!(input));
        self.wait_until(&expression);
        let input = &self.call("Runtime.evaluate", json!({ "expression": expression }))["result"]["objectId"];
        self.call("DOM.setFileInputFiles", json!({ "objectId": input, "files": files }));
    }

    /// Key by key, wherever the focus is.
    pub fn type_text(&self, text: &str) {
        text.chars()
            .for_each(|key| self.strike(&if key == '\n' { "Enter".into() } else { key.to_string() }, 0));
    }

    /// Such as `Enter`, `Shift+Tab` or `Control+k`.
    pub fn press(&self, keys: &str) {
        let mut keys: Vec<_> = keys.split('+').collect();
        let key = keys.pop().unwrap();
        let bit = |name: &&str| 1 << MODIFIERS.iter().position(|it| it == name).expect("no such modifier");
        self.strike(key, keys.iter().map(bit).sum());
    }

    fn strike(&self, key: &str, modifiers: u8) {
        let (code, text) = match KEYS.iter().find(|(name, _)| *name == key) {
            Some(("Enter", code)) => (*code, "\r"),
            Some((_, code)) => (*code, ""),
            None => {
                assert_eq!(key.chars().count(), 1, "no such key: {key}");
                // The ASCII of punctuation would be the code of another key.
                let letter = key.bytes().find(|byte| byte.is_ascii_alphanumeric() || *byte == b' ');
                (letter.unwrap_or(0).to_ascii_uppercase(), key)
            }
        };
        let is_shortcut = modifiers & 0b111 != 0;
        let mut event = json!({ "key": key, "windowsVirtualKeyCode": code, "modifiers": modifiers });
        for (kind, text) in [("keyDown", if is_shortcut { "" } else { text }), ("keyUp", "")] {
            event["type"] = kind.into();
            event["text"] = text.into();
            self.call("Input.dispatchKeyEvent", event.clone());
        }
    }

    #[track_caller]
    fn click_control(&self, roles: &str, scope: &str, name: &str) {
        let point = self.wait(&format!("the control {name:?}"), || {
            match self.apply(&self.find(roles, scope, name)?, AIM, "")? {
                Value::String(why) => Err(why),
                point => Ok(point),
            }
        });
        for (kind, button) in [("mouseMoved", "none"), ("mousePressed", "left"), ("mouseReleased", "left")] {
            let event =
                json!({ "type": kind, "button": button, "clickCount": 1, "x": point["x"], "y": point["y"] });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// The id of the one such element that is shown.
    fn find(&self, roles: &str, scope: &str, wanted: &str) -> Result<Value, String> {
        let tree = self.try_call("Accessibility.getFullAXTree", json!({}))?;
        let has_role = |node: &&Value| roles.split_whitespace().any(|role| node["role"]["value"] == role);
        let (mut names, mut found) = (Vec::new(), Vec::new());
        for node in tree["nodes"].as_array().unwrap().iter().filter(has_role) {
            let name = node["name"]["value"].as_str().unwrap_or_default().trim();
            names.push(name);
            if wanted.strip_suffix('*').map_or(name == wanted, |start| name.starts_with(start)) {
                let element =
                    self.try_call("DOM.resolveNode", json!({ "backendNodeId": node["backendDOMNodeId"] }));
                let element = element?["object"]["objectId"].take();
                if self.apply(&element, IS_SHOWN_IN, scope)? == true {
                    found.push(element);
                }
            }
        }
        match found.len() {
            1 => Ok(found.remove(0)),
            count => Err(format!("{count} in `{scope}` match, of {names:?}")),
        }
    }

    fn apply(&self, element: &Value, function: &str, argument: &str) -> Result<Value, String> {
        let call = json!({ "objectId": element, "functionDeclaration": function, "arguments": [{ "value": argument }] });
        self.run("Runtime.callFunctionOn", call)
    }
}
