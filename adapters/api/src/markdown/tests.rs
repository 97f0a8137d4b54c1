//! The parse and the splitter, seen through a renderer that writes the visible text alone.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Format;

fn parts(text: &str, format: Format, limit: usize) -> Vec<String> {
    let write = |spans: &[Span]| {
        let markup: String = spans.iter().map(|span| span.text).collect();
        Draft { length: utf16_len(&markup), markup, load: 0.0 }
    };
    render(text, format, limit, write).into_iter().map(|part| part.0).collect()
}

fn shown(text: &str) -> String {
    parts(text, Format::Markdown, 4096).concat()
}

fn ink(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn line_breaks_and_lists_read_as_written() {
    assert_eq!(shown("# Plan\none\ntwo<br>three\n\nfour"), "Plan\n\none\ntwo\nthree\n\nfour");
    assert_eq!(shown("7. a\n   - b\n   - [x] c\n8. d\n\nend"), "7. a\n   ◦ b\n   ◦ ☑ c\n8. d\n\nend");
    assert_eq!(shown("- a\n\n- b"), "• a\n\n• b");
}

#[test]
fn what_markdown_would_hide_is_shown() {
    for text in ["<div>\n  Vec<String>\n</div>", "before\n\n[Note]: careful\nafter", "#", "```"] {
        assert_eq!(shown(text), text);
    }
    assert_eq!(shown(" \n\u{200b}"), "(empty)");
}

#[test]
fn only_web_addresses_become_links() {
    assert_eq!(shown("[a](https://example.com/x?y=1)"), "a");
    assert_eq!(shown("![](https://example.com/x.png)"), "https://example.com/x.png");
    for target in
        ["javascript:alert(1)", "tg://user?id=1", "src/a.rs", "http://localhost:3000", "https://a.com@b.org"]
    {
        assert_eq!(shown(&format!("[a]({target})")), format!("a ({target})"));
    }
}

#[test]
fn a_table_is_aligned_by_display_width() {
    let table = "| name | n |\n|---|--:|\n| 日本語 | 1 |\n| **b** | 200 |";
    assert_eq!(shown(table), "name   |   n\n-------+----\n日本語 |   1\nb      | 200");
}

#[test]
fn a_wide_table_becomes_records() {
    let long = "word ".repeat(20) + "end";
    let table = format!("| name | note |\n|-|-|\n| a | {long} |\n| b | [docs](https://example.com) |");
    assert_eq!(shown(&table), format!("name: a\nnote: {long}\n\nname: b\nnote: docs (https://example.com)"));
}

#[test]
fn code_that_fits_a_message_is_not_cut() {
    let (prose, code) = ("word ".repeat(20) + "end", "let x = 1;\n\n".repeat(10) + "done");
    assert_eq!(parts(&format!("{prose}\n```\n{code}\n```"), Format::Markdown, 200), [prose, code]);
}

#[test]
fn long_code_is_cut_between_lines_and_keeps_its_indentation() {
    let code = "    call(one, two);\n".repeat(100);
    let parts = parts(&format!("```\n{code}```"), Format::Markdown, 200);
    assert_eq!(parts.join("\n"), code.trim_end());
}

#[test]
fn hostile_shapes_stay_in_proportion() {
    let shapes = [
        "> ".repeat(20_000) + "deep",
        "- ".repeat(20_000) + "deep",
        "*a **b ".repeat(5_000) + &"b** a* ".repeat(5_000),
        "![".repeat(10_000) + &"](x)".repeat(10_000),
        "x".repeat(1 << 20),
        "some words. ".repeat(90_000),
        format!("|{}|b|\n|-|-|\n{}", "h".repeat(20_000), "|1|2|\n".repeat(1_000)),
        format!("|a|b|\n|-|-|\n|{}|2|\n{}", "c".repeat(50), "|1|2|\n".repeat(20_000)),
    ];
    for shape in shapes {
        let parts = parts(&shape, Format::Markdown, 2000);
        assert!(parts.iter().all(|part| utf16_len(part) < 2000));
        assert!(parts.len() <= shape.len() / 500, "{} parts for {}…", parts.len(), &shape[..20]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn splitting_loses_and_reorders_nothing(
        text in r"x([a-c😀é]{1,30}|[ \n]{1,3}|[*_`~>#|\[\]()-]{1,3}|\n```\n|\n- |\n\|-\|-\|\n){0,200}",
        limit in 50..300usize,
    ) {
        let whole = parts(&text, Format::Markdown, 1 << 20).concat();
        for (format, expected) in [(Format::Markdown, &whole), (Format::Plain, &text)] {
            let parts = parts(&text, format, limit);
            let room = limit - utf16_len(crate::Outgoing::REPEAT_MARK) - 2;
            prop_assert!(parts.iter().all(|part| utf16_len(part) <= room && !part.trim().is_empty()));
            prop_assert_eq!(ink(&parts.concat()), ink(expected));
        }
    }
}
