//! Finds and kills every process of a command by a tag that they all inherit.
//!
//! A process id would be reused, and a process group can be left. On Linux the tag is the soft
//! limit on file locks, which the kernel has not enforced since 2.4: unlike a variable, it
//! survives `env -i` and servers that rewrite their title. Elsewhere it is a variable.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;

const VARIABLE: &str = "BATON_JOB";

/// Time for a program to remove its lock files.
const GRACE: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
struct Seen {
    pid: i32,
    parent: i32,
    session: i32,
    tagged: bool,
}

/// Far above any limit that a person would set.
pub fn new_tag() -> i64 {
    fastrand::i64(1 << 40..1 << 62)
}

/// Also gives the command a session of its own, away from Baton's terminal.
pub fn mark(command: &mut Command, tag: i64) {
    let prepare = move || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
            // Under a low hard limit this fails, and the variable has to do.
            setrlimit(Resource::Locks, Rlimit { current: Some(tag as u64), ..getrlimit(Resource::Locks) })
                .ok();
        }
        Ok(())
    };
    command.env(VARIABLE, tag.to_string());
    // SAFETY: between fork and exec the closure only makes system calls.
    unsafe { command.pre_exec(prepare) };
}

pub fn any_alive(tag: i64) -> bool {
    !find(&[tag]).is_empty()
}

/// Blocks until they are gone, which takes a few milliseconds unless one ignores the first signal.
pub fn kill(tags: &[i64]) {
    let started = Instant::now();
    let mut warned = Vec::new();
    while let alive @ [_, ..] = &find(tags)[..]
        && started.elapsed() < PATIENCE
    {
        for pid in alive.iter().copied().filter_map(Pid::from_raw) {
            if started.elapsed() > GRACE {
                kill_process(pid, Signal::KILL).ok();
            } else if !warned.contains(&pid) {
                kill_process(pid, Signal::TERM).ok();
                warned.push(pid);
            }
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn find(tags: &[i64]) -> Vec<i32> {
    let tags: Vec<_> = tags.iter().map(i64::to_string).collect();
    let mut all = if cfg!(target_os = "linux") { from_proc(&tags) } else { from_ps(&tags) };
    // A command may itself be `baton -p /stop`.
    all.retain(|process| process.pid != std::process::id() as i32);
    family(all)
}

/// The tagged, and those that shed the tag but descend from one or stay in a session that one leads.
fn family(mut rest: Vec<Seen>) -> Vec<i32> {
    let mut family = Vec::new();
    loop {
        let belongs =
            |seen: &mut Seen| seen.tagged || family.contains(&seen.parent) || family.contains(&seen.session);
        let more: Vec<_> = rest.extract_if(.., belongs).map(|seen| seen.pid).collect();
        if more.is_empty() {
            return family;
        }
        family.extend(more);
    }
}

fn from_proc(tags: &[String]) -> Vec<Seen> {
    let look = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let read =
            |name| Some(String::from_utf8_lossy(&std::fs::read(entry.path().join(name)).ok()?).into_owned());
        let stat = read("stat")?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.splitn(5, ' ').collect();
        let [state, parent, _group, session, _] = fields[..] else { return None };
        let limits = read("limits").unwrap_or_default();
        let locks = limits.lines().find_map(|line| line.strip_prefix("Max file locks")).unwrap_or_default();
        let tagged = match locks.split_whitespace().collect::<Vec<_>>()[..] {
            [soft, "unlimited", ..] => tags.iter().any(|tag| tag == soft),
            _ => names_a_tag(&read("environ").unwrap_or_default(), tags),
        };
        (state != "Z").then_some(Seen {
            pid,
            parent: parent.parse().ok()?,
            session: session.parse().ok()?,
            tagged,
        })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(look).collect()
}

fn from_ps(tags: &[String]) -> Vec<Seen> {
    let listing = std::process::Command::new("/bin/ps")
        .args(["-axEww", "-o", "pid=,ppid=,pgid=,stat=,command="])
        .output();
    let listing = listing.map(|listing| listing.stdout).unwrap_or_default();
    let look = |line: &str| {
        let mut fields = line.split_whitespace();
        let mut number = || fields.next()?.parse().ok();
        let seen =
            Seen { pid: number()?, parent: number()?, session: number()?, tagged: names_a_tag(line, tags) };
        (!fields.next()?.starts_with('Z')).then_some(seen)
    };
    String::from_utf8_lossy(&listing).lines().filter_map(look).collect()
}

fn names_a_tag(environment: &str, tags: &[String]) -> bool {
    tags.iter().any(|tag| environment.contains(&format!("{VARIABLE}={tag}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_holds_descendants_and_no_bystander() {
        let seen = |pid, parent, session, tagged| Seen { pid, parent, session, tagged };
        let all = vec![
            seen(13, 12, 13, false),
            seen(12, 10, 12, false),
            seen(11, 1, 10, false),
            seen(10, 5, 10, true),
            seen(6, 5, 5, false),
            seen(5, 1, 5, false),
        ];
        assert_eq!(family(all), [10, 12, 11, 13]);
    }
}
