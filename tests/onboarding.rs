//! From nothing to a paired phone: the first run, `baton setup` and `baton doctor`.

mod one_platform;

use std::fs::read_to_string;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::discord::{self, Discord};
use crate::support::provider::{Provider, Reply};
use crate::support::pty::Pty;
use crate::support::telegram::{self, Telegram};
use crate::support::wait_for;
use crate::support::world::{OWNER, Process, Run, World};

/// No model and no people. Discovery is off, since it would look beyond the fakes.
fn newcomer(settings: &str) -> World {
    let world = World::new();
    std::fs::write(world.config_path(), format!("[model]\ndiscover = false\n{settings}")).unwrap();
    world
}

/// The answers that skip the platforms after Discord.
pub const LATER_PLATFORMS: [(&str, &str); 2] = [("Matrix homeserver", ""), ("Connect Slack?", "")];

/// Waits until the last line has each question, and answers it.
#[track_caller]
pub fn answer(terminal: &Pty, dialogue: &[(&str, &str)]) {
    for (question, answer) in dialogue {
        let is_asked = |screen: &str| {
            screen.lines().last().is_some_and(|line| line.contains(question) && line.ends_with([':', ']']))
        };
        let before = terminal.wait_until(question, is_asked);
        terminal.type_line(answer);
        terminal.wait_until("the next line", |screen| screen.lines().count() > before.lines().count());
    }
}

fn code_for(terminal: &Pty, platform: &str) -> String {
    wait_for("a pairing code", || {
        let screen = terminal.screen();
        let (instructions, _) =
            screen.split_once(&format!("direct chat on {platform}:"))?.1.split_once("Waiting")?;
        Some(instructions.trim().strip_prefix(['/', '!'])?.strip_prefix("pair ")?.to_owned())
    })
}

#[test]
fn pair_shows_a_link_and_its_qr_code_beside_the_line_that_scripts_read() {
    let world = World::new();
    let _telegram = world.add_telegram();
    let link_for = |line: &str| {
        let code = line.strip_prefix("/pair ").filter(|code| code.len() == 8).unwrap();
        format!("https://t.me/{}?start={code}", telegram::BOT_NAME)
    };
    let run = world.run(&["pair"]);
    let link = link_for(run.stdout.strip_suffix('\n').unwrap());
    assert!(run.stderr.contains(&link) && !run.stderr.contains('\x1b'), "{run:?}");

    // Each character is two modules, and its blocks are the light ones.
    let halves = |c| [!matches!(c, '█' | '▀'), !matches!(c, '█' | '▄')];
    let lines = run.stderr.lines().filter(|line| line.starts_with(['█', '▀']));
    let rows =
        lines.flat_map(|line| [0, 1].map(|half| line.chars().map(|c| halves(c)[half]).collect::<Vec<_>>()));
    let expected = qrcode::QrCode::with_error_correction_level(&link, qrcode::EcLevel::L).unwrap();
    let size = expected.width();
    let drawn: Vec<_> = rows.skip(4).take(size).flat_map(|row| row[4..4 + size].to_vec()).collect();
    assert_eq!(
        drawn,
        expected.to_colors().iter().map(|module| *module == qrcode::Color::Dark).collect::<Vec<_>>()
    );

    let terminal = Pty::spawn(&world.command(&["pair"]));
    terminal.wait_for("https://t.me/");
    assert!(terminal.raw().contains("\x1b[38;5;231;48;5;16m████"), "the theme would decide its colours");
}

#[test]
fn pair_does_without_a_link_that_it_cannot_get() {
    let world = World::new();
    let assert_code_alone = || {
        let run = world.run(&["pair"]);
        assert!(!run.stderr.contains("t.me") && !run.stderr.contains('█'), "{run:?}");
        assert_eq!(run.ok().len(), "/pair ABCD2345".len());
    };
    assert_code_alone();
    let telegram = world.add_telegram();
    telegram.fail("getMe", [telegram::Fault::Error(401, "Unauthorized"), telegram::Fault::Hang]);
    assert_code_alone();
    assert_code_alone();
    std::fs::write(world.config_path(), "broken =").unwrap();
    assert_code_alone();
}

#[test]
fn setup_goes_from_nothing_to_paired_accounts() {
    let (telegram, discord, spare) = (Telegram::start(), Discord::start(), Provider::start());
    let world = newcomer(&format!(
        "[telegram]\napi_url = '{}'\n[discord]\napi_url = '{}'\n[providers.groq]\nbase_url = '{}'\n",
        telegram.url(),
        discord.url(),
        spare.url()
    ));
    world.provider.require_key("right$key-1234");
    world.provider.models([json!({"id": "small"}), json!({"id": "large"})]);
    let (mut terminal, url) = (Pty::spawn(&world.command(&["setup"])), world.provider.url());
    let provider = [("Provider", "other"), ("name", "work"), ("Address", &url), ("API", "")];
    answer(&terminal, &[("Provider", "antropic")]);
    answer(&terminal, &provider);
    answer(&terminal, &[("API key", "wrong-key-1234")]);
    answer(&terminal, &[("API key", " export WORK_API_KEY=\"right$key-1234\""), ("Model [small]", "2")]);
    answer(
        &terminal,
        &[("takes over", "y"), ("Provider", "Groq"), ("API key", "spare-key-1234"), ("Model [m]", "")],
    );
    answer(
        &terminal,
        &[
            ("Telegram bot", "1:wrong-key-1234"),
            ("Telegram bot", telegram::TOKEN),
            ("Discord bot", discord::TOKEN),
        ],
    );
    answer(&terminal, &LATER_PLATFORMS);
    telegram.write(OWNER, &format!("/pair {}", code_for(&terminal, "Telegram")));
    telegram.wait_for(OWNER, "Paired as");
    let code = code_for(&terminal, "Discord");
    wait_for("Discord to connect", || discord.connected().then_some(()));
    discord.slash(OWNER, discord.dm(OWNER), "pair", &code);
    answer(&terminal, &[("Daily cap", "$5"), ("Network", "")]);
    let screen = terminal.wait_for("baton doctor");
    assert_eq!(terminal.exit_code(), 0);
    for wanted in
        ["Did you mean anthropic?", "Incorrect API key", "does not accept the bot token", "oauth2/authorize"]
    {
        assert!(screen.contains(wanted), "{screen}");
    }
    let shown = terminal.raw() + &read_to_string(world.config_path()).unwrap();
    assert!(
        ["key-1234", telegram::TOKEN, discord::TOKEN].iter().all(|secret| !shown.contains(secret)),
        "{shown}"
    );
    for file in [world.config_path(), world.home.join(".env")] {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    let _gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    assert_eq!(world.provider.last().model, "large");
    world.provider.require_key("revoked");
    discord.write(OWNER, discord.dm(OWNER), "ask2");
    discord.wait_for(discord.dm(OWNER), "got2");
    assert_eq!(spare.last().key, "spare-key-1234");
}

#[test]
fn setup_run_again_changes_only_what_was_answered() {
    let (world, telegram) = (World::new(), Telegram::start());
    let settings = format!(
        "# Zoë's bot\n[model]\n# The cheap one.\ndefault = \"main/worker\"   # for now\ndiscover = false\n\n\
         [providers.main]\nbase_url = '{}'\napi_key = \"old-key-1234\" # rotate it\n\n[goal]\nmax_iterations = 7\n\n\
         [telegram]\napi_url = '{}'\n",
        world.provider.url(),
        telegram.url()
    );
    let variables = format!("# Tokens\nexport TELEGRAM_BOT_TOKEN='{}'\n", telegram::TOKEN);
    std::fs::write(world.config_path(), &settings).unwrap();
    std::fs::write(world.home.join(".env"), &variables).unwrap();
    let rest = [("takes over", ""), ("Change the token? [y/N]", ""), ("Discord bot", "")];
    let rest = [&rest[..], &LATER_PLATFORMS].concat();

    let mut terminal = Pty::spawn(&world.command(&["setup"]));
    answer(&terminal, &[("Change the model or its key? [y/N]", "")]);
    answer(&terminal, &rest);
    code_for(&terminal, "Telegram");
    terminal.type_line("");
    answer(&terminal, &[("Daily cap", ""), ("Network", "")]);
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(read_to_string(world.config_path()).unwrap(), settings);

    world.provider.require_key("new-key-1234");
    let _gateway = world.gateway();
    let mut terminal = Pty::spawn(&world.command(&["setup"]));
    answer(
        &terminal,
        &[("its key? [Y/n]", ""), ("Provider", ""), ("Address", ""), ("API key", "new-key-1234")],
    );
    answer(&terminal, &[("Model [worker]", "better")]);
    answer(&terminal, &rest);
    telegram.write(OWNER, &format!("/pair {}", code_for(&terminal, "Telegram")));
    answer(&terminal, &[("Daily cap", ""), ("Network", "")]);
    assert_eq!(terminal.exit_code(), 0);
    let expected = settings.replace("worker", "better").replace("old-key", "new-key");
    assert_eq!(
        read_to_string(world.config_path()).unwrap(),
        format!("{expected}\n[users.owner]\ntelegram = {OWNER}\n")
    );
    assert_eq!(read_to_string(world.home.join(".env")).unwrap(), variables);
}

#[test]
fn setup_sets_keeps_changes_and_removes_the_daily_cap() {
    let world = World::new();
    let cap_after = |dialogue: &[(&str, &str)]| {
        let mut terminal = Pty::spawn(&world.command(&["setup"]));
        answer(&terminal, &[("Change the model", ""), ("takes over", "")]);
        answer(&terminal, &[("Telegram bot", ""), ("Discord bot", "")]);
        answer(&terminal, &LATER_PLATFORMS);
        answer(&terminal, dialogue);
        answer(&terminal, &[("Network", "")]);
        assert_eq!(terminal.exit_code(), 0);
        let settings: toml::Table = read_to_string(world.config_path()).unwrap().parse().unwrap();
        settings.get("budget")?.get("daily_usd").cloned()
    };
    assert_eq!(cap_after(&[("[none]", "No")]), None);
    assert_eq!(cap_after(&[("[none]", "lots"), ("[none]", "0"), ("[none]", "2.50")]), Some(2.5.into()));
    assert_eq!(cap_after(&[("[2.50]", "")]), Some(2.5.into()));
    assert_eq!(cap_after(&[("[2.50]", "$5")]), Some(5.into()));
    assert_eq!(cap_after(&[("[5]", "none")]), None);
}

#[test]
fn setup_offers_to_restrict_the_network() {
    let world = World::new();
    let network_after = |dialogue: &[(&str, &str)]| {
        let mut terminal = Pty::spawn(&world.command(&["setup"]));
        answer(&terminal, &[("Change the model", ""), ("takes over", "")]);
        answer(&terminal, &[("Telegram bot", ""), ("Discord bot", "")]);
        answer(&terminal, &LATER_PLATFORMS);
        answer(&terminal, &[("Daily cap", "")]);
        answer(&terminal, dialogue);
        assert_eq!(terminal.exit_code(), 0);
        let settings: toml::Table = read_to_string(world.config_path()).unwrap().parse().unwrap();
        settings["tools"].get("network").cloned()
    };
    assert_eq!(network_after(&[("[open]", "")]), None);
    assert_eq!(network_after(&[("[open]", "shut"), ("[open]", "2")]), Some("ask".into()));
    assert_eq!(network_after(&[("[ask]", "Off")]), Some("off".into()));
}

/// The pipe stays open, so a question that has no answer would wait for ever.
fn setup_with_piped(world: &World, answers: &[&str]) -> Run {
    let (input, mut script) = std::io::pipe().unwrap();
    writeln!(script, "{}", answers.join("\n")).unwrap();
    let mut command = world.command(&["setup"]);
    command.stdin(input);
    Process::start(command).finish()
}

#[test]
fn piped_answers_keep_their_numbers_and_their_order() {
    // An answer that slips to another question must not reach a real platform.
    let (telegram, discord) = (Telegram::start(), Discord::start());
    let world = newcomer(&format!(
        "[telegram]\napi_url = '{}'\n[discord]\napi_url = '{}'\n",
        telegram.url(),
        discord.url()
    ));
    let url = world.provider.url();
    let said = setup_with_piped(&world, &["other", "work", &url, "", "key-1234", "", "n", "", ""]).ok();
    assert!(said.contains("  3 openrouter") && said.contains(" 21 other"), "{said}");
    assert!(said.contains("daily_usd"), "{said}");
    assert_eq!((world.say("ask1"), world.provider.last().key), ("got1".into(), "key-1234".into()));

    // An empty key starts no sign-in, and spare answers leave the cap alone.
    world.configure(&format!(
        "budget.daily_usd = 3\nproviders.openrouter = {{ base_url = '{url}', auth_url = '{url}' }}"
    ));
    setup_with_piped(&world, &["y", "openrouter", "", "", "n", "", "", "n", "n"]).ok();
    let settings = read_to_string(world.config_path()).unwrap();
    assert!(settings.contains("openrouter/m") && settings.contains("daily_usd = 3"), "{settings}");
}

#[test]
fn a_key_is_tried_on_a_model_and_not_saved_if_it_fails() {
    let world = newcomer("");
    world.configure(&format!("providers.openrouter.base_url = '{}'", world.provider.url()));
    world.provider.models((0..50).map(|n| json!({"id": format!("vendor/model-{n}")})));
    world.provider.script([Reply::error(401, "No auth credentials found")]);
    let mut terminal = Pty::spawn(&world.command(&["setup"]));
    answer(
        &terminal,
        &[("Provider", "1"), ("API key", "wrong-key-1234"), ("Model", "el-42"), ("Model", "1")],
    );
    answer(&terminal, &[("Use it anyway?", ""), ("Provider", "")]);
    assert_eq!(world.provider.last().model, "vendor/model-42");
    terminal.wait_until("the key's prompt", |screen| screen.matches("API key (").count() == 2);
    terminal.send("half\x03");
    terminal.wait_for("Stopped.");
    assert_eq!(terminal.exit_code(), 1);
    assert!(
        !world.home.join(".env").exists()
            && !read_to_string(world.config_path()).unwrap().contains("default")
    );
}

#[test]
fn a_first_chat_asks_for_a_provider_and_a_pipe_gets_the_steps() {
    let world = newcomer("");
    assert!(world.run(&["-p", "ask1"]).failed(2).contains("1. Run `baton setup`"));
    assert!(world.run(&["setup"]).failed(1).contains("Stopped."));
    let terminal = Pty::spawn(&world.command(&[]));
    answer(
        &terminal,
        &[("Provider", "llama.cpp"), ("Address", &world.provider.url()), ("API key", ""), ("Model [m]", "")],
    );
    terminal.wait_until("the status line", |screen| {
        screen.split_once("adds a fallback").is_some_and(|(_, chat)| chat.contains("llamacpp/m"))
    });
    terminal.type_line("ask1");
    terminal.wait_for("got1");
    assert_eq!(world.say("ask2"), "got2");
}

#[test]
fn a_first_run_uses_a_key_from_the_environment_and_says_so() {
    let world = World::new();
    std::fs::write(world.config_path(), format!("providers.openai.base_url = '{}'", world.provider.url()))
        .unwrap();
    world.set_env("OPENAI_API_KEY", "found-key-1234");
    let run = world.run(&["-p", "ask1"]);
    assert!(run.stderr.contains("Using openai/m, because OPENAI_API_KEY is set."), "{run:?}");
    assert_eq!((run.ok(), world.provider.last().key), ("got1".into(), "found-key-1234".into()));
}

fn finding<'a>(report: &'a str, start: &str) -> &'a str {
    report
        .lines()
        .find(|line| line.starts_with(start))
        .unwrap_or_else(|| panic!("no {start:?} in:\n{report}"))
}

#[test]
fn doctor_passes_a_healthy_installation() {
    let world = World::new();
    let _fakes = (world.add_telegram(), world.add_discord(), world.add_task("judge"));
    world.configure(&format!(
        "providers.speech.base_url = '{}/no-list'\ntasks.transcribe.model = 'speech/m'",
        world.provider.url()
    ));
    let report = world.run(&["doctor"]).ok();
    assert!(
        finding(&report, "warn  Gateway").contains("Not running") && report.contains("chmod 600"),
        "{report}"
    );
    let _gateway = world.gateway();
    let report =
        wait_for("a clean bill", || Some(world.run(&["doctor"])).filter(|run| run.code == Some(0))).ok();
    for part in [
        "Settings",
        "Database",
        "Model     main/worker",
        "Model     judge/helper",
        "Telegram",
        "Discord",
        "Gateway",
    ] {
        finding(&report, &format!("ok    {part}"));
    }
    assert!(report.contains("Sandbox"));
}

#[test]
fn doctor_has_the_speech_model_say_a_word_and_counts_it() {
    let world = World::new();
    let speaker = world.add_task("speak");
    world.configure("tasks.speak.voice = 'nova'\nmodels.'speak/helper'.minute_usd = 90");
    finding(&world.run(&["doctor"]).ok(), "ok    Model     speak/helper (tasks.speak.model) speaks.");
    assert_eq!((speaker.spoken(), &speaker.last().body["voice"]), (vec!["OK.".into()], &"nova".into()));
    let usage = world.say("/usage");
    assert!(usage.lines().any(|line| line.contains("speak/helper") && line.contains("$0.30")), "{usage}");
    assert!(!world.say("/model").contains("speak/helper"));

    for (reply, cause, fix) in [
        (Reply::error(400, "Unknown voice: nova"), "Unknown voice", "[tasks.speak]"),
        (Reply::raw(200, r#"{"error": "no voice loaded"}"#), "no voice loaded", "Try again"),
        (Reply::error(401, "Incorrect API key"), "Incorrect API key", "[providers.speak]"),
        (Reply::raw(200, "OggS".repeat(5000)), "outgrew limits.response_bytes", ""),
    ] {
        world.configure("limits.response_bytes = 10000");
        speaker.script([reply]);
        let report = world.run(&["doctor"]).stdout;
        let failure = finding(&report, "FAIL  Model     speak/helper");
        assert!(failure.contains(cause) && failure.contains(fix), "{failure}");
    }
}

#[test]
fn doctor_gives_a_cure_for_each_failure_and_shows_no_secret() {
    let world = World::new();
    let (_telegram, _discord, spare) =
        (world.add_telegram(), world.add_discord(), world.add_provider("spare"));
    world.configure(
        "model.fallback_chain = ['spare/m']\nproviders.main.api_keys = ['secret-key-second']\n\
         telegram.token = '1:secret-key-telegram'\ntools.workspace = 'bot.toml/inside'",
    );
    world.unset("users.owner.discord");
    world.provider.require_key("secret-key-main");
    spare.answer(|_| Reply::error(402, "Insufficient credits"));
    let mut gateway = world.spawn(&["gateway"]);
    gateway.wait_for_log("Telegram is off");
    let run = world.run(&["doctor"]);
    assert_eq!(run.code, Some(1));
    for (start, fix) in [
        ("FAIL  Model     main/worker", "Key 2 of 2"),
        ("FAIL  Model     main/worker", "[providers.main]"),
        ("FAIL  Model     spare/m", "Add credit"),
        ("FAIL  Telegram", "@BotFather"),
        ("warn  Discord", "baton pair"),
        ("FAIL  Workspace", "tools.workspace"),
        ("FAIL  Gateway", "Telegram"),
    ] {
        assert!(
            finding(&run.stdout, start).contains(fix) && !run.stdout.contains("secret-key"),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn doctor_reports_broken_settings_and_a_damaged_database_together() {
    let world = World::new();
    world.configure("model.defualt = 'x'");
    std::fs::write(world.home.join("state.db"), "no database, though long enough to be one").unwrap();
    let run = world.run(&["doctor"]);
    assert!(finding(&run.stdout, "FAIL  Settings").contains("Did you mean `default`?"));
    assert!(
        finding(&run.stdout, "FAIL  Database").contains("damaged") && run.stdout.contains("snapshot restore")
    );
    assert_eq!(run.code, Some(2));
}

#[test]
fn completions_know_the_subcommands() {
    let world = World::new();
    let script = world.run(&["completions", "bash"]).ok();
    let trial = format!(
        "{script}\nCOMP_WORDS=(baton service un); COMP_CWORD=2; _baton baton un service; echo $COMPREPLY"
    );
    let completed = std::process::Command::new("bash").args(["-c", &trial]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&completed.stdout).trim(), "uninstall");
}
