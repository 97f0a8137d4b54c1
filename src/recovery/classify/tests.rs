//! Errors as providers word them, with model-labelled reasons.
