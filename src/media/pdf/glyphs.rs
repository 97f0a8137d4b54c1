//! What a page draws: each glyph with its text and place, and how much is not text.

use std::f64::consts::FRAC_PI_2;

use hayro::hayro_interpret::font::{Glyph as FontGlyph, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, RenderContent, SoftMask, TransformExt, interpret_page,
};
use hayro::hayro_syntax::object::Dict;
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, BezPath, PathEl, Point, Rect, Vec2};

use super::annotations::string;

/// The text of a glyph whose font does not say what it stands for.
pub const UNKNOWN: &str = "\u{FFFD}";
/// A map has many more, and each is compared with every glyph.
const MAX_RULES: usize = 1000;
/// As a share of the page's width and height.
const MARGIN: f64 = 0.08;
const UNITS_PER_EM: f64 = 1000.0;

/// In points, from the page's top left corner.
#[derive(Clone)]
pub struct Glyph {
    pub text: String,
    pub origin: Point,
    pub width: f64,
    pub size: f64,
    /// Of its baseline, in radians.
    pub angle: f64,
}

#[derive(Default)]
pub struct Drawing {
    /// In the order in which they are drawn.
    pub glyphs: Vec<Glyph>,
    /// The share of the page that images cover.
    pub pictured: f64,
    pub has_paths: bool,
    /// Text that was turned into outlines has thousands.
    pub curves: usize,
    page: Rect,
    /// Thin horizontal lines.
    rules: Vec<Rect>,
    /// Each open span of marked content: where its glyphs begin, and the text that replaces them.
    spans: Vec<(usize, Option<String>)>,
}

pub fn draw<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Drawing {
    let (width, height) = page.render_dimensions();
    let mut drawing =
        Drawing { page: Rect::new(0.0, 0.0, width.into(), height.into()), ..Drawing::default() };
    let settings = InterpreterSettings { render_content: RenderContent::PAGE, ..Default::default() };
    let mut context = Context::new(transform_of(page), drawing.page, cache, page.xref(), settings);
    interpret_page(page, &mut context, &mut drawing);
    for rule in &drawing.rules {
        strike(&mut drawing.glyphs, rule);
    }
    drawing
}

/// Puts `~~` around the text that a line strikes out. A line that runs on past the text is part of a figure.
fn strike(glyphs: &mut Vec<Glyph>, rule: &Rect) {
    let is_struck = |glyph: &Glyph| {
        let height = (glyph.origin.y - rule.center().y) / glyph.size;
        let middle = glyph.origin.x + glyph.width / 2.0;
        glyph.angle.abs() < 0.01 && (0.15..0.5).contains(&height) && (rule.x0..rule.x1).contains(&middle)
    };
    let Some((first, last)) = glyphs.iter().position(is_struck).zip(glyphs.iter().rposition(is_struck))
    else {
        return;
    };
    let (start, end) = (glyphs[first].origin, glyphs[last].origin + Vec2::new(glyphs[last].width, 0.0));
    if (start.x - rule.x0).abs().max((end.x - rule.x1).abs()) < 0.4 * glyphs[first].size {
        let mark = |origin| Glyph { text: "~~".into(), origin, width: 0.0, ..glyphs[first] };
        let (opening, closing) = (mark(start), mark(end));
        glyphs.insert(last + 1, closing);
        glyphs.insert(first, opening);
    }
}

impl Drawing {
    /// The quarter turn in which most of the text runs.
    pub fn main_angle(&self) -> f64 {
        let mut counts = [0; 4];
        for glyph in &self.glyphs {
            counts[(glyph.angle / FRAC_PI_2).round().rem_euclid(4.0) as usize] += 1;
        }
        (0..4).rev().max_by_key(|turn| counts[*turn]).unwrap_or(0) as f64 * FRAC_PI_2
    }

    pub fn is_in_margin(&self, glyph: &Glyph) -> bool {
        !self.page.inflate(-MARGIN * self.page.width(), -MARGIN * self.page.height()).contains(glyph.origin)
    }

    fn note_rule(&mut self, shape: Rect, transform: Affine) {
        let place = transform.transform_rect_bbox(shape);
        if place.height() < 2.0 && place.width() > 3.0 && self.rules.len() < MAX_RULES {
            self.rules.push(place);
        }
    }
}

pub fn transform_of(page: &Page) -> Affine {
    page.initial_transform(true).to_kurbo()
}

fn text_of(glyph: &FontGlyph) -> String {
    let text = match glyph.as_unicode() {
        Some(BfString::Char(c)) => c.to_string(),
        Some(BfString::String(text)) => text,
        None => return UNKNOWN.into(),
    };
    let is_private = |c: char| ('\u{E000}'..='\u{F8FF}').contains(&c);
    let is_meaningless = |c: char| (c.is_control() && !c.is_whitespace()) || is_private(c);
    if text.chars().any(is_meaningless) { UNKNOWN.into() } else { text }
}

impl<'a> Device<'a> for Drawing {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        for glyph in run.glyphs() {
            let transform = props.transform * glyph.transform();
            let [a, b, c, d, ..] = transform.as_coeffs();
            let (along, up) = (Vec2::new(a, b), Vec2::new(c, d));
            let (direction, advance) = match (run.writing_mode(), &**glyph) {
                (WritingMode::Vertical, _) => (-up, None),
                (_, FontGlyph::Outline(outline)) => (along, outline.advance_width()),
                (_, FontGlyph::Type3(drawn)) => (along, drawn.advance_width()),
            };
            let width = direction.length() * advance.map_or(UNITS_PER_EM, f64::from);
            let size = up.length() * UNITS_PER_EM;
            // A bitmap font may measure in pixels, so that its nominal size means nothing.
            let size = if width > 4.0 * size { 2.0 * width } else { size };
            let origin = transform * Point::ZERO;
            if size.is_normal() && width.is_finite() && self.page.inflate(size, size).contains(origin) {
                self.glyphs.push(Glyph {
                    text: text_of(glyph),
                    origin,
                    width,
                    size,
                    angle: direction.atan2(),
                });
            }
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.spans.push((self.glyphs.len(), properties.and_then(|it| string(it, "ActualText"))));
    }

    fn end_marked_content(&mut self) {
        let Some((start, Some(text))) = self.spans.pop() else { return };
        let replaced = self.glyphs.split_off(start.min(self.glyphs.len()));
        let Some(mut whole) = replaced.iter().find(|glyph| glyph.width > 0.0).or(replaced.first()).cloned()
        else {
            return;
        };
        let direction = Vec2::from_angle(whole.angle);
        let reach = |glyph: &Glyph| (glyph.origin - whole.origin).dot(direction) + glyph.width;
        whole.width = replaced.iter().map(reach).fold(0.0, f64::max);
        self.glyphs.push(Glyph { text, ..whole });
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        self.pictured +=
            props.transform.transform_rect_bbox(pixels).intersect(self.page).area() / self.page.area();
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, _: &DrawMode) {
        self.note_rule(path.control_box(), props.transform);
        self.has_paths = true;
        self.curves += path.iter().filter(|part| matches!(part, PathEl::CurveTo(..))).count();
    }

    /// It does not count as a path, since many programs paint a white ground even on a blank page.
    fn draw_rect(&mut self, rect: &Rect, props: DrawProps<'a>, _: &DrawMode) {
        self.note_rule(*rect, props.transform);
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
