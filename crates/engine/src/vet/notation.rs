//! Reads a name that is written in some other language's notation for lists, quotes or wildcards.

use apl::Pattern;

use super::shown;
use crate::names;

/// What to write instead, if that names something real. `is_real` takes a pattern in SQL's spelling.
pub(super) fn correction(written: &Pattern, is_real: &dyn Fn(&Pattern) -> bool) -> Option<String> {
    let text = written.parts().join("*");
    let exists = |text: &&str| is_real(&Pattern::from_value(&names::sql(text)));
    if matches!(written, Pattern::Exact(_)) && text.contains('*') && exists(&&*text) {
        return Some(format!(
            "a star is plain text here, so compare with `like {}`",
            shown(&text)
        ));
    }
    let glob = text.replace(['%', '?'], "*");
    if glob != text && exists(&&*glob) {
        return Some(format!(
            "the only wildcard is `*`, so write {}",
            shown(&glob)
        ));
    }
    let is_punctuation = |c: char| ",;|'`()[]{}^".contains(c);
    let items = text.split(|c: char| is_punctuation(c) || c.is_whitespace());
    let items: Vec<_> = items.filter(|item| !item.is_empty()).take(20).collect();
    // A name may have spaces of its own, as `Order Details` has.
    let is_list = match text.contains(is_punctuation) {
        true => items.iter().any(exists),
        false => items.len() > 1 && items.iter().all(exists),
    };
    let items: Vec<_> = items.into_iter().map(shown).collect();
    is_list.then(|| match &items[..] {
        [one] => format!("did you mean {one}? Write that"),
        _ => format!("write a list: [{}]", items.join(", ")),
    })
}
