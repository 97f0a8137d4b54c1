//! The files under `page/`, and the headers that confine them.

pub static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The page runs its own files alone, reaches its own server alone, and cannot turn a string into HTML.
pub const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; \
         manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types worker",
    ),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

const UNKNOWN_TYPE: &str = "application/octet-stream";

pub struct File {
    /// Where it is served: `/` for `index.html`.
    pub path: &'static str,
    /// With its quotes.
    pub etag: &'static str,
    pub content: &'static [u8],
}

impl File {
    pub fn content_type(&self) -> &'static str {
        match self.path.rsplit('.').next() {
            Some("/" | "html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("webmanifest") => "application/manifest+json",
            Some("svg") => "image/svg+xml",
            Some("png") => "image/png",
            _ => UNKNOWN_TYPE,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_is_under_150_kb() {
        let bytes: usize = FILES.iter().map(|file| file.content.len()).sum();
        assert!((1..150_000).contains(&bytes), "it has {bytes} bytes");
    }

    #[test]
    fn every_file_has_a_content_type() {
        for file in FILES {
            assert_ne!(file.content_type(), UNKNOWN_TYPE, "{}", file.path);
        }
    }
}
