//! One recovery for each reason.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::{add_picture, add_spare, add_summariser, faults, healed, talk_at_length};
use crate::support::provider::{Gate, Reply, echo};
use crate::support::server::RUNTIME;
use crate::support::world::World;

#[test]
fn rate_limit_is_waited_out_for_as_long_as_stated() {
    let world = World::new();
    world.provider.script([Reply::error(429, "Rate limit reached").header("retry-after", "0.5")]);
    let events = world.events("ask1");
    let at = world.number("SELECT at FROM entries WHERE seq = 3");
    let expected = json!({"type": "fault", "reason": "rate_limit", "provider": "main", "model": "worker",
        "action": "retry", "retry_after_s": 0.5, "seq": 3, "turn": 1, "at": at});
    assert!(events.contains(&expected), "{events:#?}");
    assert_eq!(events.last().unwrap()["text"], "got1");
    let requests = world.provider.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_millis(500));
}

#[test]
fn overloaded_is_retried_even_from_inside_a_stream() {
    let world = World::new();
    world.configure("providers.main.api = 'anthropic'");
    let frame = r#"{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#;
    let in_stream = Reply::raw(200, format!("event: error\ndata: {frame}\n\n"));
    world.provider.script([Reply::raw(529, frame), in_stream.header("content-type", "text/event-stream")]);
    assert_eq!(healed(&world, 1), ["overloaded retry", "overloaded retry"]);
}

#[test]
fn server_error_is_retried_in_place_before_any_fallback() {
    let world = World::new();
    let spare = add_spare(&world);
    let page =
        Reply::raw(502, "<html><title>502 Bad Gateway</title></html>").header("content-type", "text/html");
    world.provider.script([page, Reply::say("")]);
    assert_eq!(healed(&world, 1), ["server_error retry", "server_error retry"]);
    assert_eq!(spare.count(), 0);
}

#[test]
fn timeout_covers_a_408_and_a_stream_that_stalls() {
    let world = World::new();
    world.configure("recovery.stall_timeout = '2s'");
    world.provider.script([Reply::error(408, ""), Reply::say("half").then(&Gate::new(), " of it")]);
    assert_eq!(healed(&world, 1)[..2], ["timeout retry", "timeout retry"]);
    world.history();
    assert!(!world.provider.last().text().contains("half"));
}

#[test]
fn stream_drop_keeps_no_half_reply_and_runs_no_call() {
    for api in ["openai", "responses", "anthropic"] {
        let world = World::new();
        world.configure(&format!("providers.main.api = '{api}'"));
        let write = json!({"path": "made.txt", "content": "x"});
        world.provider.script([Reply::say("half a sent").and_call("write_file", write).cut()]);
        assert_eq!(healed(&world, 1), ["stream_drop retry"], "{api}");
        assert!(!world.workspace.join("made.txt").exists(), "{api}");
        assert!(!world.run(&["sessions", "export", "pay"]).ok().contains("half a sent"), "{api}");
    }
}

#[test]
fn auth_names_the_cure_and_not_the_key() {
    let world = World::new();
    world.provider.require_key("another");
    let advice = world.start("ask1").finish().failed(1);
    assert!(advice.contains("[providers.main]") && !advice.contains("secret-key-main"), "{advice}");
    assert_eq!(world.provider.count(), 1);
}

#[test]
fn billing_falls_back_at_once_and_says_what_is_wrong() {
    let world = World::new();
    let spare = add_spare(&world);
    world.provider.answer(|_| Reply::error(500, "Insufficient balance"));
    let run = world.start("ask1").finish();
    assert!(run.stderr.contains("Add credit") && run.stderr.contains("Answered by spare/other."), "{run:#?}");
    assert_eq!((run.ok().as_str(), world.provider.count(), spare.count()), ("got1", 1, 1));
}

#[test]
fn content_policy_blocked_goes_nowhere_else_and_is_not_sent_again() {
    let world = World::new();
    let spare = add_spare(&world);
    world.provider.script([Reply::error(400, "Your request was rejected by our safety system.")]);
    let advice = world.start("ask1").finish().failed(1);
    assert!(advice.contains("Rephrase") && advice.contains("/handoff"), "{advice}");
    assert_eq!((world.provider.count(), spare.count()), (1, 0));
    assert!(world.history().is_empty());
}

/// Answers every request with one reply, over TLS. Gives its port, its certificate and its handshakes.
pub fn self_signed_server() -> (u16, String, Arc<std::sync::Mutex<usize>>) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is the only provider that is built in")]
    let tls = ServerConfig::builder().with_no_client_auth();
    let acceptor =
        TlsAcceptor::from(Arc::new(tls.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap()));
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (port, handshakes) = (listener.local_addr().unwrap().port(), Arc::new(std::sync::Mutex::new(0)));
    let counted = handshakes.clone();
    RUNTIME.spawn(async move {
        let body =
            json!({"choices": [{"message": {"content": "over TLS"}, "finish_reason": "stop"}]}).to_string();
        let response =
            format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        while let Ok((stream, _)) = listener.accept().await {
            *counted.lock().unwrap() += 1;
            if let Ok(mut stream) = acceptor.accept(stream).await {
                tokio::io::AsyncReadExt::read_u8(&mut stream).await.unwrap();
                stream.write_all(response.as_bytes()).await.unwrap();
                tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
            }
        }
    });
    (port, made.cert.pem(), handshakes)
}

#[test]
fn ssl_cert_verification_names_the_host_and_a_cure_that_works() {
    let (world, (port, certificate, handshakes)) = (World::new(), self_signed_server());
    world.configure(&format!(
        "providers.main = {{ base_url = 'https://localhost:{port}/v1', context_window = 99000 }}"
    ));
    // Before a larger prompt, the list of models would be asked for too.
    world.configure("model.tools = false");
    let run = world.run(&["-p", "ask1", "--json"]);
    assert_eq!(faults(&run.events()), ["ssl_cert_verification give_up"]);
    let advice = run.failed(1);
    assert!(advice.contains(&format!("localhost:{port}")) && advice.contains("SSL_CERT_FILE"), "{advice}");
    assert_eq!(*handshakes.lock().unwrap(), 1);

    std::fs::write(world.root.join("ca.pem"), certificate).unwrap();
    world.set_env("SSL_CERT_FILE", world.root.join("ca.pem").display());
    assert_eq!(world.say("ask1"), "over TLS");
}

#[test]
fn context_overflow_compresses_and_the_window_is_remembered() {
    let world = World::new();
    let _summariser = add_summariser(&world);
    talk_at_length(&world, 1..=12);
    let message = "This model's maximum context length is 4000 tokens. However, you requested 5100 tokens.";
    world.provider.script([Reply::error(400, message)]);
    let events = world.events("ask13");
    assert_eq!(faults(&events), ["context_overflow compress"]);
    assert!(events.iter().any(|event| event["context_limit"] == 4000));
    assert!(world.provider.last().text().contains("THE GIST"));
    assert!(world.say("/status").contains("of 4,000 tokens"));
}

#[test]
fn payload_too_large_drops_images() {
    let world = World::new();
    add_picture(&world);
    world.provider.answer(|request| match request.images().is_empty() {
        true => echo(request),
        false => Reply::raw(413, "<html>413 Request Entity Too Large</html>"),
    });
    assert_eq!(faults(&world.events("ask1 @dot.png")), ["payload_too_large compress"]);
    assert!(healed(&world, 2).is_empty());
}

#[test]
fn long_context_tier_lowers_the_window_without_saving_it() {
    let world = World::new();
    world.configure(
        "providers.main = { api = 'anthropic', context_window = 1000000, headers.anthropic-beta = 'context-1m-2025-08-07' }",
    );
    let _summariser = add_summariser(&world);
    std::fs::write(world.root.join("long.txt"), format!("ask1 {}", "filler words ".repeat(70_000))).unwrap();
    let mut piped = world.command(&["-s", "pay", "-p", "read this"]);
    assert!(
        piped
            .stdin(std::fs::File::open(world.root.join("long.txt")).unwrap())
            .output()
            .unwrap()
            .status
            .success()
    );

    world.provider.script([Reply::error(429, "Extra usage is required for long context requests.")]);
    assert_eq!(healed(&world, 2), ["long_context_tier compress"]);
    let last = world.provider.last();
    assert!(last.size < 200_000 && !last.headers.contains_key("anthropic-beta"));
    assert!(world.say("/status").contains("of 1,000,000 tokens"));
}

#[test]
fn long_context_tier_on_a_short_prompt_costs_the_spare_nothing() {
    let world = World::new();
    let spare = world.add_provider("spare");
    world.configure("model.fallback_chain = ['spare/other']\nproviders.spare.context_window = 128000");
    let refusal = || Reply::error(429, "Extra usage is required for long context requests.");
    world.provider.script([refusal(), refusal()]);
    assert_eq!(healed(&world, 1), ["long_context_tier compress", "long_context_tier fallback"]);
    assert!(!spare.last().tools.is_empty());
}

#[test]
fn thinking_signature_is_repaired_once() {
    let world = World::new();
    world.configure("providers.main.api = 'anthropic'");
    let refusal = || Reply::error(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let has_thinking = || world.provider.last().body.to_string().contains("signed-by-");
    world.provider.script([
        Reply::say("got1").thinking("hmm"),
        Reply::say("got2").thinking("hmm"),
        refusal(),
    ]);
    world.say("ask1");
    world.say("ask2");
    assert!(has_thinking());
    assert_eq!(healed(&world, 3), ["thinking_signature repair"]);
    world.say("ask4");
    assert!(!has_thinking(), "the repair was not kept");

    world.provider.answer(move |_| refusal());
    assert_eq!(faults(&world.events("ask5")), ["thinking_signature repair", "thinking_signature give_up"]);
}

#[test]
fn model_incompatible_falls_back_or_does_without() {
    let world = World::new();
    world.provider.answer(|request| match request.tools.is_empty() {
        true => echo(request),
        false => Reply::error(400, "registry.example/library/worker does not support tools"),
    });
    assert_eq!(healed(&world, 1), ["model_incompatible repair"]);
    assert!(healed(&world, 2).is_empty());

    let spare = add_spare(&world);
    world.provider.answer(|_| Reply::error(404, "The model `worker` does not exist"));
    assert_eq!(healed(&world, 3), ["model_incompatible fallback"]);
    assert!(!spare.last().tools.is_empty());
}

#[test]
fn invalid_request_is_mended_where_it_names_a_field_and_else_falls_back() {
    let world = World::new();
    world.configure("model.max_tokens = 500");
    let renamed = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    world.provider.script([Reply::error(400, renamed)]);
    assert_eq!(healed(&world, 1), ["invalid_request repair"]);
    assert_eq!(world.provider.last().body["max_completion_tokens"], 500);

    let _spare = add_spare(&world);
    world.provider.script([Reply::error(400, "Malformed request")]);
    assert_eq!(healed(&world, 2), ["invalid_request fallback"]);
    assert!(healed(&world, 3).is_empty());
    assert_eq!(world.provider.last().asked(), [1, 2, 3]);
}

#[test]
fn output_cap_is_corrected_only_where_it_was_batons_own() {
    let world = World::new();
    world.configure("providers.main.api = 'anthropic'");
    world.provider.answer(|request| match request.body["max_tokens"].as_u64().unwrap() {
        ..=4096 => echo(request),
        sent => Reply::error(
            400,
            format!("max_tokens: {sent} > 4096, which is the maximum allowed number of output tokens"),
        ),
    });
    assert_eq!(healed(&world, 1), ["output_cap repair"]);
    assert!(healed(&world, 2).is_empty());

    world.configure("model.max_tokens = 9000");
    world.provider.take_requests();
    assert!(world.start("ask3").finish().failed(1).contains("Set model.max_tokens to 4096 or less"));
    assert_eq!(world.provider.count(), 1);
}
