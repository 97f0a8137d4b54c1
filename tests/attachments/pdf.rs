//! PDFs, built here object by object.

use serde_json::json;

use super::{attach, read};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::World;

const HELVETICA: &str = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>";
const SCAN: &str = "600 0 0 800 0 0 cm /Green Do";

#[derive(Default)]
struct Pdf<'a> {
    /// What each draws. `/Green` is an image, and the form `/Loop` draws itself.
    pages: &'a [&'a str],
    font: Option<&'a str>,
    /// Object 6.
    stream: &'a str,
    annotations: &'a str,
    rotation: u32,
    trailer: &'a str,
}

impl Pdf<'_> {
    fn bytes(&self) -> Vec<u8> {
        let stream = |keys: &str, body: &str| {
            format!("<< {keys} /Length {} >>\nstream\n{body}\nendstream", body.len())
        };
        let image = "/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceRGB /BitsPerComponent 8";
        let kids: String = (0..self.pages.len()).map(|page| format!("{} 0 R ", 7 + 2 * page)).collect();
        let mut objects = vec![
            "<< /Type /Catalog /Pages 2 0 R >>".into(),
            format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", self.pages.len()),
            self.font.unwrap_or(HELVETICA).into(),
            stream("/Subtype /Form /BBox [0 0 1 1]", "/Loop Do"),
            stream(&format!("{image} /Filter /ASCIIHexDecode"), "00FF00>"),
            stream("", self.stream),
        ];
        for content in self.pages {
            objects.push(format!(
                "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents {} 0 R /Annots [{}] /Rotate {} \
                 /Resources << /Font << /F 3 0 R >> /XObject << /Loop 4 0 R /Green 5 0 R >> >> >>",
                objects.len() + 2,
                self.annotations,
                self.rotation
            ));
            objects.push(stream("", content));
        }
        let size = objects.len() + 1;
        let (mut file, mut index) =
            ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
        for (object, number) in objects.iter().zip(1..) {
            index += &format!("{:010} 00000 n \n", file.len());
            file += &format!("{number} 0 obj\n{object}\nendobj\n");
        }
        let trailer = format!("trailer\n<< /Size {size} /Root 1 0 R {} >>", self.trailer);
        format!("{file}{index}{trailer}\nstartxref\n{}\n%%EOF\n", file.len()).into()
    }
}

fn of(pages: &[&str]) -> Vec<u8> {
    Pdf { pages, ..Pdf::default() }.bytes()
}

fn put(x: u32, y: u32, text: &str) -> String {
    format!("BT /F 12 Tf {x} {y} Td ({text}) Tj ET\n")
}

pub fn invoice() -> Vec<u8> {
    of(&[&put(50, 700, "Total due: 42 euros")])
}

/// Draws `seen` from left to right, a glyph at a time, in a font whose widths are one range.
fn glyph_by_glyph(seen: &str, is_mapped: bool) -> Vec<u8> {
    let codes: Vec<_> = seen.chars().map(|c| format!("<{:04X}>", u32::from(c))).collect();
    let pairs: String = codes.iter().map(|code| format!("{code} {code}\n")).collect();
    let stream = format!(
        "begincmap 1 begincodespacerange <0000> <FFFF> endcodespacerange {} beginbfchar\n{pairs}endbfchar endcmap",
        codes.len()
    );
    let font = format!(
        "<< /Type /Font /Subtype /Type0 /BaseFont /Own /Encoding /Identity-H {} /DescendantFonts [<< /Type /Font \
         /Subtype /CIDFontType2 /BaseFont /Own /DW 0 /W [0 65535 500] /FontDescriptor << /Flags 4 >> \
         /CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) /Supplement 0 >> >>] >>",
        if is_mapped { "/ToUnicode 6 0 R" } else { "" }
    );
    let content = format!("BT /F 10 Tf 50 700 Td {} Tj ET", codes.join(" Tj 5 0 Td "));
    Pdf { pages: &[&content], font: Some(&font), stream: &stream, ..Pdf::default() }.bytes()
}

#[test]
fn words_are_whole_and_in_the_order_in_which_they_are_read() {
    let world = World::new();
    for (seen, typed) in
        [("Pay 1,250 by Friday", "Pay 1,250 by Friday"), ("(סמ םע) 1,250 ריחמ", "מחיר 1,250 (עם מס)")]
    {
        assert_has(&read(&world, "a.pdf", &glyph_by_glyph(seen, true)), typed);
    }
    let footnote = "BT /F 12 Tf 50 700 Td (It costs 90) Tj /F 8 Tf 4 Ts (2) Tj ET";
    assert_has(&read(&world, "a.pdf", &of(&[footnote])), "It costs 90^2");
    let corrected = put(50, 700, "900940") + "50 703.5 m 70 703.5 l S 50 698 m 90 698 l S";
    assert_has(&read(&world, "a.pdf", &of(&[&corrected])), "\n~~900~~940\n");
}

#[test]
fn an_amount_stays_under_its_heading_however_long_the_entry_before_it() {
    let narrow = "little illicit bill, filled till it is still 1 litre";
    let cells = [
        (50, 700, "Payee"),
        (300, 700, "Debit"),
        (360, 700, "Credit"),
        (50, 680, narrow),
        (300, 680, "90.00"),
    ];
    let page: String =
        cells.into_iter().chain([(360, 660, "75.00")]).map(|(x, y, text)| put(x, y, text)).collect();
    let sent = read(&World::new(), "a.pdf", &of(&[&page]));
    let column = |text| sent.lines().find_map(|line| line.find(text)).unwrap();
    assert_eq!((column("90.00"), column("75.00")), (column("Debit"), column("Credit")), "{sent}");
}

#[test]
fn columns_of_text_are_read_in_turn_and_those_of_a_table_side_by_side() {
    let world = World::new();
    let page = |cells: &[(u32, u32)], word: &str| {
        let cell = |(side, row): &(u32, u32)| {
            put(50 + 260 * side, 700 - 14 * row, &format!("{word} of side {side} goes on in row {row}"))
        };
        read(&world, "a.pdf", &of(&[&cells.iter().map(cell).collect::<String>()]))
    };
    let by_row: Vec<_> = (0..5).flat_map(|row| [(0, row), (1, row)]).collect();
    let mut by_column = by_row.clone();
    by_column.sort();
    for sent in [page(&by_column, "The text"), page(&by_row, "the text")] {
        assert!(sent.find("side 0 goes on in row 4").unwrap() < sent.find("side 1").unwrap(), "{sent}");
    }
    let table = page(&by_row, "The cell");
    assert_eq!(table.lines().filter(|line| line.contains("side 0") && line.contains("side 1")).count(), 5);
}

#[test]
fn form_values_stand_beside_their_labels() {
    let page = put(50, 700, "Rent") + &put(50, 650, "Pets");
    let annotations = r"<< /Subtype /Widget /Rect [100 695 200 715] /Parent << /FT /Tx /T (f1) /V (940 \240) >> >>
        << /Subtype /Widget /Rect [100 648 112 660] /FT /Btn /T (f2) /V /Yes /AS /Yes >>
        << /Subtype /FreeText /Rect [0 0 9 9] /Contents <FEFF004A00F3> >>";
    let world = World::new();
    for rotation in [0, 90, 180, 270] {
        let sent =
            read(&world, "a.pdf", &Pdf { pages: &[&page], annotations, rotation, ..Pdf::default() }.bytes());
        let words = sent.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_has(&words, "Rent [f1: 940 €] Pets [f2: checked] [Comment: Jó]");
    }
}

#[test]
fn a_scan_with_a_long_stamp_in_its_margin_is_still_a_scan() {
    let stamp = [10, 25, 780].map(|y| put(10, y, &"Certified copy. ".repeat(6))).concat();
    let world = World::new();
    assert_has(&read(&world, "a.pdf", &of(&[&(stamp + SCAN)])), "only as an image");
    assert_eq!(world.provider.last().images().len(), 1);
}

#[test]
fn a_pdf_may_follow_other_bytes() {
    let world = World::new();
    let late = [b"Warning: headers already sent\n".to_vec(), invoice()].concat();
    assert_has(&read(&world, "a.pdf", &late), "[Page 1]\nTotal due: 42");
    assert_has(&read(&world, "a.txt", b"It starts with %PDF-1.4."), "It starts with");
}

#[test]
fn pages_without_text_are_shown_as_images_or_named() {
    let world = World::new();
    let (cover, stamped) = (put(50, 700, "The lease follows."), put(50, 20, "Scanned by a phone") + SCAN);
    world.put("lease.pdf", of(&[&cover, "", &stamped, SCAN, SCAN]));
    // The files of a message share its images.
    let others = ["a", "b", "c"].map(|name| world.put(name, "text"));
    let told =
        world.start(&format!("@lease.pdf {}", others.map(|path| format!("@{}", path.display())).join(" ")));
    assert_has(&told.finish().stderr, "page 5");
    let request = world.provider.last();
    for wanted in ["The lease follows.", "[Page 2 is blank]", "images: pages 3 to 4", "page 5, which"] {
        assert_has(&request.last_text(), wanted);
    }
    assert_eq!(request.images().len(), 2);

    assert_has(&world.call("read_file", json!({"path": "lease.pdf"})), "set `page`");
    assert_has(&world.call("read_file", json!({"path": "lease.pdf", "page": 6})), "has 5 pages");
    world.call("read_file", json!({"path": "lease.pdf", "page": 5}));
    let images = world.provider.last().images();
    assert_eq!((images.len(), crate::outside::look_at(images).1), (3, true));
}

#[test]
fn text_in_a_font_that_does_not_name_its_letters_is_not_guessed() {
    let world = World::new();
    assert_lacks(&read(&world, "a.pdf", &glyph_by_glyph("Total", false)), "Total");
    assert_eq!(world.provider.last().images().len(), 1);
}

#[test]
fn a_pdf_that_cannot_be_read_is_named_with_the_cause() {
    let world = World::new();
    let lock = format!(
        "/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{0}> /U <{0}> >>",
        "ab".repeat(32)
    );
    let (locked, whole) = (Pdf { pages: &[""], trailer: &lock, ..Pdf::default() }.bytes(), invoice());
    for (bytes, cause) in [(&locked[..], "encrypted"), (&whole[..whole.len() - 300], "damaged")] {
        assert_has(&attach(&world, "a.pdf", bytes), cause);
        assert_has(&world.provider.last().last_text(), cause);
    }
    assert_has(
        &read(&world, "a.pdf", &of(&[&(put(50, 700, "Before the loop") + "/Loop Do")])),
        "Before the loop",
    );
}
