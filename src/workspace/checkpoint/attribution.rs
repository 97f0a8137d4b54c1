//! Telling a command's own changes from those that others made while it ran.

use std::collections::BTreeMap;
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

/// Takes the claims, oldest first, out of `seen`. Gives the changes that may be either side's.
/// `apply` makes a change to another version of its file, if it can.
pub fn subtract(
    seen: &mut Changes,
    claims: &[Claim],
    apply: impl Fn(&Change, &Option<Node>) -> Option<Node>,
) -> Changes {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    claims.iter().for_each(|claim| by_path.entry(&claim.path).or_default().push(claim));
    let mut doubtful = Changes::new();
    for (path, claims) in by_path {
        let Some(whole) = seen.remove(path) else { continue };
        match own_part(whole.clone(), claims.clone(), &apply) {
            Some(own) if !is_nothing(&own) => _ = seen.insert(path.clone(), own),
            Some(_) if claims.iter().all(|claim| claim.is_exact) => {}
            _ => _ = doubtful.insert(path.clone(), whole),
        }
    }
    doubtful
}

/// `None` if it cannot be told apart.
fn own_part(
    mut own: Change,
    mut claims: Vec<&Claim>,
    apply: impl Fn(&Change, &Option<Node>) -> Option<Node>,
) -> Option<Change> {
    // Those that came last, then those that came first.
    for at in (0..claims.len()).rev() {
        if !is_nothing(&own) && alike(&own.after, &claims[at].change.after) {
            own.after = claims.remove(at).change.before.clone();
        }
    }
    for Claim { change, is_exact, .. } in claims {
        let is_outside_the_scans = alike(&change.after, &own.before) || alike(&change.before, &own.after);
        if is_nothing(&own) {
            break;
        } else if alike(&own.before, &change.before) {
            own.before = change.after.clone();
        } else if !is_outside_the_scans {
            // The command changed the file both before and after this claim.
            own.before = Some(is_exact.then(|| apply(change, &own.before))??);
        }
    }
    Some(own)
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
            ("ba", &["ab"], Some("ba")),
        ] {
            for is_exact in [true, false] {
                let mut changes = Changes::from([("f".into(), change(seen))]);
                let claim = |letters: &&str| Claim { path: "f".into(), change: change(letters), is_exact };
                let doubtful =
                    subtract(&mut changes, &claimed.iter().map(claim).collect::<Vec<_>>(), |_, _| None);
                assert_eq!(changes.into_values().next(), own.map(change), "{seen} less {claimed:?}");
                assert_eq!(doubtful.len(), usize::from(!is_exact && own.is_none()));
            }
        }
    }

    #[test]
    fn a_claim_in_the_middle_is_merged_out_or_else_leaves_the_file_in_doubt() {
        for (is_exact, merges, own) in [(true, true, Some("md")), (true, false, None), (false, true, None)] {
            let mut changes = Changes::from([("f".into(), change("ad"))]);
            let claim = Claim { path: "f".into(), change: change("bc"), is_exact };
            let doubtful = subtract(&mut changes, &[claim], |_, _| change("-m").after.filter(|_| merges));
            assert_eq!(changes.into_values().next(), own.map(change));
            assert_eq!(doubtful.into_values().next(), own.is_none().then(|| change("ad")));
        }
    }
}
