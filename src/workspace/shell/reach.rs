//! What a command's text says of the files that it could run, and of where it uses git.

use std::path::{Path, PathBuf};

use super::risk::{KEYWORDS, among, base_name, has_flag, is_assignment, lexer};
use crate::config::expand_home;
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;

/// They run no code from the working directory. Any other program is taken to.
const INERT: &str = "cd pushd popd pwd echo printf true false : exit test [ [[ ]] } fi done for sleep date id whoami \
    uname hostname ls cat head tail wc grep cut tr uniq diff stat du df ps pgrep which jq base64 sha256sum \
    mkdir rmdir touch cp mv rm ln chmod chown tee kill pkill killall curl wget ping journalctl gh systemctl \
    launchctl reboot shutdown poweroff";
/// In one script, the first kind can put the model's files where the second kind runs them.
const COPIERS: &str = "cp mv ln tee curl wget scp sftp";
const CONSUMERS: &str = "git gh ssh systemctl launchctl";
const INERT_DOCKER_VERBS: &str =
    "ps logs images inspect info version stats top pull push tag stop kill rm rmi";
const INERT_GIT_VERBS: &str = "push fetch pull clone ls-remote remote config status add commit log show diff branch \
    tag switch checkout restore reset merge stash rev-parse describe ls-files cherry-pick revert init worktree lfs";
/// Git takes any unambiguous start of these.
const GIT_PROGRAM_OPTIONS: [&str; 5] =
    ["--upload-pack", "--receive-pack", "--exec", "--config", "--template"];
const OPTIONS_WITH_VALUES: &str = "-o --push-option --depth -b --branch -j --jobs -s -X";
const MAX_FOLDERS: usize = 32;

#[derive(Debug, Default)]
pub struct Reach {
    /// It may run scripts, build files or other code that the model can write.
    pub runs_files: bool,
    pub uses_git: bool,
    /// Where it starts, and where it may move.
    pub folders: Vec<PathBuf>,
    /// The names or addresses that git is given as remotes.
    pub remotes: Vec<String>,
    pub words: Vec<String>,
}

impl Reach {
    pub fn of(bounds: &Bounds, script: &str, cwd: &Path) -> Reach {
        let mut reach = Reach { folders: vec![cwd.to_owned()], ..Reach::default() };
        let commands = lexer::commands(script);
        reach.runs_files = commands.is_none();
        let mut copies = false;
        for command in commands.unwrap_or_default() {
            let words: Vec<_> =
                command.words.iter().map(String::as_str).skip_while(|word| among(KEYWORDS, word)).collect();
            reach.runs_files |= !reach.is_inert(bounds, &words);
            copies |= command.targets.iter().any(|target| !among("/dev/null 1 2", target));
            reach.words.extend(command.words);
        }
        let names = |programs| reach.words.iter().any(|word| among(programs, base_name(word)));
        reach.runs_files |= (copies || names(COPIERS)) && names(CONSUMERS);
        reach
    }

    /// Whether it may clear or override the setting that keeps git's hooks in the sandbox.
    pub fn frees_hooks(&self) -> bool {
        self.words.iter().map(|word| word.to_lowercase()).any(|word| {
            among("sudo doas su pkexec run0 env unset", base_name(&word))
                || word.contains("core.hookspath")
                || word.contains("git_config")
        })
    }

    /// Also notes its folders and remotes.
    fn is_inert(&mut self, bounds: &Bounds, words: &[&str]) -> bool {
        let [first, arguments @ ..] = words else { return true };
        let is_trusted = !first.contains('/')
            || (first.starts_with('/') && !first.contains('$') && !bounds.can_supply(Path::new(first)));
        let operand = arguments.iter().find(|word| !word.starts_with('-')).copied();
        let is_inert = match base_name(first) {
            _ if is_assignment(first) => {
                self.is_inert(bounds, arguments);
                false
            }
            "git" => self.git(arguments),
            "cd" | "pushd" => self.enter(operand.unwrap_or("~")),
            "gh" => {
                self.uses_git = true;
                true
            }
            "sudo" | "doas" => {
                // It clears the environment, which is what keeps git's hooks confined.
                self.is_inert(bounds, arguments)
                    && !arguments.iter().any(|word| among("git gh", base_name(word)))
            }
            "ssh" | "scp" | "sftp" => {
                !['F', 'S', 'I'].iter().any(|flag| has_flag(arguments, *flag))
                    && !arguments.iter().any(|word| word.to_lowercase().contains("command"))
            }
            "sort" => !arguments.iter().any(|word| word.starts_with("--co")),
            "docker" | "podman" => arguments.first().is_some_and(|verb| among(INERT_DOCKER_VERBS, verb)),
            program => among(INERT, program),
        };
        is_inert && is_trusted
    }

    /// `false` if it cannot be told where that is.
    fn enter(&mut self, folder: &str) -> bool {
        let reached: Vec<_> =
            self.folders.iter().map(|from| real(&from.join(expand_home(Path::new(folder))))).collect();
        let exists = reached.iter().any(|folder| folder.is_dir());
        for folder in reached.into_iter().filter(|folder| folder.is_dir()) {
            if !self.folders.contains(&folder) && self.folders.len() < MAX_FOLDERS {
                self.folders.push(folder);
            }
        }
        exists && self.folders.len() < MAX_FOLDERS
    }

    fn git(&mut self, mut arguments: &[&str]) -> bool {
        self.uses_git = true;
        let mut is_inert = true;
        let (verb, rest) = loop {
            arguments = match arguments {
                ["-C", folder, rest @ ..] => {
                    is_inert &= self.enter(folder);
                    rest
                }
                ["--no-pager" | "-P" | "--version", rest @ ..] => rest,
                ["-c" | "--git-dir" | "--work-tree", _, rest @ ..] => {
                    is_inert = false;
                    rest
                }
                [option, rest @ ..] if option.starts_with('-') => {
                    is_inert = false;
                    rest
                }
                [verb, rest @ ..] => break (*verb, rest),
                [] => return is_inert,
            }
        };
        if among("push fetch pull clone ls-remote", verb) {
            let is_operand = |at: &usize| {
                !rest[*at].starts_with('-') && (*at == 0 || !among(OPTIONS_WITH_VALUES, rest[at - 1]))
            };
            let remote = (0..rest.len()).find(is_operand).map(|at| rest[at]);
            let remote = remote.or_else(|| rest.iter().find_map(|word| word.strip_prefix("--repo=")));
            is_inert &= !remote.is_some_and(|remote| remote.contains(['$', '*', '?', '{', '[', '%']));
            self.remotes.extend(remote.map(str::to_owned));
        }
        let sets_up_clone = verb == "clone" && (has_flag(rest, 'c') || has_flag(rest, 'u'));
        is_inert
            && among(INERT_GIT_VERBS, verb)
            && !sets_up_clone
            && !rest.iter().any(|word| names_a_program(word))
    }
}

/// An option of git's that does, such as `--receive-pack=…`.
pub fn names_a_program(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    name.len() > 2 && GIT_PROGRAM_OPTIONS.iter().any(|option| option.starts_with(name))
}
