//! All that touches a working folder: files, processes, the sandbox and checkpoints.

pub mod bounds;
pub mod checkpoint;
pub mod disk;
pub mod encoding;
pub mod process;
pub mod sandbox;
