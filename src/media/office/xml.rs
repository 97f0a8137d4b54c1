//! Looks up XML by local names, since the strict and the common format differ in their namespaces.

use roxmltree::Node;

pub fn name<'a>(node: Node<'a, 'a>) -> &'a str {
    node.tag_name().name()
}

pub fn attribute<'a>(node: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

pub fn number(node: Node, name: &str) -> Option<usize> {
    attribute(node, name)?.parse().ok()
}

pub fn is_set(node: Node, name: &str) -> bool {
    matches!(attribute(node, name), Some("1" | "true" | "on"))
}

/// An element such as `<strike/>` is on unless it says otherwise.
pub fn is_on(switch: Node) -> bool {
    attribute(switch, "val").is_none() || is_set(switch, "val")
}

pub fn children<'a>(node: Node<'a, 'a>, wanted: &str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| name(*child) == wanted)
}

pub fn descendants<'a>(node: Node<'a, 'a>, wanted: &str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.descendants().filter(move |child| name(*child) == wanted)
}

/// Follows a path such as `pPr/numPr`.
pub fn find<'a>(node: Node<'a, 'a>, path: &str) -> Option<Node<'a, 'a>> {
    path.split('/').try_fold(node, |node, step| children(node, step).next())
}

/// The `val` attribute at the end of a path.
pub fn value<'a>(node: Node<'a, 'a>, path: &str) -> Option<&'a str> {
    attribute(find(node, path)?, "val")
}

/// One row of a Markdown table.
pub fn table_row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let cell = |text: &str| format!(" {} |", text.trim().replace('|', "\\|").replace('\n', "<br>"));
    std::iter::once("|".to_owned()).chain(cells.into_iter().map(|text| cell(text.as_ref()))).collect()
}
