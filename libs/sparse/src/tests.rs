use std::io;
use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

const BLOCK: u64 = BLOCK_SIZE as u64;

/// A block for each letter, with one byte set if it is `x`, and then `tail`.
fn image(pattern: &str, tail: &[u8]) -> Vec<u8> {
    let mut image = Vec::new();
    for (index, letter) in pattern.bytes().enumerate() {
        image.extend_from_slice(&ZEROS);
        image[index * (BLOCK_SIZE + 7)] = if letter == b'x' { index as u8 + 1 } else { 0 };
    }
    [&image, tail].concat()
}

fn encode(image: &[u8], piece_size: usize) -> (Vec<u8>, Option<u64>) {
    let mut encoder = Encoder::new(Vec::new());
    for piece in image.chunks(piece_size) {
        if is_zero(piece) { encoder.push_zeros(piece.len() as u64) } else { encoder.push(piece) }
            .unwrap();
    }
    encoder.finish().unwrap()
}

fn read(file: &[u8], map: &Map, area: Range<u64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for run in map.runs(area) {
        match run {
            Run::Hole(hole) => bytes.extend(vec![0; (hole.end - hole.start) as usize]),
            Run::Data(data) => {
                let stored = map.stored(data);
                bytes.extend_from_slice(&file[stored.start as usize..stored.end as usize]);
            }
        }
    }
    bytes
}

/// At the border of a block, or near one.
fn offsets() -> impl Strategy<Value = u64> {
    (0..8_u64, prop_oneof![0..2_u64, 0..50_u64, Just(BLOCK - 1)])
        .prop_map(|(block, at)| block * BLOCK + at)
}

proptest! {
    #[test]
    fn any_part_of_an_image_comes_back_however_it_was_cut(
        pattern in "[x.]{0,6}",
        tail in vec(0..2_u8, 0..4),
        piece_size in prop_oneof![Just(BLOCK_SIZE), 4000..3 * BLOCK_SIZE],
        areas in vec((offsets(), offsets()), 4),
    ) {
        let image = image(&pattern, &tail);
        let (file, size) = encode(&image, usize::MAX);
        prop_assert!(encode(&image, piece_size) == (file.clone(), size));
        prop_assert!(file.len() < pattern.matches('x').count() * BLOCK_SIZE + 100);

        let map = match size {
            Some(_) => Map::parse(&file, file.len() as u64)?,
            None => Map::dense(file.len() as u64),
        };
        prop_assert_eq!(map.size(), image.len() as u64);
        let padded = [&image[..], &[0; 8 * BLOCK_SIZE]].concat();
        for (one, other) in areas.into_iter().chain([(0, map.size())]) {
            let area = one.min(other)..one.max(other);
            let expected = &padded[area.start as usize..area.end as usize];
            prop_assert!(read(&file, &map, area.clone()) == expected, "{:?}", area);
        }
    }

    #[test]
    fn a_map_that_is_accepted_covers_the_image_and_uses_the_whole_file(
        extents in vec((0..8_u64, 0..8_u64), 0..3),
        size in 0..12_u64,
    ) {
        let extents: Vec<_> = extents.into_iter().map(|(start, end)| start..end).collect();
        let trailer = map::trailer(&extents, size);
        for stored in 0..16 {
            let Ok(map) = Map::parse(&trailer, stored + trailer.len() as u64) else { continue };
            let file: Vec<u8> = (1..=stored as u8).collect();
            let mut image = read(&file, &map, 0..size);
            prop_assert_eq!(image.len() as u64, size);
            image.retain(|byte| *byte != 0);
            prop_assert_eq!(image, file);
        }
    }
}

#[test]
fn an_image_without_holes_is_its_own_file() {
    let image = image("xx", b"end");
    assert!(encode(&image, 1000) == (image.clone(), None));
    assert!(read(&image, &Map::dense(image.len() as u64), 1..image.len() as u64) == image[1..]);
}

#[test]
fn an_exbibyte_of_zeros_takes_no_room() {
    let mut encoder = Encoder::new(Vec::new());
    encoder.push(b"start").unwrap();
    encoder.push_zeros((1 << 60) - 5).unwrap();
    let (file, _) = encoder.finish().unwrap();
    let map = Map::parse(&file, file.len() as u64).unwrap();
    let runs: Vec<_> = map.runs(0..map.size()).collect();
    assert_eq!(runs, [Run::Data(0..BLOCK), Run::Hole(BLOCK..1 << 60)]);
}

#[test]
fn zeros_are_stored_once_the_map_is_full() {
    /// Keeps a count of all that is written, and the last piece.
    #[derive(Default)]
    struct End(u64, Vec<u8>);
    impl io::Write for End {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            if bytes.len() > BLOCK_SIZE {
                self.1 = bytes.into();
            }
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (mut encoder, block) = (Encoder::new(End::default()), [1; BLOCK_SIZE]);
    for _ in 0..MOST_EXTENTS + 2 {
        encoder.push(&block).unwrap();
        encoder.push_zeros(BLOCK).unwrap();
    }
    let (End(file_size, trailer), _) = encoder.finish().unwrap();
    let map = Map::parse(&trailer, file_size).unwrap();
    assert_eq!(map.runs(0..map.size()).last(), Some(Run::Data(map.size() - 6 * BLOCK..map.size())));
}

#[test]
fn a_damaged_map_is_refused() {
    let parse = |trailer: &[u8], stored: u64| {
        Map::parse(trailer, stored + trailer.len() as u64).map(drop).map_err(|it| it.to_string())
    };
    let sound = map::trailer(&[0..1, 5..10], 10);
    assert_eq!(parse(&sound, 6), Ok(()));
    let countless = [&[0xff; 16][..], &sound[48..]].concat();
    for (trailer, stored, cause) in [
        (&sound[..], 7, "do not add up"),
        (&sound[1..], 6, "cut short"),
        (&sound[..55], 6, "missing"),
        (&[], 6, "missing"),
        (&countless, 6, "too many"),
        (&map::trailer(&[5..10, 0..1], 10), 6, "out of order"),
        (&map::trailer(&[0..1, 6..11], 10), 6, "outside the image"),
    ] {
        assert!(parse(trailer, stored).unwrap_err().contains(cause), "{cause}");
    }
}
