//! Spots what a command would do that no checkpoint can undo.
//!
//! This reads the command's own text, not the scripts and programs that it starts. It is a guard
//! against haste; the sandbox is the boundary.

mod git;
pub mod lexer;

use std::collections::BTreeSet;

use lexer::Simple;

const MAX_NESTING: usize = 8;

/// How far after a wrapper, such as `xargs`, its program may stand.
const MAX_WRAPPER_WORDS: usize = 16;

pub const KEYWORDS: &str = "! { if then else elif while until do coproc";
pub const WRAPPERS: &str = "env command builtin exec nohup time nice ionice timeout xargs parallel setsid stdbuf \
    flock watch busybox chronic unbuffer strace npx";
pub const SHELLS: &str = "sh bash dash zsh ksh ash fish";
const READERS: &str = "ls cat head tail less stat file grep rg wc diff test [ [[ echo";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    Superuser,
    Publishes,
    OtherMachine,
    Services,
    DeletesFolders,
    DropsHistory,
    OverwritesCheckout,
    KillsByName,
    GitSetup,
    Unreadable,
}

impl Risk {
    pub fn reason(self) -> &'static str {
        match self {
            Risk::Superuser => "It acts as another user.",
            Risk::Publishes => "It pushes or publishes, which cannot be undone.",
            Risk::OtherMachine => "It acts on another machine.",
            Risk::Services => "It controls containers, services or the machine itself.",
            Risk::DeletesFolders => "It deletes recursively.",
            Risk::DropsHistory => "It discards git history, which checkpoints do not hold.",
            Risk::OverwritesCheckout => {
                "It can overwrite files of the checkout outside the working directory, which checkpoints do not hold."
            }
            Risk::KillsByName => "It kills processes by name.",
            Risk::GitSetup => {
                "It changes git's hooks or settings, which git may later run outside the sandbox."
            }
            Risk::Unreadable => "What it would run cannot be read beforehand.",
        }
    }

    /// As a standing approval stores and lists it.
    pub fn name(self) -> &'static str {
        match self {
            Risk::Superuser => "acts as another user",
            Risk::Publishes => "publishes",
            Risk::OtherMachine => "acts on another machine",
            Risk::Services => "controls services",
            Risk::DeletesFolders => "deletes recursively",
            Risk::DropsHistory => "discards git history",
            Risk::OverwritesCheckout => "overwrites the checkout",
            Risk::KillsByName => "kills by name",
            Risk::GitSetup => "changes git's hooks or settings",
            Risk::Unreadable => "cannot be read beforehand",
        }
    }

    /// The others need credentials or rights that the sandbox withholds.
    pub fn works_in_sandbox(self) -> bool {
        !matches!(self, Risk::Superuser | Risk::Publishes | Risk::OtherMachine | Risk::Services)
    }
}

pub fn assess(script: &str) -> BTreeSet<Risk> {
    let mut reader = Reader { risks: BTreeSet::new(), scripts_left: 256 };
    reader.script(script, 0);
    reader.risks
}

struct Reader {
    risks: BTreeSet<Risk>,
    scripts_left: usize,
}

impl Reader {
    fn script(&mut self, script: &str, depth: usize) {
        self.scripts_left = self.scripts_left.saturating_sub(1);
        match (depth < MAX_NESTING && self.scripts_left > 0).then(|| lexer::commands(script)).flatten() {
            Some(commands) => commands.iter().for_each(|command| self.command(command, depth)),
            None => _ = self.risks.insert(Risk::Unreadable),
        }
    }

    fn command(&mut self, command: &Simple, depth: usize) {
        let is_prefix = |word: &&String| among(KEYWORDS, word) || is_assignment(word);
        let words: Vec<&str> = command.words.iter().skip_while(is_prefix).map(String::as_str).collect();
        let program = base_name(words.first().unwrap_or(&""));
        let changed = if names_no_file_to_change(program, &words) { &[][..] } else { &command.words[..] };
        if changed
            .iter()
            .chain(&command.targets)
            .any(|word| word.contains(".git/hooks") || word.contains(".git/config"))
        {
            self.risks.insert(Risk::GitSetup);
        }
        // Which of a wrapper's words is the program depends on its options, so each is tried.
        let starts: Vec<usize> = match (program, words.get(1)) {
            ("command", Some(&"-v" | &"-V")) => return,
            ("find", _) => (0..words.len()).filter(|at| *at == 0 || is_find_action(words[at - 1])).collect(),
            ("function", _) => vec![3],
            _ if among(WRAPPERS, program) => (1..MAX_WRAPPER_WORDS).collect(),
            _ if program.contains('$') => return self.risks.extend([Risk::Unreadable]),
            _ => vec![0],
        };
        for start in starts {
            if let Some([program, arguments @ ..]) = words.get(start..) {
                self.program(base_name(program), arguments, command.input.as_deref(), depth);
            }
        }
        // These take a whole command line as one word.
        if among("watch parallel flock env", program) {
            let lines = words.iter().filter(|word| word.contains(' ') && !is_assignment(word));
            lines.for_each(|line| self.script(line, depth + 1));
        }
    }

    fn program(&mut self, program: &str, arguments: &[&str], input: Option<&str>, depth: usize) {
        if program == "eval" || program == "trap" {
            self.script(&arguments.join(" "), depth + 1);
        } else if among(SHELLS, program) {
            let mut operands =
                arguments.iter().filter(|word| !word.starts_with(['-', '+']) && **word != "pipefail");
            match (operands.next(), input) {
                (Some(script), _) if has_flag(arguments, 'c') => self.script(script, depth + 1),
                (Some(file), _) if *file != "$" && !has_flag(arguments, 's') => {}
                (_, Some(script)) => self.script(script, depth + 1),
                _ if arguments == ["--version"] => {}
                _ => _ = self.risks.insert(Risk::Unreadable),
            }
        } else {
            self.risks.extend(risk_of(program, arguments, input));
        }
    }
}

fn risk_of(program: &str, arguments: &[&str], input: Option<&str>) -> Option<Risk> {
    let has = |list: &str| arguments.iter().any(|word| among(list, word));
    let verb = arguments.iter().find(|word| !word.starts_with(['-', '+'])).copied().unwrap_or_default();
    let publishes = among("publish unpublish upload push", verb) && !has("--dry-run");
    Some(match program {
        "sudo" | "doas" | "su" | "pkexec" | "run0" => Risk::Superuser,
        "git" => return git::risk(arguments),
        "pre-commit" | "prek" | "lefthook" if among("install uninstall", verb) => Risk::GitSetup,
        "husky" if !has("--version --help") => Risk::GitSetup,
        "npm" | "pnpm" | "yarn" | "bun" | "cargo" | "twine" | "poetry" | "uv" | "gem" if publishes => {
            Risk::Publishes
        }
        "gh" if has("create merge close delete comment edit") => Risk::Publishes,
        "ssh" | "scp" | "sftp" if !verb.is_empty() => Risk::OtherMachine,
        "rsync" if arguments.iter().any(|word| word.contains(':')) => Risk::OtherMachine,
        "kubectl" | "helm" | "terraform" if has("apply delete destroy install upgrade") => Risk::OtherMachine,
        "docker" | "podman" | "systemctl" | "systemd-run" | "launchctl" | "tmux" if !verb.is_empty() => {
            Risk::Services
        }
        "crontab" | "reboot" | "shutdown" | "poweroff" => Risk::Services,
        "pkill" | "killall" => Risk::KillsByName,
        "rm" if has_flag(arguments, 'r') || has_flag(arguments, 'R') => Risk::DeletesFolders,
        "rm" if arguments.iter().any(|word| word.starts_with("--r")) => Risk::DeletesFolders,
        "find" if has("-delete") || arguments.iter().any(|word| base_name(word) == "rm") => {
            Risk::DeletesFolders
        }
        "rsync" if arguments.iter().any(|word| word.starts_with("--del")) => Risk::DeletesFolders,
        "rimraf" => Risk::DeletesFolders,
        _ if is_interpreter(program) && arguments.iter().copied().chain(input).any(removes_a_tree) => {
            Risk::DeletesFolders
        }
        _ => return None,
    })
}

fn names_no_file_to_change(program: &str, words: &[&str]) -> bool {
    match program {
        "find" => !words.iter().any(|word| is_find_action(word) || *word == "-delete"),
        "sed" => !has_flag(words, 'i') && !words.iter().any(|word| word.starts_with("--in")),
        "git" => words.get(1).is_some_and(|verb| among("commit tag log grep", verb)),
        _ => among(READERS, program),
    }
}

pub fn is_hook_installer(words: &[String]) -> bool {
    words.iter().find(|word| *word != "npx").is_some_and(|word| among("pre-commit prek lefthook husky", word))
}

pub fn is_interpreter(program: &str) -> bool {
    program.starts_with("python") || among("node perl ruby", program)
}

fn removes_a_tree(code: &str) -> bool {
    ["rmtree", "remove_tree", "rm_rf", "rmSync", "rm -r"].iter().any(|call| code.contains(call))
}

fn is_find_action(word: &str) -> bool {
    among("-exec -execdir -ok -okdir", word)
}

pub fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

pub fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || "_+[]".contains(c)))
}

/// A one-letter option, alone or among others as in `-rf`.
pub fn has_flag(arguments: &[&str], letter: char) -> bool {
    let mut options = arguments.iter().take_while(|word| **word != "--");
    options.any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn assert_all(risk: Risk, scripts: &[&str]) {
        for script in scripts {
            assert!(assess(script).contains(&risk), "{script} gave {:?}", assess(script));
        }
    }

    #[test]
    fn a_push_is_seen_however_it_is_dressed() {
        assert_all(
            Risk::Publishes,
            &[
                "git push",
                "cd x&&/usr/bin/git -C . -c a=b --no-pager push origin main 2>&1 | tail",
                "A='b c' env -u X B=1 timeout -s KILL 5 git push",
                "bash -euo pipefail -c 'sh -c \"g\\\\it pu'\\''sh'\\''\"'",
                "echo \"done: $(git push)\"",
                "echo `git push`",
                "if true; then { git \\\n push; }; fi",
                "f() { git push; }",
                "function f { git push; }",
                "case $x in a) git push;; esac",
                "2>/dev/null git push",
                "sh <<'END'\ngit push\nEND",
                "cat <<END\n$(git push)\nEND",
                "cat <<END\nit's\nEND\ngit push",
                "echo $((1<<2)) # it's\ngit push",
                "eval 'git push'",
                "watch -n5 'git push'",
                "cargo +stable publish",
            ],
        );
    }

    #[test]
    fn other_risks_are_told_apart() {
        assert_all(Risk::Superuser, &["sudo ls", "echo x | sudo tee /y", "(nohup sudo -n true &)"]);
        assert_all(
            Risk::DeletesFolders,
            &[
                "rm -rf a",
                "rm a -fR",
                "\\rm --recursive a",
                "ls | xargs -I{} rm -r {}",
                "find . -name '*.o' -delete",
                "find . -exec rm {} +",
                "git clean -fdx",
                "python3 -c 'import shutil; shutil.rmtree(\"a\")'",
            ],
        );
        assert_all(
            Risk::GitSetup,
            &[
                "echo x > .git/hooks/pre-commit",
                "cp x .git/hooks/",
                "sed -i s/a/b/ .git/config",
                "echo x >> .git/config",
                "git config core.hooksPath x",
                "git -C x config set --local alias.x y",
                "git config --unset core.hooksPath",
                "git remote set-url origin x",
                "npx husky init",
                "pre-commit install",
            ],
        );
        assert_all(Risk::Unreadable, &["cat x | sh", "$(echo rm) -r a", "bash <(cat x)", &"$(".repeat(9999)]);
    }

    #[test]
    fn everyday_commands_carry_none() {
        for script in [
            "git status && git add -A && git commit -m 'never git push; rm -rf' && git stash push",
            "git commit -m \"$(cat <<'END'\nDon't sudo (ever)\nEND\n)\"",
            "cat > clean.sh <<'END'\nrm -rf build\n$(sudo x)\nEND",
            "rm -f a.txt -- -r; grep -r sudo . # rm -r",
            "cargo test 2>&1 | tail -n $(($n + 1)); \"$HOME/bin/x\" --help",
            "command -v sudo; ls .git/hooks; bash build.sh; git clean -n",
            "for f in $(ls); do [ -f \"$f\" ] && wc -l \"$f\"; done",
            "sh -c 'trap \"\" TERM; echo $$ > pid; exec sleep 60' & wait",
            "files=($a $b); [[ -n $a && $b == c ]]; (( $n > 1 ))",
            "trap 'kill $pid' EXIT",
            "find .git/hooks -type f; sed -n 1,3p .git/config; git commit -m 'Document .git/hooks'",
            "git config user.name Kim; git config core.hooksPath; git config --get-regexp a b; git remote -v",
            "git config -f .gitmodules submodule.a.path b; cat .git/config; pre-commit run",
        ] {
            assert_eq!(assess(script), BTreeSet::new(), "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn no_text_after_a_risk_hides_it(rest in "[ \n\\\\'\"`$()<>|&;#a=-]{0,60}") {
            let script = format!("sudo true\n{rest}");
            prop_assert!(assess(&script).contains(&Risk::Superuser));
        }
    }
}
