//! `baton login`, against fakes of the sign-in services.
