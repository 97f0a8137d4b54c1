//! Opening a URL in the user's browser.

use std::process::Stdio;

use url::Url;

/// Whether a browser was started.
pub fn open(url: &Url) -> bool {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    // $BROWSER needs no display: remote editors set it to a program that reaches the user's desktop.
    let listed = variable("BROWSER").unwrap_or_default();
    let usual = if cfg!(target_os = "macos") {
        variable("SSH_CONNECTION").is_none().then_some("open")
    } else {
        variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| "xdg-open")
    };
    listed.split(':').chain(usual).filter_map(|entry| command_line(entry, url.as_str())).any(|line| {
        let mut command = tokio::process::Command::new(&line[0]);
        command.args(&line[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, the browser outlives a Ctrl-C here.
        command.process_group(0).spawn().is_ok()
    })
}

/// The URL takes the place of `%s`, or else comes last. Never empty.
fn command_line(entry: &str, url: &str) -> Option<Vec<String>> {
    let mut line = shlex::split(entry).filter(|words| !words.is_empty())?;
    if !entry.contains("%s") {
        line.push("%s".into());
    }
    Some(line.iter().map(|word| word.replace("%s", url)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_is_one_argument() {
        assert_eq!(command_line("'my browser' -n", "a&b c").unwrap(), ["my browser", "-n", "a&b c"]);
        assert_eq!(command_line("b --url=%s -n", "a").unwrap(), ["b", "--url=a", "-n"]);
        assert_eq!(command_line(" ", "a"), None);
    }
}
