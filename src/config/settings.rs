//! Every setting and its default. `bot.toml.example` explains each.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use baton_api::Id;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::WebhookSettings;
use super::{
    BudgetSettings, LendSettings, McpSettings, ModelOverrides, Paths, PlatformSettings, SearchSettings,
    ServerSettings, User, cargo_home, values,
};
use crate::domain::Platform;
use crate::http::Proxies;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub model: ModelSettings,
    pub providers: BTreeMap<String, ProviderSettings>,
    /// By `provider/model`.
    pub models: BTreeMap<String, ModelOverrides>,
    pub tasks: Tasks,
    pub recovery: RecoverySettings,
    pub users: BTreeMap<String, User>,
    pub tools: ToolSettings,
    pub search: SearchSettings,
    pub checkpoints: CheckpointSettings,
    pub mcp: BTreeMap<String, McpSettings>,
    pub goal: GoalSettings,
    pub budget: BudgetSettings,
    pub cron: Vec<CronSettings>,
    pub webhook: Vec<WebhookSettings>,
    pub limits: Limits,
    pub monitor: MonitorSettings,
    pub server: ServerSettings,
    pub lend: LendSettings,
    /// Has every platform.
    #[serde(skip)]
    pub(super) platforms: HashMap<Platform, PlatformSettings>,
    #[serde(skip)]
    pub(super) user_by_account: HashMap<(Platform, Id), String>,
    #[serde(skip)]
    pub paths: Paths,
    #[serde(skip)]
    pub env_file: BTreeMap<String, SecretString>,
    #[serde(skip)]
    pub(super) proxies: Proxies,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub default: Option<String>,
    pub fallback_chain: Vec<String>,
    pub discover: bool,
    pub max_tokens: Option<u64>,
    /// In tokens.
    pub compress_at: Option<u64>,
    pub tools: bool,
}

impl Default for ModelSettings {
    fn default() -> Self {
        ModelSettings {
            default: None,
            fallback_chain: Vec::new(),
            discover: true,
            max_tokens: None,
            compress_at: None,
            tools: true,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    pub api: Option<Api>,
    #[serde(deserialize_with = "values::url")]
    pub base_url: Option<String>,
    /// Where `baton login` signs in.
    #[serde(deserialize_with = "values::url")]
    pub auth_url: Option<String>,
    pub api_key: Option<SecretString>,
    pub api_keys: Vec<SecretString>,
    #[serde(deserialize_with = "values::variable_name")]
    pub api_key_env: Option<String>,
    pub api_key_command: Option<String>,
    pub tools: Option<bool>,
    pub context_window: Option<u64>,
    #[serde(deserialize_with = "values::thinking")]
    pub thinking: Option<Thinking>,
    pub headers: BTreeMap<String, SecretString>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Thinking {
    Adaptive,
    Effort(String),
    /// In tokens.
    Budget(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Openai,
    Responses,
    Anthropic,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tasks {
    pub judge: TaskSettings,
    pub compress: TaskSettings,
    pub cron: TaskSettings,
    pub transcribe: TaskSettings,
    pub speak: SpeakSettings,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpeakSettings {
    pub model: Option<String>,
    pub fallback_chain: Vec<String>,
    pub voice: String,
}

impl Default for SpeakSettings {
    fn default() -> Self {
        SpeakSettings { model: None, fallback_chain: Vec::new(), voice: "alloy".into() }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskSettings {
    pub model: Option<String>,
    pub fallback_chain: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecoverySettings {
    #[serde(deserialize_with = "values::duration")]
    pub patience: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub stall_timeout: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub first_backoff: Duration,
}

impl Default for RecoverySettings {
    fn default() -> Self {
        RecoverySettings {
            patience: Duration::from_hours(6),
            stall_timeout: Duration::from_mins(5),
            first_backoff: Duration::from_secs(1),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    pub workspace: PathBuf,
    pub approval: Approval,
    #[serde(deserialize_with = "values::duration")]
    pub approval_timeout: Duration,
    pub writable: Vec<PathBuf>,
    pub keep_env: Vec<String>,
    pub network: Network,
    pub network_hosts: Vec<String>,
    pub allow_private_network: bool,
    pub allow_hosts: Vec<String>,
    pub max_steps: NonZeroU32,
    pub skills: Vec<PathBuf>,
}

impl Default for ToolSettings {
    fn default() -> Self {
        ToolSettings {
            workspace: "~/baton".into(),
            approval: Approval::Auto,
            approval_timeout: Duration::from_mins(15),
            writable: vec![cargo_home().join("registry"), cargo_home().join("git")],
            keep_env: Vec::new(),
            network: Network::Open,
            network_hosts: Vec::new(),
            allow_private_network: false,
            allow_hosts: Vec::new(),
            max_steps: const { NonZeroU32::new(100).unwrap() },
            skills: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    Auto,
    Ask,
    Off,
}

/// From the widest to the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    Open,
    Ask,
    Off,
}

impl Network {
    pub fn name(self) -> &'static str {
        match self {
            Network::Open => "open",
            Network::Ask => "ask",
            Network::Off => "off",
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckpointSettings {
    pub enabled: bool,
    pub max_file_mib: u64,
    pub max_store_mib: u64,
}

impl Default for CheckpointSettings {
    fn default() -> Self {
        CheckpointSettings { enabled: true, max_file_mib: 20, max_store_mib: 1024 }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GoalSettings {
    pub max_iterations: u32,
    pub max_tokens: u64,
}

impl Default for GoalSettings {
    fn default() -> Self {
        GoalSettings { max_iterations: 20, max_tokens: 5_000_000 }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CronSettings {
    pub name: String,
    pub schedule: String,
    pub prompt: Option<String>,
    pub script: Option<String>,
    pub gate: Option<String>,
    pub no_agent: Option<bool>,
    pub deliver: Option<String>,
    pub timezone: Option<String>,
    #[serde(default, deserialize_with = "values::some_duration")]
    pub grace: Option<Duration>,
    #[serde(default, deserialize_with = "values::some_duration")]
    pub timeout: Option<Duration>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub message_bytes: usize,
    pub queue_length: u64,
    pub member_messages_per_minute: usize,
    pub concurrent_turns: NonZeroUsize,
    pub response_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            message_bytes: 4 << 20,
            queue_length: 1000,
            member_messages_per_minute: 300,
            concurrent_turns: const { NonZeroUsize::new(2000).unwrap() },
            response_bytes: 64 << 20,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MonitorSettings {
    #[serde(deserialize_with = "values::listen")]
    pub listen: Option<SocketAddr>,
    #[serde(deserialize_with = "values::duration")]
    pub unhealthy_after: Duration,
}

impl Default for MonitorSettings {
    fn default() -> Self {
        MonitorSettings { listen: None, unhealthy_after: Duration::from_mins(2) }
    }
}
