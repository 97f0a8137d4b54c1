//! Baton's web page.
