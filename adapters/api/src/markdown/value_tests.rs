//! What is read as markup, and what as a value.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::parse::parse;
use super::without_markup;

/// Text that holds no markup.
const VALUES: &[&str] = &[
    "2*3*4",
    "a*b*c",
    "2**10",
    "x**2",
    "x**y",
    "(a+b)*(c+d)*(e)",
    "(a+b)**2",
    "x**-1",
    "2 * 3 * 4",
    "长*宽*高",
    "*args, **kwargs",
    "f(*args,**kwargs)",
    "{**a,**b}",
    "char *p",
    "COUNT(*)",
    "\"*\"",
    "/* note */",
    "__init__.py",
    "__name__ == \"__main__\"",
    "self._x",
    "_snake_case_",
    "a__b__c",
    "*.rs",
    "*.tar.*",
    "*.*",
    "src/**/*.rs",
    "**/*.md",
    "**/tests/**",
    "*_test.py",
    "test_*",
    ".*foo.*",
    "****1234",
    "~5 to ~10",
    "5~10~20",
    "~/a",
    "a~~b~~c",
    "$5",
    "$1,000.50",
    "$5-$10",
    "US$5",
    "Pay $5 (or 6$).",
    "$5 (+2$)",
    "$1M-$2M, 5$ fee",
    "$2.50; 3k$",
    "5$",
    "$HOME/$USER",
    "${A}${B}",
    "$(pwd)",
    "$$ to $$$",
    "($), ($$)",
    r"C:\Users\_temp\*.txt",
    r"C:\_temp",
    r"\\server\share",
    r"^\d+\.\d+",
    r"s/\(foo\)/\1/",
    r"sed 's/\(ab\)c/\1/'",
    r"s/x \(a=b\) y/\1/",
    r"s/\(a\)\(b\)/x/",
    r"grep '\(ab\)'",
    r"\(\d{3}\) \d{3}-\d{4}",
    r"\(ab\)c",
    r"f\(x\)",
    r"\(a\|b\|c\)",
    r"\([^,]x\)",
    r"\([0-9]\)",
    r"\(a\{3\}\)",
    r"\(a.*b\)",
    "^(a)$|^(b)$",
    "<T>",
    "Vec<std::string>",
    "Kim <kim@example.org>",
    "a <br> tag",
    "&lt;",
    "&amp;&#42;",
    "handlers[0](event)",
    "m[i][j]",
    "https://example.com/_a_/b?c=*d*",
];

/// The text with its styles as tags.
fn tagged(markdown: &str) -> String {
    let document = parse(markdown);
    let tag = |span: &super::Span| {
        let styles = [
            ("s", span.style.strike),
            ("i", span.style.italic),
            ("b", span.style.bold),
            ("a", span.style.link.is_some()),
        ];
        let names = styles.into_iter().filter(|(_, is_set)| *is_set);
        names.fold(span.text.to_owned(), |text, (name, _)| format!("<{name}>{text}</{name}>"))
    };
    document.spans(0..document.text.len()).iter().map(tag).collect()
}

#[track_caller]
fn assert_shown<'a>(cases: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let wrong = cases.into_iter().filter(|(markdown, expected)| tagged(markdown) != *expected);
    let wrong: Vec<_> =
        wrong.map(|(markdown, _)| format!("{markdown:?} shows as {:?}", tagged(markdown))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn values_are_shown_as_typed_alone_and_in_pairs() {
    assert_shown(VALUES.iter().map(|value| (*value, *value)));
    let pairs: Vec<_> =
        VALUES.iter().flat_map(|a| VALUES.iter().map(move |b| format!("See {a} and {b}."))).collect();
    assert_shown(pairs.iter().map(|pair| (&**pair, &**pair)));
}

#[test]
fn what_begins_or_ends_a_line_is_kept() {
    let texts = [
        "1999. One\n2024. Two",
        "3. c\n2. b\n2. a",
        "007) Bond",
        "+ fast\n\n- costly",
        ">5 ms",
        ">= 3",
        ">>> 1 + 1",
        "* * * * *",
        "* * * * * run",
        "x\n=\n5",
        "make \\\ninstall",
        "[a]: one\n\n[a]: two",
    ];
    assert_shown(texts.map(|text| (text, text)));
    assert_shown([("|a|b|\n|-|-|\n|1|x | y|", "a | b\n--+------\n1 | x | y")]);
}

#[test]
fn a_sign_after_a_list_marker_is_kept() {
    assert_shown([
        ("- # of requests: 5", "• # of requests: 5"),
        ("- > 100 ms: slow\n- > $5: **dear**", "• > 100 ms: slow\n• > $5: <b>dear</b>"),
        ("1. > 90%: A\n2. # failed", "1. > 90%: A\n2. # failed"),
        ("- a\n  - >> b\n  - #", "• a\n   ◦ >> b\n   ◦ #"),
        ("- [ ] # of runs\n- [x] > 5", "• ☐ # of runs\n• ☑ > 5"),
        ("1. ## Step\n   > note", "1. <b>Step</b>\n\nnote"),
        ("- > ```\n  > *a*\n  > ```", "• \n*a*"),
    ]);
}

#[test]
fn emphasis_works() {
    assert_shown([
        ("*a* _b_ **c** __d e__ ~~f~~", "<i>a</i> <i>b</i> <b>c</b> <b>d e</b> <s>f</s>"),
        ("***a*** **_b_** _**c**_", "<b><i>a</i></b> <b><i>b</i></b> <b><i>c</i></b>"),
        ("***a** b* **c *d***", "<b><i>a</i></b><i> b</i> <b>c </b><b><i>d</i></b>"),
        ("(*Done.*) \"**a**\", **b**/**c**", "(<i>Done.</i>) \"<b>a</b>\", <b>b</b>/<b>c</b>"),
        (
            "**.env** **/help** **src/** **-5%** **$5**",
            "<b>.env</b> <b>/help</b> <b>src/</b> <b>-5%</b> <b>$5</b>",
        ),
        ("**Note:**text **API**s **2**-fold", "<b>Note:</b>text <b>API</b>s <b>2</b>-fold"),
        ("**2**10 is 2*512** **__init__.py**", "<b>2**10 is 2*512</b> <b>__init__.py</b>"),
        ("**a\nb**", "<b>a</b>\n<b>b</b>"),
        ("**[a](https://a.bc)** [*b*](https://a.bc)", "<a><b>a</b></a> <a><i>b</i></a>"),
        ("[docs][1] [1]\n\n[1]: https://a.bc", "<a>docs</a> [1]\n\n[1]: https://a.bc"),
        ("- **a\n- b**", "• **a\n• b**"),
        (r"\*a\* \_b\_ \\ \[1\] \$x\$", r"*a* _b_ \ [1] $x$"),
        ("1\\. a\n\\- b\n\\# c", "1. a\n- b\n# c"),
    ]);
}

#[test]
fn bold_works_beside_cjk_punctuation() {
    assert_shown([
        ("**「重要」**です", "<b>「重要」</b>です"),
        ("これは**「重要」**です", "これは<b>「重要」</b>です"),
        ("**注意：**这是**重点**。", "<b>注意：</b>这是<b>重点</b>。"),
        ("使用**API**接口，共**3**个", "使用<b>API</b>接口，共<b>3</b>个"),
        ("**중요(필수)**합니다", "<b>중요(필수)</b>합니다"),
        ("面积是x**2，体积是x**3", "面积是x**2，体积是x**3"),
    ]);
}

#[test]
fn formulas_are_readable() {
    assert_shown([
        (r"$x$, $5$ and $a_1 * a_2 * b$", "x, 5 and a₁ * a₂ * b"),
        (r"**$E = mc^2$** for $5", "<b>E = mc²</b> for $5"),
        (r"\(\pi r^2\) \[\alpha\le\beta\]", "πr² α ≤ β"),
        (r"$$x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}$$", "x = (-b ± √(b² - 4ac))/(2a)"),
        (r"$\sum_{i=1}^{n} x_i \approx \sin\theta$", "∑ᵢ₌₁ⁿ xᵢ ≈ sin θ"),
        (r"$\lim_{x \to 0} f(x)$, $\log_2 n$", "lim_(x → 0) f(x), log₂ n"),
        (r"$9.8\,\text{m/s}^2$, $90^\circ$, $5\%$, $\$5 \times 2$", "9.8 m/s², 90°, 5%, $5 × 2"),
        (r"$x \in \mathbb{R}$, $\left(\frac{a}{b}\right)^2$", "x ∈ ℝ, (a/b)²"),
        ("a\n$$\nx\n- y\n=\nz\n$$\nb", "a\nx - y = z\nb"),
        ("> \\[\n> a^2\n> \\]", "a²"),
        ("$$\\begin{aligned} a &= 1 \\\\\nb &= 2 \\end{aligned}$$", "a = 1\nb = 2"),
        (r"$\begin{pmatrix} 1 & 2 \\[4pt] 3 & 4 \end{pmatrix}$", "[1, 2; 3, 4]"),
        ("`$x^2$` $x^2$", "$x^2$ x²"),
        ("$$\nx\n- y", "$$ x - y"),
    ]);
}

#[test]
fn a_formula_keeps_its_value() {
    assert_shown([
        (r"$\frac{a+b}{c}$ $\frac{a}{bc}$ $\frac12$", "(a+b)/c a/(bc) 1/2"),
        (r"$\frac{1}{2}x$ $a/\frac{b}{c}$ $6 \div \frac{1}{2}$", "(1/2)x a/(b/c) 6 ÷ (1/2)"),
        (r"$\frac{a}{b}^2$ $\frac{\frac{a}{b}}{c}$ $2\frac{3}{4}$", "(a/b)² (a/b)/c 2 ³⁄₄"),
        (r"$\sqrt{2}x$ $\sqrt{2x}$ $2\sqrt[n]{x}$", "(√2)x √(2x) 2(x^(1/n))"),
        (r"$2^10$ $x^{-1}$ $e^{i\pi}x$ $2^{3^4}$ $x^{0.5}$", "2¹⁰ x⁻¹ e^(iπ)x 2^(3⁴) x^(0.5)"),
        (r"$0.\overline{3}$", "0.3\u{305}"),
        (r"$\foo{a_1}{b} + \pi$", r"\foo{a_1}{b} + π"),
        (r"${a \over b} \cdot c$ $\frac{a$", r"${a \over b} \cdot c$ $\frac{a$"),
    ]);
}

#[test]
fn money_and_norms_are_formulas() {
    assert_shown([
        (r"$\$18$ \(\$18\) $ \$18 $ $18\$$", "$18 $18 $18 18$"),
        (r"$$\$5 + \$3 = \$8$$", "$5 + $3 = $8"),
        (r"\[\$5 + \$3 = \$8\]", "$5 + $3 = $8"),
        (r"\[ \$1{,}000 \]", "$1,000"),
        (r"$\|x\|_2^2$ \(\|x\|_2^2\) $2\|x\|$ \[ \|x\| \] $|x|$", "‖x‖₂² ‖x‖₂² 2‖x‖ ‖x‖ |x|"),
        (r"\(d = \|a - b\|\) $D(P\|Q)$", "d = ‖a - b‖ D(P‖Q)"),
        (r"\[\|x\|_2\]", "‖x‖₂"),
        (r"\[ \| a - b \| = 1 \] \(2\|x\|^2\)", "‖ a - b ‖ = 1 2‖x‖²"),
        (r"\[ a \| b \| c \]", "[ a | b | c ]"),
        (r"\[\$5\] \[ \$a = b \] \[ a = b \|\| c \]", "[$5] [ $a = b ] [ a = b || c ]"),
    ]);
}

#[test]
fn formulas_that_resemble_prices_or_patterns_are_formulas() {
    assert_shown([
        ("$5 + 6$, $2(x + 1)$, $2, 3, 5$, $2k - 1$, $[0, 1)$", "5 + 6, 2(x + 1), 2, 3, 5, 2k - 1, [0, 1)"),
        (r"the \(n\)th, 5 m\(^2\), H\(_2\)O, \(a\)/\(b\), **\(ab\)**", "the nth, 5 m², H₂O, a/b, <b>ab</b>"),
        (r"\(x\) and \(x\in\{1\}\), \(A = \{1, 2\}\)", "x and x ∈ {1}, A = {1, 2}"),
        (r"`\d+` takes \(O(n)\)", r"\d+ takes O(n)"),
    ]);
    let wide = "日".repeat(40);
    assert_eq!(without_markup(&format!(r"{wide}\(x\){wide}")), format!("{wide}x{wide}"));
}

#[test]
fn an_index_or_a_limit_without_braces_is_one_digit() {
    assert_shown([
        (r"$\int_0^12x\,dx$", "∫₀¹ 2x dx"),
        (r"$\log_28=3$", "log₂ 8=3"),
        (r"$\sum\limits^32k$, $\sin^22x$, $\log_20.5$", "∑³ 2k, sin² 2x, log₂ 0.5"),
        (r"$x_12$, $x_{12}$, $\int_0^{12}x$, $\int_-1^1x$", "x₁ 2, x₁₂, ∫₀¹² x, ∫₋₁¹ x"),
        (r"$2^10$, $x_1^10$, $\binom{n}{2}^10$, $\sum_1^n2^10$", "2¹⁰, x₁¹⁰, C(n, 2)¹⁰, ∑₁ⁿ 2¹⁰"),
    ]);
}

#[test]
fn hostile_formulas_and_marks_end() {
    let deep = format!("${}x{}$", r"\sqrt{".repeat(200), "}".repeat(200));
    for text in [
        deep,
        r"\(".repeat(50_000),
        r"a\(b\)".repeat(50_000),
        "$1 ".repeat(50_000),
        "*a _b ".repeat(50_000),
        "]:".repeat(50_000),
    ] {
        assert_eq!(without_markup(&text), text.trim());
    }
}

/// Arithmetic as LaTeX, and its value.
fn arithmetic() -> impl Strategy<Value = (String, f64)> {
    let digit = (1..10u8).prop_map(|digit| (digit.to_string(), f64::from(digit)));
    digit.prop_recursive(4, 12, 2, |inner| {
        (0..8, inner.clone(), inner).prop_map(|(shape, (a, x), (b, y))| match shape {
            0 => (format!(r"\frac{{{a}}}{{{b}}}"), x / y),
            1 => (format!(r"\frac{{{a} + {b}}}{{{b} + 1}}"), (x + y) / (y + 1.0)),
            2 => (format!(r"\sqrt{{{a}}}"), x.sqrt()),
            3 => (format!(r"\left({a}\right)^2"), x * x),
            4 => (format!(r"({a} + {b})"), x + y),
            5 => (format!(r"\sqrt{{{a}}}\frac{{{b}}}{{3}}"), x.sqrt() * y / 3.0),
            6 => (format!(r"(2 \div \frac{{{a}}}{{{b}}})"), 2.0 * y / x),
            _ => (format!(r"{a} \times {b}"), x * y),
        })
    })
}

/// Reads arithmetic as a person would, where things side by side bind tighter than `/`.
struct Calculator<'a>(&'a str);

impl Calculator<'_> {
    fn eat(&mut self, sign: char) -> bool {
        self.0.trim_start().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn sum(&mut self) -> f64 {
        let mut value = self.term();
        loop {
            if self.eat('×') {
                value *= self.term();
            } else if self.eat('/') || self.eat('÷') {
                value /= self.term();
            } else {
                return if self.eat('+') { value + self.sum() } else { value };
            }
        }
    }

    fn term(&mut self) -> f64 {
        let value = self.factor();
        if self.0.starts_with(|c: char| c.is_ascii_digit() || "(√".contains(c)) {
            value * self.term()
        } else {
            value
        }
    }

    fn factor(&mut self) -> f64 {
        let value = if self.eat('√') {
            self.factor().sqrt()
        } else if self.eat('(') {
            let inner = self.sum();
            assert!(self.eat(')'));
            inner
        } else {
            let text = self.0.trim_start();
            self.0 = text.trim_start_matches(|c: char| c.is_ascii_digit());
            text[..text.len() - self.0.len()].parse().unwrap()
        };
        if self.eat('²') { value * value } else { value }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn values_survive_among_emphasis(
        pieces in prop::collection::vec((prop::sample::select(VALUES), prop::sample::select(&["", "**", "~~"][..])), 1..8),
    ) {
        let written: Vec<_> = pieces.iter().map(|(value, mark)| format!("{mark}see {value} here{mark}")).collect();
        let shown: Vec<_> = pieces.iter().map(|(value, _)| format!("see {value} here")).collect();
        prop_assert_eq!(without_markup(&written.join(", ")), shown.join(", "));
    }

    #[test]
    fn code_without_spaces_is_never_changed(text in r"[a-z1-9]((\*|\*\*|_|__|~|~~|\$|\+|=|&|\\)[a-z1-9]{1,3}){1,8}") {
        prop_assert_eq!(without_markup(&text), text);
    }

    #[test]
    fn arithmetic_has_the_same_value_on_a_line((latex, value) in arithmetic()) {
        let shown = without_markup(&format!(r"\({latex}\)"));
        let mut calculator = Calculator(&shown);
        let read = calculator.sum();
        prop_assert!(calculator.0.is_empty() && (read / value - 1.0).abs() < 1e-9, "{shown}");
    }

    #[test]
    fn no_text_panics_or_loses_a_letter(
        text in r"([α-γ日]|[ \n\t]|[*_~$\\^{}\[\]()<>|&:!#=+-]|\*\*|\$\$|\\\(|\\\)|\\\[|\\\]|\\frac|\\sqrt|\\text|1\. |`a|\n\|-\|-\|\n|\r\n){0,60}",
    ) {
        let count = |text: &str| text.chars().filter(|c| ('α'..='γ').contains(c) || *c == '日').count();
        // A link's title and a fence's first line are not shown.
        if !text.contains("](") && !text.contains("~~~") {
            prop_assert!(count(&without_markup(&text)) >= count(&text), "{:?}", without_markup(&text));
        }
    }
}
