//! Word, Excel and PowerPoint files, built here part by part.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::{attach, document, on_telegram, read};
use crate::support::calls::assert_has;
use crate::support::world::{MEMBER, World};

const LINKS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// Each part is its linking part, its kind and its XML. Its place in the list is its name and its link's id.
fn package(parts: &[(Option<usize>, &str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: String, xml: String| {
        zip.start_file(name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let links_from = |source| {
        let own = parts.iter().enumerate().filter(|(_, part)| part.0 == source);
        let link = |(id, (_, kind, _)): (usize, &(_, &str, _))| {
            format!(r#"<Relationship Id="{id}" Type="{LINKS}/{kind}" Target="/parts/{id}.xml"/>"#)
        };
        format!("<Relationships>{}</Relationships>", own.map(link).collect::<String>())
    };
    add("_rels/.rels".into(), links_from(None));
    for (id, (_, _, xml)) in parts.iter().enumerate() {
        add(format!("parts/{id}.xml"), xml.replacen('>', &format!(r#" xmlns:r="{LINKS}">"#), 1));
        add(format!("parts/_rels/{id}.xml.rels"), links_from(Some(id)));
    }
    zip.finish().unwrap().into_inner()
}

fn paragraph(text: &str) -> String {
    format!("<p><r><t>{text}</t></r></p>")
}

#[test]
fn a_member_gets_a_word_document_read_with_all_that_is_around_its_text() {
    let clause = |level, text| {
        format!("<p><pPr><numPr><ilvl val='{level}'/><numId val='1'/></numPr></pPr><r><t>{text}</t></r></p>")
    };
    let body = format!(
        "<document><body>{}{}{}
         <p><r><t>The rent is </t></r><del><r><delText>900</delText></r></del><ins><r><t>940</t></r></ins>
            <r><footnoteReference id='2'/></r></p>
         <tbl><tr><tc>{}</tc><tc>{}</tc><tc>{}</tc></tr>
              <tr><tc><tcPr><gridSpan val='2'/></tcPr><p/></tc><tc>{}</tc></tr></tbl></body></document>",
        clause(0, "Parties"),
        clause(0, "Rent"),
        clause(1, "Amount"),
        paragraph("Payee"),
        paragraph("Debit"),
        paragraph("Credit"),
        paragraph("90")
    );
    let numbering = "<numbering><abstractNum abstractNumId='0'>
        <lvl ilvl='0'><start val='1'/><lvlText val='%1.'/></lvl>
        <lvl ilvl='1'><start val='1'/><numFmt val='lowerLetter'/><lvlText val='%1(%2)'/></lvl></abstractNum>
        <num numId='1'><abstractNumId val='0'/></num></numbering>";
    let lease = package(&[
        (None, "officeDocument", &body),
        (Some(0), "numbering", numbering),
        (Some(0), "header", &format!("<hdr>{}</hdr>", paragraph("Draft"))),
        (
            Some(0),
            "footnotes",
            &format!("<notes><footnote id='2'>{}</footnote></notes>", paragraph("A month")),
        ),
    ]);
    let (world, telegram, _gateway) = on_telegram();
    telegram.send(
        MEMBER,
        MEMBER,
        json!({"document": document(&telegram, "a.docx", &lease), "caption": "ask1"}),
    );
    telegram.wait_for(MEMBER, "got1");
    for wanted in [
        "[Header: Draft]",
        "1. Parties\n2. Rent\n  2(a) Amount",
        r#"The rent is 940 [footnote 2] [Tracked changes: deleted "900", inserted "940"]"#,
        "| Payee | Debit | Credit |\n|  | ← | 90 |",
        "[footnote 2]: A month",
    ] {
        assert_has(&world.provider.last().last_text(), wanted);
    }
}

#[test]
fn a_workbook_keeps_each_value_in_its_column_and_its_meaning() {
    let sheet = "<worksheet><sheetData>
        <row r='2'><c r='A2' t='s'><v>0</v></c><c r='C2' t='inlineStr'><is><t>a|b</t></is></c></row>
        <row r='9' hidden='1'><c r='A9' s='1'><v>45356</v></c><c r='C9' s='2'><v>0.07</v></c>
            <c r='D9'><f>C9*2</f><v>0.14</v></c><c r='E9'><f>C9*3</f><v>0</v></c></row>
        </sheetData><mergeCells><mergeCell ref='A2:B2'/></mergeCells></worksheet>";
    let sheets =
        "<workbook><sheets><sheet name='Sales' r:id='2'/><sheet name='Old' state='hidden' r:id='1'/></sheets>
        <calcPr fullCalcOnLoad='1'/></workbook>";
    let workbook = package(&[
        (None, "officeDocument", sheets),
        (Some(0), "worksheet", "<worksheet></worksheet>"),
        (Some(0), "worksheet", sheet),
        (Some(0), "sharedStrings", "<sst><si><r><t>Da</t></r><r><t>y</t></r><rPh><t>x</t></rPh></si></sst>"),
        (Some(0), "styles", "<styles><cellXfs><xf/><xf numFmtId='14'/><xf numFmtId='9'/></cellXfs></styles>"),
    ]);
    let expected = "# Sheet Sales\n\n| Row | A | C | D | E |\n| 2 | Day | a\\|b |  |  |\n\
        | 9 (hidden) | 2024-03-05 | 7% | 0.14 (=C9*2) | (=C9*3, not calculated) |\n[Merged cells: A2:B2]\n\n\
        # Sheet Old (hidden)\n\n[It is empty.]";
    let world = World::new();
    assert_has(&read(&world, "a.xlsx", &workbook), expected);
    assert_eq!(world.call("read_file", json!({"path": "a.xlsx"})), expected);
}

#[test]
fn slides_come_in_the_order_shown_with_their_notes() {
    let slide = |text| format!("<sld><sp>{}</sp></sld>", paragraph(text));
    let deck = package(&[
        (
            None,
            "officeDocument",
            "<presentation><sldId id='8' r:id='2'/><sldId id='9' r:id='1'/></presentation>",
        ),
        (Some(0), "slide", &slide("Thanks")),
        (Some(0), "slide", &slide("Welcome")),
        (Some(2), "notesSlide", &slide("Smile")),
    ]);
    let expected = "# Slide 1\n\nWelcome\n\n[Speaker notes: Smile]\n\n# Slide 2\n\nThanks";
    assert_has(&read(&World::new(), "a.pptx", &deck), expected);
}

#[test]
fn struck_and_raised_text_links_and_the_dates_of_a_chart_keep_their_meaning() {
    let sheet = "<worksheet><sheetData><row><c s='1'><v>900</v></c><c><v>940</v></c></row></sheetData>
        <hyperlink ref='B1' r:id='3'/></worksheet>";
    let styles = "<styles><fonts><font><strike val='0'/></font><font><strike/></font></fonts>
        <cellXfs><xf fontId='0'/><xf fontId='1'/></cellXfs></styles>";
    let workbook = package(&[
        (None, "officeDocument", "<workbook><sheet r:id='1'/></workbook>"),
        (Some(0), "worksheet", sheet),
        (Some(0), "styles", styles),
        (Some(1), "hyperlink", "<a></a>"),
    ]);
    let world = World::new();
    assert_has(&read(&world, "a.xlsx", &workbook), "| ~~900~~ | 940 |\n[Link in B1: parts/3.xml]");

    let slide = "<sld><p><r><rPr strike='sngStrike'/><t>9</t></r><r><rPr baseline='0'/><t>10</t></r>
        <r><rPr baseline='30000'/><t>6</t></r></p><chart r:id='2'/></sld>";
    let chart = "<chartSpace><ser>
        <cat><numCache><formatCode>d/m/yy</formatCode><pt idx='0'><v>45356</v></pt></numCache></cat>
        <val><numCache><formatCode>0%</formatCode><pt idx='0'><v>0.07</v></pt></numCache></val></ser></chartSpace>";
    let deck = package(&[
        (None, "officeDocument", "<presentation><sldId r:id='1'/></presentation>"),
        (Some(0), "slide", slide),
        (Some(1), "chart", chart),
    ]);
    assert_has(&read(&world, "a.pptx", &deck), "~~9~~10^6\n[Chart]\nSeries: 2024-03-05 = 7%");
}

#[test]
fn an_office_file_that_cannot_be_read_is_named_with_the_cause() {
    let world = World::new();
    let word = |body: &str| package(&[(None, "officeDocument", &format!("<document>{body}</document>"))]);
    let stream = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes);
    for (bytes, cause) in [
        (word(&" ".repeat(33 << 20)), "too large when unpacked"),
        (word("<p>"), "damaged"),
        (word(&paragraph("text"))[..200].to_vec(), "damaged"),
        (word(&format!("{}{}", "<p>".repeat(200_000), "</p>".repeat(200_000))), "too complex"),
        (b"\xD0\xCF\x11\xE0".iter().copied().chain(stream).collect(), "password"),
    ] {
        assert_has(&attach(&world, "a.docx", &bytes), cause);
    }
}
