//! MCP revisions, sign-in, and tools that are hidden or found on demand.
