//! The shape of the source: which folder may import which, and that the core names no platform.

use std::path::{Path, PathBuf};

use regex::Regex;

/// A module imports only those that come after it.
const ORDER: &str = "cli import remote server gateway client runner commands goal webhook cron budget session agent log \
                     tools workspace \
                     recovery provider oauth media store config trace domain http open_files tasks metrics secrets misuse text words sync";

/// Each file of `src` with its top module, and its code without tests and comments.
fn sources() -> Vec<(String, PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root).map(|entry| entry.unwrap().into_path());
    let files = files.filter(|path| {
        path.extension().is_some_and(|it| it == "rs")
            && !path.ends_with("tests.rs")
            && !path.ends_with("main.rs")
    });
    let read = |path: PathBuf| {
        let top =
            path.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap().replace(".rs", "");
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        (top, path, code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"))
    };
    files.map(read).collect()
}

/// The modules after `crate::`, alone or in braces.
fn imports(code: &str) -> Vec<&str> {
    let paths = Regex::new(r"crate::(\w+|\{[^;]*\})").unwrap();
    let first_name = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let groups = paths.captures_iter(code).map(|found| found.get(1).unwrap().as_str());
    groups
        .flat_map(|group| first_name.captures_iter(group).map(|name| name.get(1).unwrap().as_str()))
        .collect()
}

#[test]
fn imports_point_down() {
    let rank = |module: &str| {
        ORDER
            .split(' ')
            .position(|it| it == module)
            .unwrap_or_else(|| panic!("{module} has no place in ORDER"))
    };
    assert_eq!(
        imports("use crate::{cron, words};\nuse crate::store::{Db, Turn};"),
        ["cron", "words", "store"]
    );
    for (module, path, code) in sources() {
        for imported in imports(&code) {
            assert!(
                rank(imported) >= rank(&module),
                "{} imports {imported}, which is above it",
                path.display()
            );
        }
    }
}

#[test]
fn only_the_command_line_and_the_importer_name_a_platform() {
    // The pattern of a secret has Slack's host in it.
    let platform = Regex::new(r"(?i)telegram|discord|matrix|slack[^\\]").unwrap();
    for (module, path, code) in sources() {
        let named = platform.find(&code).filter(|_| !matches!(&*module, "cli" | "import"));
        assert!(named.is_none(), "{} names a platform", path.display());
    }
}

#[test]
fn adapters_depend_on_the_contract_alone() {
    for adapter in Path::new(env!("CARGO_MANIFEST_DIR")).join("adapters").read_dir().unwrap() {
        let manifest = adapter.unwrap().path().join("Cargo.toml");
        let table: toml::Table = std::fs::read_to_string(&manifest).unwrap().parse().unwrap();
        for name in table["dependencies"].as_table().unwrap().keys() {
            let is_forbidden = name == "rusqlite" || (name.starts_with("baton-") && name != "baton-api");
            assert!(!is_forbidden, "{} depends on {name}", manifest.display());
        }
    }
}
