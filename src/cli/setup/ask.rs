//! Questions on standard input and output.

use std::io::{IsTerminal, Write, stdin, stdout};

use anyhow::{Result, anyhow};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use crate::cli::say;
use crate::misuse::misuse;
use crate::secrets;

const CTRL_C: u8 = 3;
const LONGEST_ANSWER: usize = 16 << 10;
const MENU_WIDTH: usize = 80;

/// False if the answers come from a pipe or a file, in a fixed order.
pub fn is_at_a_terminal() -> bool {
    stdin().is_terminal()
}

/// `default` stands for an empty answer.
pub fn text(question: &str, default: &str) -> Result<String> {
    prompt(&if default.is_empty() { format!("{question}:") } else { format!("{question} [{default}]:") });
    let answer = line()?;
    Ok(if answer.is_empty() { default.to_owned() } else { answer })
}

pub fn confirm(question: &str, default: bool) -> Result<bool> {
    loop {
        prompt(&format!("{question} [{}]", if default { "Y/n" } else { "y/N" }));
        match &*line()?.to_lowercase() {
            "" => return Ok(default),
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => say("Answer y or n."),
        }
    }
}

/// A key or a token. `None` if it is empty.
pub fn secret(question: &str) -> Result<Option<String>> {
    let secret = without_wrapping(&hidden(question)?).to_owned();
    secrets::remember(&secret);
    Ok(Some(secret).filter(|secret| !secret.is_empty()))
}

/// Nothing is shown of the answer.
pub fn hidden(question: &str) -> Result<String> {
    let usual = tcgetattr(stdin()).ok();
    if let Some(mut hidden) = usual.clone() {
        // Ctrl-C ends the line instead of the process, so that the echo is always put back.
        hidden.local_modes.remove(LocalModes::ECHO | LocalModes::ISIG);
        hidden.special_codes[SpecialCodeIndex::VEOL] = CTRL_C;
        tcsetattr(stdin(), OptionalActions::Now, &hidden)?;
    }
    prompt(&format!("{question}:"));
    let answer = line();
    if let Some(usual) = usual {
        tcsetattr(stdin(), OptionalActions::Now, &usual)?;
    }
    answer.inspect(|_| say(""))
}

/// People paste `export NAME="key"` as readily as the key.
fn without_wrapping(pasted: &str) -> &str {
    let assignment = pasted.trim_start_matches("export ").split_once('=');
    let is_variable =
        |name: &str| name.contains('_') && name == name.to_uppercase() && secrets::is_secret_name(name);
    let value = assignment.filter(|(name, _)| is_variable(name)).map_or(pasted, |(_, value)| value);
    value.trim_matches(|c: char| c.is_whitespace() || "\"'“”`\u{200b}".contains(c))
}

/// Prints the options, numbered, in as many columns as fit.
pub fn menu(options: &[String]) {
    let width = options.iter().map(|option| option.chars().count()).max().unwrap_or(0) + 2;
    let rows = options.len().div_ceil((MENU_WIDTH / (width + 4)).max(1));
    for row in 0..rows {
        let cells = options.iter().enumerate().skip(row).step_by(rows);
        let cells: String =
            cells.map(|(index, option)| format!("{:>3} {option:width$}", index + 1)).collect();
        say(cells.trim_end());
    }
}

/// The option with the number that was typed, or else what was typed.
pub fn pick(question: &str, options: &[String], default: &str) -> Result<String> {
    loop {
        let answer = text(question, default)?;
        match answer.parse::<usize>().map(|number| options.get(number.wrapping_sub(1))) {
            Ok(Some(option)) => return Ok(option.clone()),
            Ok(None) => say(&format!("There is no number {answer}.")),
            Err(_) if answer.is_empty() => {}
            Err(_) => return Ok(answer),
        }
    }
}

/// Takes the line that has been entered, if there is one.
pub fn was_entered() -> bool {
    let input = stdin();
    let ready = poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);
    if ready {
        line().ok();
    }
    ready
}

fn prompt(text: &str) {
    write!(stdout(), "{} ", baton_terminal::printable(text)).and_then(|()| stdout().flush()).ok();
}

/// Unbuffered, so that `was_entered` and the chat that may follow see what is typed next.
fn line() -> Result<String> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while line.len() <= LONGEST_ANSWER {
        match (retry_on_intr(|| rustix::io::read(stdin(), &mut byte))?, byte[0]) {
            (1, b'\n') => return Ok(String::from_utf8_lossy(&line).trim().to_owned()),
            (0, _) if !line.is_empty() => return Ok(String::from_utf8_lossy(&line).trim().to_owned()),
            (0, _) | (_, CTRL_C) => {
                say("");
                return Err(anyhow!(
                    "Stopped. The finished steps are saved, and `baton setup` does the rest."
                ));
            }
            (_, other) => line.push(other),
        }
    }
    Err(misuse!("That answer is over 16 KiB long. Run `baton setup` again, and paste the value alone."))
}
