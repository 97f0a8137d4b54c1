//! Talking to model servers: one request in, one reply or error out. Nothing here retries.

mod anthropic;
mod catalogue;
mod chat;
mod draft;
mod endpoint;
mod events;
mod exchange;
mod history;
mod markup;
mod models;
mod names;
mod presets;
mod responses;
mod schema;
mod search;
mod speech;
mod target;
mod think;

pub use draft::{Metered, Output, Reply};
pub use endpoint::Endpoint;
pub use exchange::{Flaw, Line, ProviderError};
pub use markup::holds_call;
pub use models::{info_in, pick_model};
pub use names::{check, check_model, configured_models, current_models, is_retired, known_models, resolve};
pub use presets::{PRESETS, Preset, Trait};
pub use schema::plain as plain_schema;
pub use search::{Findings, HostedSearch, Link, SearchTool, Service};
pub use target::Target;
