//! Talking to model servers: one request in, one reply or error out. Nothing here retries.

mod anthropic;
mod chat;
mod draft;
mod endpoint;
mod events;
mod exchange;
mod history;
mod models;
mod presets;
mod responses;
mod target;
mod think;

pub use draft::{Output, Reply};
pub use endpoint::{Endpoint, check, check_model, configured_models, known_models, resolve};
pub use exchange::{Line, ProviderError};
pub use models::{pick_model, window_of};
pub use presets::{PRESETS, Preset, Trait};
pub use target::Target;
