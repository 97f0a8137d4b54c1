//! Providers: their presets and wire formats.
