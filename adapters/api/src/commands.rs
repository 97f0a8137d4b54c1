//! The one table of slash commands. It feeds parsing, `/help`, completion and the platforms' menus.

pub use crate::prefix::{names_a_command, with_prefix, with_slash};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    New,
    Resume,
    Sessions,
    Title,
    Fork,
    Reset,
    Retry,
    Undo,
    Stop,
    Status,
    Mirror,
    Unshare,
    Search,
    Memory,
    Soul,
    Model,
    Handoff,
    Compress,
    Usage,
    Budget,
    Cd,
    Approve,
    Deny,
    Approvals,
    Rollback,
    Diff,
    Snapshot,
    Goal,
    Subgoal,
    Cron,
    Timezone,
    Ask,
    Pair,
    Web,
    Open,
    Listen,
    Thread,
    Voice,
    Help,
    Start,
}

#[derive(Debug)]
pub struct Spec {
    pub command: Command,
    pub name: &'static str,
    /// Empty if there is none; in brackets if it may be left out.
    pub argument: &'static str,
    pub about: &'static str,
    pub needs: Needs,
}

/// Who may give a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// The owner or an operator.
    HostTools,
    Owner,
}

impl Spec {
    pub fn needs_argument(&self) -> bool {
        !self.argument.is_empty() && !self.argument.starts_with('[')
    }

    /// Whether it is the name that other agents give to a command further up the table.
    pub fn is_alias(&self) -> bool {
        TABLE.iter().find(|spec| spec.command == self.command).is_some_and(|first| first.name != self.name)
    }

    /// Whether the core has values to offer for the argument.
    pub fn completes(&self) -> bool {
        use Command::*;
        matches!(self.command, Resume | Sessions | Thread | Unshare | Model | Handoff)
    }
}

const fn anyone(command: Command, name: &'static str, argument: &'static str, about: &'static str) -> Spec {
    Spec { command, name, argument, about, needs: Needs::Nothing }
}

const fn owner(command: Command, name: &'static str, argument: &'static str, about: &'static str) -> Spec {
    Spec { command, name, argument, about, needs: Needs::Owner }
}

const fn operator(command: Command, name: &'static str, argument: &'static str, about: &'static str) -> Spec {
    Spec { command, name, argument, about, needs: Needs::HostTools }
}

pub const TABLE: &[Spec] = &[
    anyone(Command::New, "new", "[name]", "Start a new session"),
    anyone(Command::Resume, "resume", "[name]", "Continue with a session, from any surface"),
    anyone(Command::Sessions, "sessions", "[name]", "List your sessions, or switch to one"),
    anyone(Command::Title, "title", "[name]", "Name this session"),
    anyone(Command::Fork, "fork", "[name]", "Continue in a copy of this session"),
    anyone(Command::Thread, "thread", "[name]", "Open a topic or thread for a session, new or old"),
    anyone(Command::Reset, "reset", "[name]", "Start afresh in this session, or in a new one of that name"),
    anyone(Command::Reset, "clear", "[name]", "Start afresh, as /reset does"),
    anyone(Command::Retry, "retry", "", "Answer the last message again"),
    anyone(Command::Undo, "undo", "", "Take back the last exchange"),
    anyone(Command::Stop, "stop", "", "Stop the turn, the goal and background processes"),
    anyone(Command::Status, "status", "", "Show the session, its context and provider health"),
    anyone(Command::Mirror, "mirror", "[on|off]", "Also show turns from other surfaces in this chat"),
    anyone(Command::Unshare, "unshare", "[name]", "Make a session that a group can read private again"),
    anyone(Command::Search, "search", "words", "Search your sessions"),
    anyone(
        Command::Memory,
        "memory",
        "[add text|forget N|clear]",
        "Show, add or delete the notes kept about you",
    ),
    owner(Command::Soul, "soul", "", "Show SOUL.md, the instructions that hold everywhere"),
    anyone(Command::Model, "model", "[provider/model]", "Show or pick the model"),
    anyone(Command::Handoff, "handoff", "provider/model|platform", "Move this session to a model or a chat"),
    anyone(Command::Compress, "compress", "[here N|focus topic]", "Summarise older turns to free up context"),
    anyone(Command::Compress, "compact", "[topic]", "Summarise older turns, as /compress does"),
    anyone(Command::Usage, "usage", "", "Show what this session, today and this month have cost"),
    anyone(Command::Usage, "cost", "", "Show the costs, as /usage does"),
    owner(Command::Budget, "budget", "[more]", "Show the spending caps, or allow more after a refusal"),
    owner(Command::Cd, "cd", "[folder|machine:folder]", "Show or change the working directory"),
    owner(Command::Approve, "approve", "[session|always] [prefix]", "Allow the waiting command"),
    owner(Command::Deny, "deny", "[reason]", "Refuse the waiting command, and tell the model why"),
    owner(Command::Approvals, "approvals", "[revoke N|all]", "List or revoke standing approvals"),
    operator(Command::Rollback, "rollback", "[N|diff N]", "List, show or undo changes to files"),
    operator(Command::Diff, "diff", "[all]", "Show what the last turn, or the session, changed in files"),
    owner(Command::Snapshot, "snapshot", "[create|restore|prune]", "Save or restore Baton's own state"),
    anyone(Command::Goal, "goal", "[text|pause|resume|clear]", "Work on a goal until a judge finds it done"),
    anyone(Command::Subgoal, "subgoal", "[text|remove N]", "Add, list or remove the goal's criteria"),
    anyone(Command::Cron, "cron", "[add|edit|show|run|pause|resume|remove|history]", "Manage scheduled jobs"),
    anyone(Command::Timezone, "timezone", "[city|reset]", "Show or set your time zone"),
    anyone(Command::Ask, "ask", "text", "Send a message"),
    anyone(Command::Pair, "pair", "code", "Link this account with a code from baton pair"),
    anyone(Command::Web, "web", "[revoke]", "Get a link to the web page, or sign your browsers out"),
    owner(Command::Open, "open", "[on|off]", "Serve everyone in this group or server"),
    owner(Command::Listen, "listen", "[on|off]", "Let a mention here bring the recent talk along"),
    anyone(Command::Voice, "voice", "[on|off]", "Answer voice notes with speech too"),
    anyone(Command::Help, "help", "", "List the commands"),
];

/// Telegram clients send it when a chat is opened, so no menu lists it.
const START: &Spec = &anyone(Command::Start, "start", "", "Say what Baton is");

#[derive(Debug)]
pub enum Line<'a> {
    /// A command and its trimmed argument.
    Command(&'static Spec, &'a str),
    /// A slash and one word that names no command, though it may have been meant to.
    Unknown(&'a str),
    Message,
}

pub fn find(name: &str) -> Option<&'static Spec> {
    TABLE.iter().chain([START]).find(|spec| spec.name.eq_ignore_ascii_case(name))
}

pub fn parse(text: &str) -> Line<'_> {
    let Some(rest) = text.trim().strip_prefix('/') else { return Line::Message };
    let (word, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    // A pairing link arrives as `/start CODE`.
    let is_link = word.eq_ignore_ascii_case(START.name) && !argument.is_empty();
    match find(if is_link { "pair" } else { word }) {
        Some(spec) => Line::Command(spec, argument.trim()),
        None if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic()) => Line::Unknown(word),
        None => Line::Message,
    }
}

/// Which command a text is, if it is one.
pub fn command_in(text: &str) -> Option<Command> {
    if let Line::Command(spec, _) = parse(text) { Some(spec.command) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_keeps_its_multi_line_argument() {
        let Line::Command(spec, argument) = parse(" /GOAL fix it\ncheck: make ") else {
            panic!("not a command")
        };
        assert_eq!((spec.command, argument), (Command::Goal, "fix it\ncheck: make"));
    }

    #[test]
    fn paths_are_messages() {
        for text in ["/etc/hosts is empty", "/new/file.txt", "/", "// a comment", "/a.out crashed"] {
            assert!(matches!(parse(text), Line::Message), "{text}");
        }
    }

    #[test]
    fn the_table_fits_both_platforms() {
        for spec in TABLE {
            assert!(spec.name.len() <= 32 && spec.name.bytes().all(|byte| byte.is_ascii_lowercase()));
            assert!((1..=100).contains(&spec.about.len()) && spec.argument.len() <= 100);
        }
        assert!(TABLE.iter().map(|spec| spec.name.len() + spec.about.len()).sum::<usize>() < 3000);
    }
}
