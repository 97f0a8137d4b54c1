//! Undoes a response's `Content-Encoding`.
//!
//! Not by reqwest's features: they would change what every other client in the binary sends.

use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

pub const ACCEPTED: &str = "gzip, br";

/// Announces a window of up to 1 GiB, which HTTP's Brotli does not have.
const LARGE_WINDOW: u8 = 0x11;

pub fn unpack(mut body: Vec<u8>, encodings: &str, max_bytes: usize) -> Result<Vec<u8>> {
    ensure!(encodings.split(',').count() <= 3, "The page is compressed too many times.");
    for encoding in encodings.rsplit(',').map(str::trim) {
        let Some(&first) = body.first() else { break };
        let reader: Box<dyn Read> = match encoding {
            "gzip" | "x-gzip" => Box::new(Gzip(GzDecoder::new(&*body))),
            "deflate" if first & 0x0f == 8 => Box::new(ZlibDecoder::new(&*body)),
            // Some servers leave out zlib's header.
            "deflate" => Box::new(DeflateDecoder::new(&*body)),
            "br" if first != LARGE_WINDOW => Box::new(brotli_decompressor::Decompressor::new(&*body, 4096)),
            "br" | "zstd" | "compress" => {
                bail!("The page is compressed in a way that web_fetch cannot unpack ({encoding}).")
            }
            // Servers put `identity`, `none` and even a character set here.
            _ => continue,
        };
        let mut unpacked = Vec::new();
        let read = reader.take(max_bytes as u64 + 1).read_to_end(&mut unpacked);
        read.with_context(|| format!("The page's compressed data ({encoding}) is damaged"))?;
        ensure!(unpacked.len() <= max_bytes, "The page is over {} MiB when unpacked.", max_bytes >> 20);
        body = unpacked;
    }
    Ok(body)
}

/// Reads one gzip stream after another. Like a browser, it ignores other bytes that a server adds at the end.
struct Gzip<'a>(GzDecoder<&'a [u8]>);

impl Read for Gzip<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (count, rest) = (self.0.read(buffer)?, *self.0.get_ref());
            if count > 0 || buffer.is_empty() || !rest.starts_with(b"\x1F\x8B") {
                return Ok(count);
            }
            self.0 = GzDecoder::new(rest);
        }
    }
}
