//! The schedule of retries, on a paused clock.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;

use super::*;
use crate::config::{Config, Paths};
use crate::domain::{Charge, Prompt};
use crate::recovery::{Meter, Quote, Task};
use crate::store::Store;

/// Fails every request in the same way, and notes where and when each went.
struct Failing {
    error: ProviderError,
    seen: Mutex<Vec<(String, Instant)>>,
}

#[async_trait]
impl ModelRequest for Failing {
    type Output = ();

    async fn send(&self, Attempt { target, .. }: Attempt<'_>) -> Result<(), ProviderError> {
        self.seen.lock().unwrap().push((target.model.clone(), Instant::now()));
        Err(self.error.clone())
    }
}

struct Unlimited;

#[async_trait]
impl Meter for Unlimited {
    async fn begin(&self, _: Quote) -> anyhow::Result<i64> {
        Ok(0)
    }

    fn settle(&self, _: i64, _: Option<Charge>) {}
}

fn refusal(status: u16, body: &str, retry_after: Option<&str>) -> ProviderError {
    let headers = retry_after.map(|wait| (reqwest::header::RETRY_AFTER, wait.parse().unwrap()));
    ProviderError::Refused { status, headers: headers.into_iter().collect(), body: body.into() }
}

struct OwnerAlone;

impl crate::recovery::Audience for OwnerAlone {
    fn is_owner_alone(&self) -> bool {
        true
    }

    fn withhold(&self, _: crate::recovery::Detail) {}
}

/// The model of each request, and the seconds between each and the next.
async fn schedule(error: ProviderError, models: &[&str], patience: Option<Duration>) -> (String, Vec<f64>) {
    let home = tempfile::tempdir().unwrap();
    let paths = Paths { home: home.path().into(), config: home.path().join("bot.toml") };
    let config = Config::parse("providers.p.base_url = 'http://unused.invalid'", &paths).unwrap();
    let recovery = Recovery::new(Store::open(&paths).unwrap(), crate::http::client().unwrap());
    let patience = patience.map_or(Patience::GiveUp, |patience| Patience::Until(Moment::now() + patience));
    let call = Call {
        config: &config,
        task: Task::Chat,
        model: None,
        patience,
        for_owner: true,
        audience: &OwnerAlone,
        meter: &Unlimited,
        emit: &|_| {},
    };
    let models: Vec<_> = models.iter().map(|model| format!("p/{model}")).collect();
    let request = Failing { error, seen: Mutex::default() };
    let mut prompt = Prompt::default();
    let run = Run::new(&recovery, call, &mut prompt, &models, false).unwrap();
    assert!(run.finish(&request).await.is_err());
    let seen = request.seen.into_inner().unwrap();
    let gaps = seen.windows(2).map(|pair| (pair[1].1 - pair[0].1).as_secs_f64()).collect();
    (seen.into_iter().map(|(model, _)| model).collect(), gaps)
}

#[track_caller]
fn assert_jittered(gaps: &[f64], bases: &[f64]) {
    let within = |(gap, base): (&f64, &f64)| (base - 0.01..=base * 1.2 + 0.01).contains(gap);
    assert!(gaps.len() == bases.len() && gaps.iter().zip(bases).all(within), "{gaps:?}, not {bases:?}");
}

#[tokio::test(start_paused = true)]
async fn waits_double_with_jitter() {
    let (_, first) = schedule(refusal(500, "", None), &["a"], None).await;
    let (_, second) = schedule(ProviderError::Dropped("reset".into()), &["a"], None).await;
    assert_jittered(&first, &[1.0, 2.0, 4.0, 8.0]);
    assert_jittered(&second, &[1.0, 2.0, 4.0, 8.0]);
    assert_ne!(first, second);
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_retried_in_place_but_a_rate_limit_falls_back_at_once() {
    assert!(schedule(refusal(502, "", None), &["a", "b"], None).await.0.starts_with("aaaabbbb"));
    let (order, gaps) = schedule(refusal(429, "", Some("20")), &["a", "b"], None).await;
    assert!(order.starts_with("aba"), "{order}");
    assert_jittered(&gaps[..2], &[0.0, 20.0]);
}

#[tokio::test(start_paused = true)]
async fn a_stated_wait_is_obeyed_up_to_ten_minutes() {
    assert_jittered(&schedule(refusal(503, "", Some("45")), &["a"], None).await.1, &[45.0; 4]);
    let (_, gaps) = schedule(refusal(429, "", Some("86400")), &["a"], None).await;
    assert_eq!(gaps.iter().map(|gap| gap.round()).collect::<Vec<_>>(), [600.0]);
}

#[tokio::test(start_paused = true)]
async fn the_coding_plans_overload_gets_short_waits_then_long_ones() {
    let (_, gaps) = schedule(refusal(429, r#"{"error":{"code":"1305"}}"#, None), &["a"], None).await;
    assert_jittered(&gaps, &[1.0, 2.0, 4.0, 30.0, 60.0, 90.0, 120.0]);
}

#[tokio::test(start_paused = true)]
async fn patience_lasts_to_its_deadline_and_no_longer() {
    let (_, gaps) = schedule(refusal(503, "", None), &["a"], Some(Duration::from_hours(1))).await;
    assert!(gaps.iter().all(|gap| *gap <= 60.01), "{gaps:?}");
    assert!((3540.0..=3601.0).contains(&gaps.iter().sum::<f64>()), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn only_what_may_pass_is_waited_for() {
    let hour = Some(Duration::from_hours(1));
    assert_eq!(schedule(refusal(400, "Malformed", None), &["a", "b"], hour).await.0, "ab");
    assert_eq!(schedule(refusal(401, "", None), &["a"], hour).await.0, "a");
    assert_eq!(schedule(ProviderError::Unusable(Flaw::Empty), &["a"], hour).await.0, "aaaa");
    assert_jittered(&schedule(refusal(402, "", None), &["a"], hour).await.1[..3], &[30.0, 60.0, 90.0]);
}
