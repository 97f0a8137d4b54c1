//! The characters that LaTeX's commands, powers and indices stand for.

use super::item::{Item, Kind};

const LETTERS: &str = "alpha α beta β gamma γ delta δ epsilon ε varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι \
    kappa κ lambda λ mu μ nu ν xi ξ pi π rho ρ sigma σ tau τ upsilon υ phi φ varphi φ chi χ psi ψ omega ω \
    Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω \
    infty ∞ hbar ℏ ell ℓ aleph ℵ emptyset ∅ varnothing ∅";
const OPERATORS: &str = "times × cdot · div ÷ pm ± mp ∓ le ≤ leq ≤ ge ≥ geq ≥ ne ≠ neq ≠ lt < gt > ll ≪ gg ≫ \
    approx ≈ sim ∼ simeq ≃ cong ≅ equiv ≡ propto ∝ in ∈ notin ∉ subset ⊂ subseteq ⊆ supset ⊃ supseteq ⊇ \
    cup ∪ cap ∩ setminus ∖ land ∧ wedge ∧ lor ∨ vee ∨ oplus ⊕ otimes ⊗ perp ⊥ parallel ∥ mid ∣ bmod mod mod mod \
    to → rightarrow → longrightarrow ⟶ leftarrow ← gets ← leftrightarrow ↔ mapsto ↦ \
    Rightarrow ⇒ Longrightarrow ⟹ implies ⇒ Leftarrow ⇐ Leftrightarrow ⇔ iff ⇔";
const SIGNS: &str = "partial ∂ nabla ∇ forall ∀ exists ∃ neg ¬ angle ∠ triangle △ circ ∘ degree ° prime ′ ast ∗ star ⋆ \
    dagger † top ⊤ ldots … dots … cdots ⋯ vdots ⋮ ddots ⋱ therefore ∴ uparrow ↑ downarrow ↓ checkmark ✓ \
    vert | lvert | rvert | Vert ‖ lVert ‖ rVert ‖ | ‖ % % $ $ & & # # _ _";
const LARGE_OPERATORS: &str = "sum ∑ prod ∏ int ∫ iint ∬ iiint ∭ oint ∮ bigcup ⋃ bigcap ⋂";
const OPENING: &str = "{ { lbrace { langle ⟨ lfloor ⌊ lceil ⌈";
const CLOSING: &str = "} } rbrace } rangle ⟩ rfloor ⌋ rceil ⌉";
const FUNCTIONS: &str = "sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh exp log ln lg lim sup inf min max \
    arg det dim gcd deg ker Pr";

/// What a command without arguments stands for.
pub(super) fn find(name: &str) -> Option<Item> {
    match name {
        "," | ";" | ":" | " " | "\n" | "quad" | "qquad" => return Some(Item::of(' ')),
        "!" | "displaystyle" | "textstyle" | "limits" | "nolimits" => {
            return Some(Item::new("", Kind::Space));
        }
        _ if is_function(name) => return Some(Item::new(name, Kind::Name)),
        _ => {}
    }
    let tables = [
        (LETTERS, Kind::Atom),
        (OPERATORS, Kind::Operator),
        (SIGNS, Kind::Sign),
        (LARGE_OPERATORS, Kind::Name),
        (OPENING, Kind::Open),
        (CLOSING, Kind::Close),
    ];
    tables.into_iter().find_map(|(table, kind)| {
        let words = table.split(' ');
        let mut entries = words.clone().step_by(2).zip(words.skip(1).step_by(2));
        entries.find(|(known, _)| *known == name).map(|(_, symbol)| Item::new(symbol, kind))
    })
}

pub(in crate::markdown) fn is_function(name: &str) -> bool {
    FUNCTIONS.split(' ').any(|function| function == name)
}

/// `None` unless Unicode has every character as a superscript.
pub(super) fn raised(text: &str) -> Option<String> {
    match text {
        "∘" => Some("°".into()),
        "′" | "†" => Some(text.into()),
        _ => translate(
            text,
            "0123456789+-=()abcdefghijklmnoprstuvwxyzT",
            "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀ",
        ),
    }
}

pub(super) fn lowered(text: &str) -> Option<String> {
    translate(text, "0123456789+-=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ")
}

pub(super) fn blackboard(text: &str) -> String {
    translate(text, "CENPQRZ", "ℂ𝔼ℕℙℚℝℤ").unwrap_or_else(|| format!("\\mathbb{{{text}}}"))
}

fn translate(text: &str, from: &str, to: &str) -> Option<String> {
    text.chars().filter(|c| *c != ' ').map(|c| to.chars().nth(from.find(c)?)).collect()
}
