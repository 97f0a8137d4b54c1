//! The page in Chromium.

mod driver;
