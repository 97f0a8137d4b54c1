//! Which commands an approval for a prefix can cover, and which prefix to offer.

use std::collections::BTreeSet;

use super::reach::names_a_program;
use super::risk::{self, SHELLS, WRAPPERS, among, base_name, has_flag, is_interpreter};

/// Their arguments are another command.
const LAUNCHERS: &str = "sudo doas su pkexec run0 ssh eval trap source . find tmux screen systemd-run";
/// Their name alone says too little of what they do.
const NEVER_OFFERED: &str = "rm rimraf mv cp dd ln chmod chown tee sed awk kill pkill killall scp sftp rsync \
    curl wget crontab reboot shutdown poweroff";
const HAVE_VERBS: &str = "git gh npm pnpm yarn bun cargo go pip pip3 uv poetry twine gem docker podman systemctl \
    launchctl kubectl helm terraform make just apt apt-get brew";
/// A second word says what is done.
const VERB_GROUPS: &str =
    "run compose stash remote lfs subtree submodule container image volume network system";
const PLAIN_PUSH_OPTIONS: &str = "-u --set-upstream --tags --follow-tags -q --quiet -v --verbose -n --dry-run \
    --porcelain --progress --no-progress --atomic";
const FORCEFUL_OPTIONS: &str = "--force --privileged --config --script-shell --registry";
const HARMLESS_REDIRECTIONS: [&str; 5] = ["2>&1", ">/dev/null", "2>/dev/null", "&>/dev/null", "</dev/null"];

/// The words of a script that is one command, with nothing to expand. Any doubt gives `None`.
pub fn simple_words(script: &str) -> Option<Vec<String>> {
    let words = split(script)?;
    let all: Vec<&str> = words.iter().map(String::as_str).collect();
    let (first, arguments) = all.split_first()?;
    let program = base_name(first);
    let has_script = |(at, word): (usize, &&str)| among(SHELLS, base_name(word)) && has_flag(&all[at..], 'c');
    let passes_on_a_chain = launches(program) && arguments.iter().any(|word| word.contains(is_operator));
    // Options before git's verb choose its configuration, its programs or its repository.
    let redirects_git = all.windows(2).any(|pair| base_name(pair[0]) == "git" && pair[1].starts_with('-'));
    let is_simple = !first.contains('=')
        && !all.iter().enumerate().any(has_script)
        && !passes_on_a_chain
        && !redirects_git;
    is_simple.then_some(words)
}

fn split(script: &str) -> Option<Vec<String>> {
    let (mut words, mut rest) = (Vec::new(), script.trim_matches([' ', '\t', '\n']));
    while !rest.is_empty() {
        let next = rest.split([' ', '\t']).next()?;
        if HARMLESS_REDIRECTIONS.contains(&next) {
            rest = &rest[next.len()..];
        } else {
            let word;
            (word, rest) = first_word(rest)?;
            words.push(word);
        }
        rest = rest.trim_start_matches([' ', '\t']);
    }
    Some(words)
}

/// Unquoted, and what follows it.
fn first_word(mut rest: &str) -> Option<(String, &str)> {
    let mut word = String::new();
    while let Some(c) = rest.chars().next().filter(|c| !matches!(c, ' ' | '\t')) {
        rest = &rest[c.len_utf8()..];
        if c == '\'' || c == '"' {
            let quoted;
            (quoted, rest) = rest.split_once(c)?;
            if c == '"' && quoted.contains(['$', '`', '\\']) {
                return None;
            }
            word += quoted;
        } else if c.is_alphanumeric() || "_-./:=@%+,^~".contains(c) {
            word.push(c);
        } else {
            return None;
        }
    }
    Some((word, rest))
}

fn is_operator(c: char) -> bool {
    ";&|<>()$`\n".contains(c)
}

fn launches(program: &str) -> bool {
    among(LAUNCHERS, program) || among(WRAPPERS, program) || among(SHELLS, program)
}

/// What the arguments add to the risks that the program has anyway.
pub fn added_risks(words: &[String]) -> BTreeSet<String> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let git = words.iter().position(|word| base_name(word) == "git").map(|at| &words[at + 1..]);
    let mut risks = BTreeSet::new();
    for word in &words {
        let name = word.split('=').next().unwrap_or(word);
        let is_risky = match git {
            Some(["push", ..]) => word.starts_with(['-', '+', ':']) && !among(PLAIN_PUSH_OPTIONS, word),
            Some(["clone" | "rebase" | "difftool" | "submodule" | "bisect", ..]) => {
                word.starts_with('-') || among("foreach run", word)
            }
            Some(_) => among("-f --force", name) || names_a_program(word),
            None => among(FORCEFUL_OPTIONS, name),
        };
        if is_risky {
            risks.insert(format!("uses {word}"));
        }
    }
    if words.first().is_some_and(|first| launches(base_name(first))) {
        let inner = (1..words.len()).flat_map(|at| risk::assess(&words[at..].join(" ")));
        risks.extend(inner.map(|risk| risk.name().to_owned()));
    }
    risks
}

/// A program with its verb, such as `git push` or `gh pr create`.
pub fn suggest(words: &[String]) -> Option<String> {
    let program = base_name(words.first()?);
    let is_too_wide = launches(program) || is_interpreter(program) || among(NEVER_OFFERED, program);
    if is_too_wide || !added_risks(words).is_empty() {
        return None;
    }
    let length = match words.get(1) {
        _ if !among(HAVE_VERBS, program) => 1,
        Some(verb)
            if among("exec x dlx config", verb) || (verb == "run" && !among("npm pnpm yarn", program)) =>
        {
            return None;
        }
        Some(verb) if program == "gh" || among(VERB_GROUPS, verb) => 3,
        _ => 2,
    };
    let prefix = words.get(..length)?;
    let is_plain = |word: &String| {
        !word.is_empty()
            && !word.starts_with('-')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:".contains(c))
    };
    prefix.iter().all(is_plain).then(|| prefix.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_literal_command_is_simple() {
        assert_eq!(simple_words("git 'pu'sh \"a; b\" 2>&1\n").unwrap(), ["git", "push", "a; b"]);
        for tail in [
            "; id",
            " && id",
            " || id",
            " | tee",
            " &",
            "\nid",
            " $(id)",
            " `id`",
            " \"$(id)\"",
            " $X",
            " <(id)",
            " > file",
            " 2>&1>file",
            " <<END\nEND",
            " {-f,x}",
            " *",
            " \\\n-f",
            " 'open",
            " # note",
            "\rid",
        ] {
            assert_eq!(simple_words(&format!("git push{tail}")), None, "{tail}");
        }
        for script in
            ["A=1 git push", "(git push)", "git -c a=b push", "sudo sh -c id", "ssh host 'a; b'", "2>&1", ""]
        {
            assert_eq!(simple_words(script), None, "{script}");
        }
    }

    #[test]
    fn a_prefix_is_offered_only_where_it_says_what_happens() {
        for (script, prefix) in [
            ("git push -u origin main", Some("git push")),
            ("gh pr create --fill", Some("gh pr create")),
            ("npm run build", Some("npm run build")),
            ("pytest -x", Some("pytest")),
            ("git push --force", None),
            ("git push origin +main", None),
            ("git fetch --upl=x", None),
            ("docker run x", None),
            ("docker --host x ps", None),
            ("git", None),
            ("git config a.b c", None),
            ("sudo ls", None),
            ("sh x.sh", None),
            ("env ls", None),
            ("python3 x.py", None),
            ("rm -r x", None),
        ] {
            assert_eq!(suggest(&simple_words(script).unwrap()).as_deref(), prefix, "{script}");
        }
    }
}
