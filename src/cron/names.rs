//! Which job a name means. A name is unique for each person, so the owner may need `PERSON/NAME`.

use anyhow::Result;

use crate::domain::Person;
use crate::misuse::misuse;
use crate::store::Job;
use crate::words;

pub fn same(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// The name that `reader` is shown, and can give back.
pub fn label(job: &Job, reader: &Person) -> String {
    if job.person == *reader { job.name.clone() } else { qualified(job) }
}

fn qualified(job: &Job) -> String {
    format!("{}/{}", job.person.0, job.name)
}

/// The reader's own job comes first. Someone else's goes by its bare name only if no other has it.
pub fn find<'a>(jobs: &'a [Job], reader: &Person, name: &str) -> Result<&'a Job> {
    let named: Vec<_> = jobs.iter().filter(|job| same(&job.name, name)).collect();
    let own = named.iter().copied().find(|job| job.person == *reader);
    if let Some(job) = own.or_else(|| jobs.iter().find(|job| same(&qualified(job), name))) {
        return Ok(job);
    }
    let name_shown = words::code(&words::one_line(name, 80));
    match named[..] {
        [job] => Ok(job),
        [] => {
            let labels: Vec<_> = jobs.iter().map(|job| label(job, reader)).collect();
            let hint = match words::nearest(name, labels.iter().map(String::as_str)) {
                Some(nearest) => format!("Did you mean {}?", words::code(nearest)),
                None => "List the jobs to see their names.".into(),
            };
            Err(misuse!("There is no job named {name_shown}. {hint}"))
        }
        _ => {
            let choices: Vec<_> = named.iter().map(|job| words::code(&qualified(job))).collect();
            Err(misuse!("Several people have a job named {name_shown}. Write {}.", choices.join(" or ")))
        }
    }
}
