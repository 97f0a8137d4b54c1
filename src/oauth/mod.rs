//! Signing in through a browser, and keeping what that gives.
