//! Lists the files under `page/` for `src/page.rs`, so that adding one takes no other change.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=page");
    let mut rows = Vec::new();
    list("", &mut rows)?;
    rows.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("files.rs"), format!("&[\n{}]", rows.concat()))
}

fn list(folder: &str, rows: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(format!("page{folder}"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        // What editors and file managers leave behind.
        if name.starts_with(['.', '#']) || name.ends_with('~') {
            continue;
        }
        let path = format!("{folder}/{name}");
        if Path::new(&format!("page{path}")).is_dir() {
            list(&path, rows)?;
        } else {
            rows.push(row(&path)?);
        }
    }
    Ok(())
}

fn row(path: &str) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(format!("page{path}"))?);
    let etag = format!("\"{:016x}\"", hasher.finish());
    let content = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/page\", {path:?}))");
    let path = if path == "/index.html" { "/" } else { path };
    Ok(format!("File {{ path: {path:?}, etag: {etag:?}, content: {content} }},\n"))
}
