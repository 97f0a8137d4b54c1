//! Finds and kills every process of a command by a tag that they all inherit.
//!
//! A process id would be reused, and a process group can be left. On Linux the tag is the soft
//! limit on file locks, which the kernel has not enforced since 2.4: unlike a variable, it
//! survives `env -i` and servers that rewrite their title. Elsewhere it is a variable.

use std::io::Read;
use std::ops::RangeInclusive;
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

/// How far Linux had come in starting processes and threads.
#[derive(Clone, Copy)]
pub struct Forks {
    count: u64,
    last_pid: i32,
}

impl Forks {
    /// `None` where the system does not say.
    pub fn now() -> Option<Forks> {
        let last_pid = read("/proc/sys/kernel/ns_last_pid")?.trim().parse().ok()?;
        let count = read("/proc/stat")?.lines().find_map(|line| line.strip_prefix("processes "))?.parse();
        Some(Forks { count: count.ok()?, last_pid })
    }

    /// The ids that were given out between the two. `None` if they are many, or may have wrapped around.
    fn pids_until(self, later: Forks) -> Option<RangeInclusive<i32>> {
        const FEW: u16 = 1000;
        let is_few = (1..=FEW.into()).contains(&later.count.checked_sub(self.count)?)
            && (1..=FEW.into()).contains(&(later.last_pid - self.last_pid));
        is_few.then(|| self.last_pid + 1..=later.last_pid)
    }
}

/// `before` is from before the command started. Ids are given out in order, so after a short command only
/// a few need a look, however many processes there are.
pub fn any_alive(tag: i64, before: Option<Forks>) -> bool {
    before.and_then(|before| any_started_since(tag, before)).unwrap_or_else(|| !find(&[tag]).is_empty())
}

fn any_started_since(tag: i64, before: Forks) -> Option<bool> {
    let tags = [tag.to_string()];
    let mut looked_at = before.last_pid;
    // One may start another and exit before it is looked at, so this goes on until no id is new.
    loop {
        let pids = before.pids_until(Forks::now()?)?;
        let mut new = looked_at + 1..=*pids.end();
        if new.is_empty() {
            return Some(false);
        } else if new.any(|pid| look_at(pid, &tags).is_some_and(|seen| seen.tagged)) {
            return Some(true);
        }
        looked_at = *pids.end();
    }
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
    let look = |entry: std::fs::DirEntry| look_at(entry.file_name().to_str()?.parse().ok()?, tags);
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(look).collect()
}

/// `None` if it has exited.
fn look_at(pid: i32, tags: &[String]) -> Option<Seen> {
    let read = |name| read(&format!("/proc/{pid}/{name}"));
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
}

/// Files in /proc give no size, so `fs::read` would take them in many small pieces.
fn read(path: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(4096);
    std::fs::File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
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
    fn ids_count_only_while_they_cannot_have_wrapped_around() {
        let until =
            |count, last_pid| Forks { count: 100, last_pid: 500 }.pids_until(Forks { count, last_pid });
        assert_eq!(until(103, 504), Some(501..=504));
        assert_eq!(until(103, 300), None);
        assert_eq!(until(32_870, 504), None, "all the way round");
        assert_eq!(until(100, 504), None, "a system that does not count");
    }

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
