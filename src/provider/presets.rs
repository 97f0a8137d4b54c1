//! The providers that need no table in `bot.toml`.

use super::SearchTool;
use crate::config::Api;
use crate::domain::Quirk::{self, *};

#[derive(Debug)]
pub struct Preset {
    pub name: &'static str,
    pub label: &'static str,
    /// Empty where each customer has their own.
    pub base_url: &'static str,
    pub key_variable: Option<&'static str>,
    pub api: Api,
    /// What to chat with when nothing is configured. Without one, the server's list decides.
    pub model: Option<&'static str>,
    pub transcriber: Option<&'static str>,
    /// Only where `/audio/speech` takes OpenAI's request and gives Ogg Opus.
    pub speaker: Option<&'static str>,
    /// Its own web search.
    pub search: Option<SearchTool>,
    pub quirks: &'static [Quirk],
    pub traits: &'static [Trait],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trait {
    /// Runs on the user's machine, and needs no key.
    Local,
    /// Discovery looks for it on its usual port.
    Probed,
    /// Used only when named: it shares its key variable with another preset.
    Variant,
    /// Its limits count all models together.
    SharedBuckets,
    /// Spends the owner's subscription, through `baton login`. It answers nobody else.
    Subscription,
    /// Its requests are paid for by a plan, and not one by one.
    FlatRate,
    /// It runs here, but passes requests on to services that charge for them.
    Proxy,
    /// Claude and Qwen are cached there only when a request asks for it.
    CachesOnRequest,
    /// It serves the models of the preset with this name.
    ModelsOf(&'static str),
    /// The path, from the server's root, that gives the windows of the models now loaded.
    LoadedModelsAt(&'static str),
}

const fn hosted(name: &'static str, label: &'static str, url: &'static str, key: &'static str) -> Preset {
    Preset { key_variable: Some(key), ..local(name, label, url, &[]) }
}

const fn local(
    name: &'static str,
    label: &'static str,
    url: &'static str,
    traits: &'static [Trait],
) -> Preset {
    let api = Api::Openai;
    Preset {
        name,
        label,
        base_url: url,
        key_variable: None,
        api,
        model: None,
        transcriber: None,
        speaker: None,
        search: None,
        quirks: &[],
        traits,
    }
}

/// In the order that discovery prefers.
pub const PRESETS: &[Preset] = &[
    Preset {
        api: Api::Anthropic,
        model: Some("claude-sonnet-5-5"),
        search: Some(SearchTool::Anthropic),
        ..hosted("anthropic", "Anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")
    },
    Preset {
        model: Some("gpt-6.1-sol"),
        transcriber: Some("gpt-transcribe"),
        speaker: Some("tts-1-1106"),
        quirks: &[CompletionTokens, CacheKey],
        search: Some(SearchTool::Responses),
        ..hosted("openai", "OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY")
    },
    Preset {
        api: Api::Responses,
        model: Some("gpt-6.1-sol"),
        search: Some(SearchTool::Responses),
        ..local(
            "chatgpt",
            "ChatGPT plan",
            "https://api.openai.com/v1",
            &[Trait::Variant, Trait::Subscription, Trait::FlatRate, Trait::ModelsOf("openai")],
        )
    },
    Preset {
        model: Some("openrouter/auto"),
        quirks: &[AlwaysCap, SessionId],
        traits: &[Trait::CachesOnRequest],
        search: Some(SearchTool::OpenRouter),
        ..hosted("openrouter", "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY")
    },
    Preset {
        model: Some("gemini-flash-latest"),
        quirks: &[SignedCalls],
        ..hosted(
            "gemini",
            "Gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
        )
    },
    Preset {
        model: Some("deepseek-flash"),
        quirks: &[EchoReasoning],
        ..hosted("deepseek", "DeepSeek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY")
    },
    Preset {
        model: Some("openai/gpt-oss-120b"),
        transcriber: Some("whisper-large-v3-turbo"),
        search: Some(SearchTool::Groq),
        ..hosted("groq", "Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY")
    },
    Preset {
        model: Some("mistral-large-latest"),
        transcriber: Some("voxtral-mini-transcribe-latest"),
        quirks: &[StrictHistory, NoExtras],
        ..hosted("mistral", "Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY")
    },
    Preset {
        model: Some("grok-4.7"),
        search: Some(SearchTool::Responses),
        ..hosted("xai", "xAI", "https://api.x.ai/v1", "XAI_API_KEY")
    },
    Preset { model: Some("glm-5.3"), ..hosted("zai", "Z.AI", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY") },
    Preset {
        model: Some("glm-5.3"),
        traits: &[Trait::Variant, Trait::FlatRate, Trait::ModelsOf("zai")],
        ..hosted("zai-coding", "Z.AI Coding Plan", "https://api.z.ai/api/coding/paas/v4", "ZAI_API_KEY")
    },
    Preset {
        model: Some("MiniMax-M3"),
        ..hosted("minimax", "MiniMax", "https://api.minimax.io/v1", "MINIMAX_API_KEY")
    },
    Preset {
        model: Some("kimi-k2.6"),
        quirks: &[EchoReasoning],
        ..hosted("moonshot", "Moonshot", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY")
    },
    Preset {
        model: Some("qwen-plus"),
        ..hosted(
            "qwen",
            "Qwen",
            "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
            "DASHSCOPE_API_KEY",
        )
    },
    Preset {
        model: Some("Hermes-4-405B"),
        traits: &[Trait::SharedBuckets, Trait::CachesOnRequest],
        ..hosted("nous", "Nous Portal", "https://inference-api.nousresearch.com/v1", "NOUS_API_KEY")
    },
    Preset {
        quirks: &[CompletionTokens, CacheKey, KeyHeader],
        traits: &[Trait::ModelsOf("openai")],
        search: Some(SearchTool::Responses),
        ..hosted("azure", "Azure OpenAI", "", "AZURE_OPENAI_API_KEY")
    },
    Preset {
        key_variable: Some("OLLAMA_API_KEY"),
        ..local(
            "ollama",
            "Ollama",
            "http://localhost:11434/v1",
            &[Trait::Local, Trait::Probed, Trait::LoadedModelsAt("/api/ps")],
        )
    },
    local("llamacpp", "llama.cpp", "http://localhost:8080/v1", &[Trait::Local, Trait::Probed]),
    local(
        "lmstudio",
        "LM Studio",
        "http://localhost:1234/v1",
        &[Trait::Local, Trait::Probed, Trait::LoadedModelsAt("/api/v0/models")],
    ),
    local("vllm", "vLLM", "http://localhost:8000/v1", &[Trait::Local]),
    Preset {
        key_variable: Some("LITELLM_PROXY_API_KEY"),
        ..local("litellm", "LiteLLM", "http://localhost:4000/v1", &[Trait::Local, Trait::Proxy])
    },
];

impl Preset {
    /// Case and punctuation do not count, so `llama.cpp` and `Z.AI` are names too.
    pub fn named(name: &str) -> Option<&'static Preset> {
        fn bare(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|c| !matches!(c, b'.' | b'-' | b'_' | b' ')).map(|c| c.to_ascii_lowercase())
        }
        PRESETS.iter().find(|preset| bare(preset.name).eq(bare(name)))
    }

    /// The name that its models have in the catalogue.
    pub fn vendor(&self) -> &'static str {
        let other = |known: &Trait| if let Trait::ModelsOf(vendor) = known { Some(*vendor) } else { None };
        self.traits.iter().find_map(other).unwrap_or(self.name)
    }

    pub fn is(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }
}
