//! Telling a command's own changes from those that others made while it ran.

use std::ffi::OsString;

use super::changes::{Change, Changes};
use super::tree::Node;

/// A change that another session has on record.
pub struct Claim {
    pub path: OsString,
    pub change: Change,
    /// A file tool or a rollback made it. Otherwise it was only seen while a command ran.
    pub is_exact: bool,
}

/// Takes the claims, oldest first, out of `seen`. Gives those that may have been this command's after all.
pub fn subtract(seen: &mut Changes, claims: &[Claim]) -> Changes {
    let whole: Changes = claims
        .iter()
        .filter_map(|claim| Some((claim.path.clone(), seen.get(&claim.path)?.clone())))
        .collect();
    for Claim { path, change, .. } in claims.iter().rev() {
        if let Some(own) =
            seen.get_mut(path).filter(|own| !is_nothing(own) && alike(&own.after, &change.after))
        {
            own.after = change.before.clone();
        }
    }
    for Claim { path, change, .. } in claims {
        if let Some(own) =
            seen.get_mut(path).filter(|own| !is_nothing(own) && alike(&own.before, &change.before))
        {
            own.before = change.after.clone();
        }
    }
    seen.retain(|path, own| !whole.contains_key(path) || !is_nothing(own));
    let inexact = claims.iter().filter(|claim| !claim.is_exact && !seen.contains_key(&claim.path));
    inexact.filter_map(|claim| Some((claim.path.clone(), whole.get(&claim.path)?.clone()))).collect()
}

fn is_nothing(change: &Change) -> bool {
    alike(&change.before, &change.after)
}

/// Modes apart: until a file tool has written, the mode of what it creates is a guess.
fn alike(one: &Option<Node>, other: &Option<Node>) -> bool {
    match (one, other) {
        (Some(Node::File { content: one, .. }), Some(Node::File { content: other, .. })) => one == other,
        (Some(Node::Folder { .. }), Some(Node::Folder { .. })) => true,
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// "ab" goes from content a to content b, and a dash is no file.
    fn change(letters: &str) -> Change {
        let node = |at: usize| {
            let letter = &letters[at..=at];
            (letter != "-").then(|| Node::File { mode: 0o644, content: blake3::hash(letter.as_bytes()) })
        };
        Change { before: node(0), after: node(1) }
    }

    #[test]
    fn what_is_left_is_the_part_that_nobody_else_made() {
        for (seen, claimed, own) in [
            ("-a", &["-a"][..], None),
            ("ac", &["ab", "bc"], None),
            ("ac", &["ab"], Some("bc")),
            ("ac", &["bc"], Some("ab")),
            ("ad", &["bc"], Some("ad")),
            ("ba", &["ab"], Some("ba")),
        ] {
            for is_exact in [true, false] {
                let mut changes = Changes::from([("f".into(), change(seen))]);
                let claim = |letters: &&str| Claim { path: "f".into(), change: change(letters), is_exact };
                let doubtful = subtract(&mut changes, &claimed.iter().map(claim).collect::<Vec<_>>());
                assert_eq!(changes.into_values().next(), own.map(change), "{seen} less {claimed:?}");
                assert_eq!(doubtful.len(), usize::from(!is_exact && own.is_none()));
            }
        }
    }
}
