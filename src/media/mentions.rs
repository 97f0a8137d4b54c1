//! Finds the files that a message names with `@path`.

use std::path::{Path, PathBuf};

/// Each file once, in order. A mention that names no file, such as `@someone`, is just text.
pub fn mentioned_files(text: &str, cwd: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for (at, _) in text.match_indices('@') {
        let starts_a_word =
            text[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || "([{".contains(c));
        if starts_a_word
            && let Some(file) = file_at_start(&text[at + 1..], cwd)
            && !files.contains(&file)
        {
            files.push(file);
        }
    }
    files
}

fn file_at_start(text: &str, cwd: &Path) -> Option<PathBuf> {
    if let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) {
        return file_named(text[1..].split_once(quote)?.0, cwd);
    }
    let mut word = first_word(text);
    // The longest reading wins, because a file's own name may end in punctuation.
    loop {
        if let Some(file) = file_named(&word, cwd) {
            return Some(file);
        }
        word.pop().filter(|c| ".,;:!?)]}\"'。，？".contains(*c))?;
    }
}

/// A file that is dragged into a terminal arrives with its spaces and brackets escaped.
fn first_word(text: &str) -> String {
    let mut word = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next().filter(|c| !c.is_whitespace()) {
        word.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    word
}

fn file_named(name: &str, cwd: &Path) -> Option<PathBuf> {
    let path = match name.strip_prefix("~/") {
        Some(rest) => std::env::home_dir()?.join(rest),
        None => cwd.join(name),
    };
    path.is_file().then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_are_found_as_people_type_them() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.txt", "my notes.md", "b (1)"] {
            std::fs::write(folder.path().join(name), "x").unwrap();
        }
        let cases: [(&str, &[&str]); 7] = [
            ("what is in @a.txt?", &["a.txt"]),
            ("(@a.txt), and @a.txt again", &["a.txt"]),
            ("@\"my notes.md\" or @a.txt.", &["my notes.md", "a.txt"]),
            ("see @my\\ notes.md", &["my notes.md"]),
            ("@b\\ \\(1\\).", &["b (1)"]),
            ("ask @someone, or write to me@a.txt", &[]),
            ("@ @. @\" @", &[]),
        ];
        for (text, names) in cases {
            let expected: Vec<PathBuf> = names.iter().map(|name| folder.path().join(name)).collect();
            assert_eq!(mentioned_files(text, folder.path()), expected, "{text}");
        }
    }
}
