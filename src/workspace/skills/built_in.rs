//! The skills that are built into the binary. One of the same name in a folder takes its place.

pub struct BuiltIn {
    pub name: &'static str,
    pub description: &'static str,
    pub instructions: &'static str,
}

pub const ALL: [BuiltIn; 1] = [BuiltIn {
    name: "browser",
    description: "Click, type and sign in on web pages, where web_fetch is not enough.",
    instructions: include_str!("browser.md"),
}];

pub fn named(name: &str) -> Option<&'static BuiltIn> {
    ALL.iter().find(|skill| skill.name.eq_ignore_ascii_case(name.trim()))
}
