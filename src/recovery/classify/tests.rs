//! The classifier against errors of many wordings, and waits in every form.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::json;

use super::*;

/// Sunday 6 November 2033, 08:49:00 UTC.
const NOW: Time = Time(2_014_879_740_000);

fn fault(status: u16, headers: &[(&'static str, &str)], body: &str) -> Fault {
    let header = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
    let headers = headers.iter().map(header).collect();
    classify(&ProviderError::Refused { status, headers, body: body.into() }, NOW)
}

#[test]
fn each_recorded_wording_gets_its_reason_and_figure() {
    let mut reason = "";
    let mut misread = Vec::new();
    for line in include_str!("errors.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [status, figure, body] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            reason = line.trim_matches(['[', ']']);
            continue;
        };
        let wrapped = json!({"error": {"message": body}}).to_string();
        let is_whole = body.starts_with('{') || body.ends_with("</html>");
        let fault = fault(status.parse().unwrap(), &[], if is_whole { body } else { &wrapped });
        let read = match fault.reason {
            Reason::ContextOverflow => fault.context_limit.map(|tokens| tokens as f64),
            Reason::OutputCap => fault.output_limit.map(|tokens| tokens as f64),
            _ => fault.retry_after.map(|wait| wait.as_millis() as f64 / 1000.0),
        };
        if (fault.reason.name(), read) != (reason, figure.parse().ok()) {
            misread.push(format!("{} {read:?}, not {reason}: {line}", fault.reason.name()));
        }
    }
    assert!(misread.is_empty(), "{}", misread.join("\n"));
}

#[test]
fn a_wait_is_read_from_any_header() {
    let cases: [(&[(&str, &str)], f64); 10] = [
        (&[("retry-after", "1.5")], 1.5),
        (&[("retry-after", "9"), ("retry-after-ms", "250")], 0.25),
        (&[("retry-after", "Sun, 06 Nov 2033 08:49:37 GMT")], 37.0),
        (&[("retry-after", "Sunday, 06-Nov-33 08:49:37 GMT")], 37.0),
        (&[("retry-after", "Sun Nov  6 08:49:37 2033")], 37.0),
        (&[("x-ratelimit-reset", "2014879745000")], 5.0),
        (&[("anthropic-ratelimit-tokens-reset", "2033-11-06T08:50:00Z")], 60.0),
        (
            &[
                ("x-ratelimit-remaining-requests", "9"),
                ("x-ratelimit-reset-requests", "6m0s"),
                ("x-ratelimit-remaining-tokens", "0"),
                ("x-ratelimit-reset-tokens", "7.5s"),
            ],
            7.5,
        ),
        (&[("x-ratelimit-reset-requests-1h", "1800"), ("x-ratelimit-reset-requests", "20")], 1800.0),
        (
            &[
                ("retry-after", "5"),
                ("x-ratelimit-remaining-requests-1h", "0"),
                ("x-ratelimit-reset-requests-1h", "900"),
            ],
            900.0,
        ),
    ];
    for (headers, seconds) in cases {
        assert_eq!(
            fault(429, headers, "").retry_after,
            Some(Duration::from_secs_f64(seconds)),
            "{headers:?}"
        );
    }
    for nonsense in ["-1", "NaN", "soon", ""] {
        assert_eq!(fault(429, &[("retry-after", nonsense)], "").retry_after, None);
    }
    assert_eq!(fault(500, &[("x-ratelimit-reset-requests", "6m0s")], "").retry_after, None);
}

#[test]
fn a_zoneless_reset_is_in_beijing_time() {
    let body = "Usage limit reached. Your limit will reset at 2033-11-06 17:49:00";
    assert_eq!(fault(429, &[], body).retry_after, Some(Duration::from_hours(1)));
}

#[test]
fn headers_can_overrule_the_flags() {
    assert!(!fault(500, &[("x-should-retry", "false")], "").retryable);
    assert!(fault(400, &[("x-should-retry", "true")], "").retryable);
    assert_eq!(fault(402, &[("retry-after", "3")], "Insufficient credits").reason, Reason::RateLimit);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn any_body_is_classified_and_no_window_is_absurd(
        status in 200u16..600,
        body in r#"(context length is |max_tokens|try again in |[0-9]{1,30}|k|s| \+ | > |\{"error":|%20|<title>|\PC){0,12}"#,
    ) {
        let window = fault(status, &[], &body).context_limit;
        prop_assert!(window.is_none_or(|window| (256..=u32::MAX.into()).contains(&window)));
    }
}
