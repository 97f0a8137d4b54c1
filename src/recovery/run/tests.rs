//! The schedule of retries, on a paused clock.
