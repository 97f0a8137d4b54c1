//! Images, turned upright and made small enough for every provider.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits, Rgb, RgbImage,
};

use super::Unreadable;
use crate::domain::Image;

/// Anthropic's limit once a request holds more than twenty images.
const MAX_SIDE: u32 = 2000;
/// Well under every provider's limit for one image, so that an album fits in one request.
const MAX_ENCODED_BYTES: usize = 1536 * 1024;
/// Enough for a photo of 64 megapixels.
const MAX_DECODED_BYTES: u64 = 256 * 1024 * 1024;

pub fn fit(bytes: &[u8], format: ImageFormat) -> Result<Image, Unreadable> {
    let (format, bytes) = convert(bytes, format).map_err(|error| match error {
        ImageError::Limits(_) => {
            Unreadable::new("has too many pixels to open", "Scale it down to under 64 megapixels.")
        }
        error => Unreadable::new(format!("is a damaged image ({error})"), "Save it again as JPEG or PNG."),
    })?;
    Ok(Image { mime: format.to_mime_type().into(), bytes })
}

/// Always decodes in full: a damaged image in the history would fail every later turn.
fn convert(bytes: &[u8], format: ImageFormat) -> ImageResult<(ImageFormat, Vec<u8>)> {
    let (mut image, orientation) = decode(bytes, format)?;
    let oversized = image.width().max(image.height()) > MAX_SIDE;
    // Local servers take neither GIF nor WebP.
    let taken_everywhere = matches!(format, ImageFormat::Jpeg | ImageFormat::Png);
    if taken_everywhere
        && !oversized
        && orientation == Orientation::NoTransforms
        && bytes.len() <= MAX_ENCODED_BYTES
    {
        return Ok((format, bytes.to_vec()));
    }
    if oversized {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    image.apply_orientation(orientation);
    if format != ImageFormat::Jpeg {
        let mut png = Cursor::new(Vec::new());
        image.write_to(&mut png, ImageFormat::Png)?;
        if png.get_ref().len() <= MAX_ENCODED_BYTES {
            return Ok((ImageFormat::Png, png.into_inner()));
        }
    }
    loop {
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, 85).encode_image(&on_white(&image))?;
        if jpeg.len() <= MAX_ENCODED_BYTES {
            return Ok((ImageFormat::Jpeg, jpeg));
        }
        let side = image.width().max(image.height()) * 3 / 4;
        image = image.thumbnail(side, side);
    }
}

fn decode(bytes: &[u8], format: ImageFormat) -> ImageResult<(DynamicImage, Orientation)> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((DynamicImage::from_decoder(decoder)?, orientation))
}

/// JPEG has no transparency, and merely dropping it would hide black text on a clear ground.
fn on_white(image: &DynamicImage) -> RgbImage {
    let source = image.to_rgba8();
    RgbImage::from_fn(source.width(), source.height(), |x, y| {
        let [red, green, blue, alpha] = source.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|channel| ((channel * alpha + 255 * (255 - alpha)) / 255) as u8))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        DynamicImage::new_rgb8(width, height).write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    fn fitted(bytes: &[u8], format: ImageFormat) -> (String, u32, u32) {
        let Image { mime, bytes } = fit(bytes, format).unwrap();
        let image = image::load_from_memory(&bytes).unwrap();
        (mime, image.width(), image.height())
    }

    #[test]
    fn large_images_shrink_and_rare_formats_become_png() {
        assert_eq!(
            fitted(&saved(4000, 20, ImageFormat::Png), ImageFormat::Png),
            ("image/png".into(), 2000, 10)
        );
        assert_eq!(fitted(&saved(8, 6, ImageFormat::WebP), ImageFormat::WebP), ("image/png".into(), 8, 6));
    }

    #[test]
    fn a_photo_taken_sideways_is_turned_upright() {
        let exif =
            b"\xFF\xE1\0\x22Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut photo = saved(32, 16, ImageFormat::Jpeg);
        photo.splice(2..2, *exif);
        assert_eq!(fitted(&photo, ImageFormat::Jpeg), ("image/jpeg".into(), 16, 32));
    }

    #[test]
    fn a_small_file_that_claims_a_huge_canvas_is_refused() {
        let mut gif = saved(1, 1, ImageFormat::Gif);
        gif[6..10].fill(0xFF);
        assert!(fit(&gif, ImageFormat::Gif).unwrap_err().to_string().contains("too many pixels"));
    }
}
