//! Through real programs, which `.ci/run` installs.

mod nginx;
mod openssh;
