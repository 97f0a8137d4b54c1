//! The page in Chromium.

mod conversation;
mod driver;
mod faults;
mod safety;
mod tour;
mod views;

use crate::support::api::Api;
use crate::support::browser::Browser;
use crate::support::world::World;

impl World {
    /// A browser that is signed in as this token's person, on the list of sessions.
    pub fn page(&self, api: &Api) -> Browser {
        let browser = self.browser();
        browser.open(&format!("{}/#/sign-in/{}", api.url(), api.new_code()));
        browser.wait_for("Sign out");
        browser
    }

    /// The same, on the session `pay` after its first turn.
    fn conversation(&self, api: &Api) -> Browser {
        self.say("ask1");
        let browser = self.page(api);
        browser.click_in("main", "pay*");
        browser.wait_for_element(".timeline .markdown");
        browser
    }
}

impl Browser {
    /// To a view's address, as by a link.
    pub fn go(&self, address: &str) {
        self.eval(&format!(
            "new Promise((done) => {{
                if (location.hash === '#{address}') done();
                addEventListener('hashchange', () => done());
                location.hash = '{address}';
            }})"
        ));
    }

    fn say(&self, text: &str) {
        self.fill("Message", text);
        self.press("Enter");
    }

    fn menu(&self, item: &str) {
        self.click("Session actions");
        self.click(item);
    }

    fn count(&self, selector: &str) -> u64 {
        self.eval(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    #[track_caller]
    pub fn wait_for_element(&self, selector: &str) {
        self.wait_until(&format!("document.querySelector({selector:?}) !== null"));
    }

    #[track_caller]
    fn wait_for_draft(&self, text: &str) {
        self.wait_until(&format!("document.querySelector('textarea').value === {text:?}"));
    }
}
