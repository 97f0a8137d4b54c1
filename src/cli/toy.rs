//! A platform that exists only in tests, and whose ids are not numbers. It is all that a new platform needs.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use baton_api::{
    Adapter, Attachment, Capabilities, Chat, ChatKind, Format, Host, Id, Input, Origin, Outgoing, Part,
    PlatformSpec, Rate, Refusal, SecretSpec, SendError, UrlSpec,
};
use tokio::sync::watch;

use super::PLATFORMS;
use super::core::Core;
use crate::config::Paths;
use crate::domain::Platform;
use crate::gateway::pairing;

static SPEC: PlatformSpec = PlatformSpec {
    key: "toy",
    label: "Toy",
    secrets: &[SecretSpec { key: "password", variable: "TOY_PASSWORD", label: "password" }],
    url: UrlSpec { key: "server", default: Some("http://127.0.0.1:9") },
    setup: "Make up a password.",
    manifest: None,
    sign_in: None,
    listening_needs: "",
    capabilities: Capabilities {
        command_prefix: '/',
        rate: Rate::per_second(1000),
        direct_gap: Duration::ZERO,
        group_gap: Duration::ZERO,
        typing_lasts: Duration::from_secs(5),
        preview_after: Duration::from_millis(700),
        draft_lasts: Duration::ZERO,
        nonce_lasts: Duration::ZERO,
        max_upload_bytes: 0,
    },
    parse_account: |text| {
        if text.starts_with('@') { Ok(text.into()) } else { Err("an account starts with @") }
    },
    chat_kind: |chat| Some(if chat.id.0.starts_with('@') { ChatKind::Direct } else { ChatKind::Group }),
    connect: |_| Arc::new(Toy),
};

/// Registers the real platforms and this one. Any unit test that reads settings calls it first.
pub fn platform() -> Platform {
    static ALL: LazyLock<Vec<&PlatformSpec>> = LazyLock::new(|| [PLATFORMS, &[&SPEC]].concat());
    Platform::register(&ALL);
    Platform::named(SPEC.key).unwrap()
}

static HOST: LazyLock<watch::Sender<Option<Arc<dyn Host>>>> = LazyLock::new(Default::default);
static SENT: LazyLock<watch::Sender<Vec<Outgoing>>> = LazyLock::new(Default::default);

struct Toy;

#[async_trait]
impl Adapter for Toy {
    async fn introduce(&self) -> Result<String, Refusal> {
        Ok("The toy is ready.".into())
    }

    async fn listen(&self, host: Arc<dyn Host>) -> Refusal {
        HOST.send_replace(Some(host));
        std::future::pending().await
    }

    fn render(&self, text: &str, _: Format) -> Vec<Part> {
        vec![Part(text.into())]
    }

    async fn send(&self, message: &Outgoing) -> Result<Id, SendError> {
        SENT.send_modify(|sent| sent.push(message.clone()));
        Ok(Id(format!("$event/{}", message.nonce)))
    }

    async fn edit(&self, _: &Id, message: &Outgoing) -> Result<(), SendError> {
        self.send(message).await.map(drop)
    }

    async fn delete(&self, _: &Chat, _: &Id) -> Result<(), SendError> {
        Ok(())
    }

    async fn typing(&self, _: &Chat) -> Result<(), SendError> {
        Ok(())
    }

    async fn direct_chat(&self, user: &Id) -> Result<Chat, SendError> {
        Ok(Chat::new(Id(format!("!with/{user}"))))
    }

    async fn download(&self, _: &Attachment, _: u64) -> Result<Vec<u8>, SendError> {
        Err(SendError::Rejected("the toy has no files".into()))
    }
}

/// Writes to the bot, and gives the answer that comes to the same chat.
async fn ask(origin: &Origin, text: &str) -> String {
    let host = HOST.subscribe().wait_for(Option::is_some).await.unwrap().clone().unwrap();
    let id = format!("$in/{}", fastrand::u64(..));
    host.accept(vec![Input::text(origin.clone(), "@bot:toy", &id, text)]).await.unwrap();
    let is_answer = |sent: &&Outgoing| sent.answers.as_ref() == Some(&id) && sent.chat == origin.chat;
    let mut sent = SENT.subscribe();
    let answered = tokio::time::timeout(
        Duration::from_secs(60),
        sent.wait_for(|sent| sent.iter().any(|sent| is_answer(&sent))),
    );
    answered.await.expect(text).unwrap().iter().find(is_answer).unwrap().part.0.clone()
}

async fn start_model() -> std::net::SocketAddr {
    let answer = r#"data: {"choices":[{"delta":{"content":"pong"},"finish_reason":"stop"}]}"#;
    let answer =
        async move || ([("content-type", "text/event-stream")], format!("{answer}\n\ndata: [DONE]\n\n"));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/chat/completions", axum::routing::post(answer)))
            .into_future(),
    );
    address
}

#[tokio::test]
async fn a_platform_with_string_ids_pairs_talks_opens_a_group_and_takes_a_handoff() {
    let (toy, folder, model) = (platform(), tempfile::tempdir().unwrap(), start_model().await);
    let paths = Paths { home: folder.path().into(), config: folder.path().join("bot.toml") };
    let settings = format!(
        "[model]\ndefault = 'main/m'\ndiscover = false\n[providers.main]\nbase_url = 'http://{model}'\n\
         [tools]\nworkspace = 'work'\n[toy]\npassword = 'open sesame'\n"
    );
    std::fs::write(&paths.config, settings).unwrap();
    let (core, gateway) = Core::for_gateway(&paths).unwrap();
    tokio::spawn(gateway.serve(toy));

    // These ids hold every character that means something in an address.
    let kim = Id::from("@kim/50%:example.org");
    let direct = Origin {
        chat: Chat::new(Id(format!("!with/{kim}"))),
        space: None,
        user: kim.clone(),
        user_name: "Kim".into(),
    };
    let room = Chat { id: "#a/b@c:example.org".into(), topic: Some("$thread/1".into()) };
    let group = Origin { chat: room, space: Some("+space:example.org".into()), ..direct.clone() };
    let guest = Origin { user: "@lee:example.org".into(), ..group.clone() };

    assert!(ask(&direct, "ping").await.contains("private"));
    let code = pairing::new_code(&core.store, "owner").await.unwrap();
    ask(&direct, &format!("/pair {code}")).await;
    assert_eq!(core.settings.current().account_of("owner", toy), Some(&kim));
    assert_eq!(ask(&direct, "ping").await, "pong");

    ask(&group, "/open").await;
    assert_eq!(ask(&guest, "ping").await, "pong");
    ask(&group, "/title shed").await;
    ask(&group, "/handoff toy").await;
    assert!(ask(&direct, "/status").await.contains("shed"));
    core.close().await;
}
