//! A file's unified diff, as the old and the new text of each hunk.

#[derive(Debug, PartialEq)]
pub struct Diff<'a> {
    pub name: &'a str,
    pub hunks: Vec<Hunk>,
}

#[derive(Debug, PartialEq)]
pub struct Hunk {
    /// Where it starts in the new file.
    pub line: usize,
    /// `None` if the file was missing or empty.
    pub old: Option<String>,
    pub new: String,
}

/// `None` unless it is whole. The middle of a long one is cut out.
pub fn parse(diff: &str) -> Option<Diff<'_>> {
    let mut lines = diff.split_inclusive('\n').skip_while(|line| !line.starts_with("+++ ")).peekable();
    let name = lines.next()?.strip_prefix("+++ ")?.strip_suffix('\n')?;
    let mut hunks = Vec::new();
    while let Some(header) = lines.next() {
        let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        let ((_, old_count), (line, new_count)) = (range(old)?, range(new)?);
        let (mut old, mut new) = (Vec::new(), Vec::new());
        while let Some(marked) = lines.next_if(|line| !line.starts_with("@@")) {
            let (mark, mut text) = marked.split_at_checked(1)?;
            if lines.next_if(|line| line.starts_with("\\ No newline")).is_some() {
                text = text.strip_suffix('\n')?;
            }
            match mark {
                "-" => old.push(text),
                "+" => new.push(text),
                " " => [&mut old, &mut new].into_iter().for_each(|side| side.push(text)),
                _ => return None,
            }
        }
        if (old.len(), new.len()) != (old_count, new_count) {
            return None;
        }
        hunks.push(Hunk { line, old: (old_count > 0).then(|| old.concat()), new: new.concat() });
    }
    Some(Diff { name, hunks })
}

/// `START,COUNT`, or `START` for one line.
fn range(text: &str) -> Option<(usize, usize)> {
    let (start, count) = text.split_once(',').unwrap_or((text, "1"));
    Some((start.parse().ok()?, count.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_look_like_headers_are_text() {
        let diff =
            "--- a b\n+++ a b\n@@ -4,2 +4,2 @@\n @@ x\n--- old\n\\ No newline at end of file\n+++ new\n";
        let hunk = Hunk { line: 4, old: Some("@@ x\n-- old".into()), new: "@@ x\n++ new\n".into() };
        assert_eq!(parse(diff), Some(Diff { name: "a b", hunks: vec![hunk] }));
    }

    #[test]
    fn a_diff_with_lines_missing_is_not_read() {
        for body in ["+a\n+c\n", "+a\n[…]\n+c\n", "+a\né\n+c\n"] {
            assert_eq!(parse(&format!("--- f\n+++ f\n@@ -0,0 +1,3 @@\n{body}")), None, "{body}");
        }
    }
}
