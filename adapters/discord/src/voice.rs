//! The duration and waveform that Discord wants with a voice message, read from Ogg Opus without decoding it.

const SAMPLES_A_SECOND: f64 = 48_000.0;
const WAVEFORM_POINTS: usize = 256;
const POINTS_A_SECOND: f64 = 10.0;
/// The granule position of a page on which no packet ends.
const NO_POSITION: u64 = u64::MAX;

#[derive(Debug, PartialEq)]
pub(crate) struct Voice {
    pub seconds: f64,
    pub waveform: Vec<u8>,
}

struct Page<'a> {
    /// Samples up to the end of this page.
    position: u64,
    /// The lengths of its segments. One below 255 ends a packet.
    segments: &'a [u8],
    data: &'a [u8],
}

/// `None` for anything but Ogg Opus with some sound in it.
pub(crate) fn measure(mut file: &[u8]) -> Option<Voice> {
    let pages: Vec<_> = std::iter::from_fn(|| next_page(&mut file)).collect();
    let header = pages.first()?.data.strip_prefix(b"OpusHead")?;
    let pre_skip = u16::from_le_bytes(header.get(2..4)?.try_into().ok()?);
    let end = pages.iter().map(|page| page.position).rfind(|&position| position != NO_POSITION)?;
    let seconds = end.checked_sub(pre_skip.into())? as f64 / SAMPLES_A_SECOND;

    let segments: Vec<_> = pages.iter().flat_map(|page| page.segments).copied().collect();
    let packets = segments.split_inclusive(|&length| length < u8::MAX);
    // The first two packets are headers.
    let sizes: Vec<usize> =
        packets.skip(2).map(|packet| packet.iter().copied().map(usize::from).sum()).collect();
    (seconds > 0.0 && !sizes.is_empty()).then(|| Voice { seconds, waveform: waveform(&sizes, seconds) })
}

fn next_page<'a>(file: &mut &'a [u8]) -> Option<Page<'a>> {
    let (header, rest) = file.strip_prefix(b"OggS")?.split_first_chunk::<23>()?;
    let (segments, rest) = rest.split_at_checked(header[22].into())?;
    let (data, rest) = rest.split_at_checked(segments.iter().copied().map(usize::from).sum())?;
    *file = rest;
    Some(Page { position: u64::from_le_bytes(header[2..10].try_into().ok()?), segments, data })
}

/// Opus spends more bytes on speech than on silence, so packet sizes stand in for loudness.
fn waveform(sizes: &[usize], seconds: f64) -> Vec<u8> {
    let points = ((seconds * POINTS_A_SECOND) as usize).clamp(1, WAVEFORM_POINTS);
    let means: Vec<_> = (sizes.chunks(sizes.len().div_ceil(points)))
        .map(|sizes| sizes.iter().sum::<usize>() / sizes.len())
        .collect();
    let loudest = means.iter().copied().fold(1, usize::max);
    means.iter().map(|mean| (mean * usize::from(u8::MAX) / loudest) as u8).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn page(position: u64, packet: &[u8]) -> Vec<u8> {
        let mut segments = vec![u8::MAX; packet.len() / 255];
        segments.push((packet.len() % 255) as u8);
        [b"OggS\0\0", &position.to_le_bytes()[..], &[0; 12], &[segments.len() as u8], &segments, packet]
            .concat()
    }

    /// Packets of 20 ms, after a pre-skip of 312 samples.
    fn opus(sizes: &[usize]) -> Vec<u8> {
        let headers = [page(0, b"OpusHead\x01\x01\x38\x01\x80\xbb\0\0\0\0\0"), page(0, b"OpusTags")];
        let sound = sizes.iter().zip(1..).map(|(&size, count)| page(312 + 960 * count, &vec![7; size]));
        headers.into_iter().chain(sound).flatten().collect()
    }

    #[test]
    fn the_duration_leaves_out_the_pre_skip_and_the_waveform_follows_the_packets() {
        let voice = measure(&opus(&[[510; 10], [2; 10]].concat()));
        assert_eq!(voice, Some(Voice { seconds: 0.4, waveform: vec![255, 255, 1, 1] }));
    }

    #[test]
    fn a_long_waveform_fits_discords_limit() {
        assert!((200..=256).contains(&measure(&opus(&[40; 9001])).unwrap().waveform.len()));
    }

    #[test]
    fn other_audio_is_no_voice_message() {
        for file in [b"ID3\x04 an MP3".to_vec(), page(960, b"\x01vorbis"), opus(&[])] {
            assert_eq!(measure(&file), None);
        }
    }

    proptest! {
        #[test]
        fn a_damaged_file_is_measured_within_the_limits_or_not_at_all(at in 0..400usize, byte: u8, cut in 0..600usize) {
            let mut file = opus(&[30; 10]);
            file[at] = byte;
            file.truncate(cut);
            prop_assert!(measure(&file).is_none_or(|voice| (1..=256).contains(&voice.waveform.len())));
        }
    }
}
