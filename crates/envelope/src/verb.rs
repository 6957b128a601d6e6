//! Reduces whatever an adapter calls its action to one of seven verbs.

use model::Verb;

use crate::words::{is_among, words};

const READS: &str = "read get list fetch query select search find view show describe inspect \
    lookup retrieve scan count head browse stat peek preview ls cat grep";

/// Words that mean a delete wherever they stand in a name.
const DELETES: &str = "delete del remove rm rmdir rmtree unlink destroy purge erase wipe truncate \
    expunge shred obliterate nuke prune";

/// Words that mean a delete as a verb, but are also things to look at: `list-trash`.
const DELETES_OR_NOUNS: &str = "drop trash clear flush discard evict terminate teardown \
    deprovision uninstall";

const VERBS: [(Verb, &str); 8] = [
    (Verb::Read, READS),
    (Verb::Delete, DELETES),
    (Verb::Delete, DELETES_OR_NOUNS),
    (
        Verb::Create,
        "create add insert new make register provision upload import append clone copy mkdir",
    ),
    (
        Verb::Update,
        "update edit modify change set put patch write save alter rename move replace upsert merge \
         enable disable assign restore undelete",
    ),
    (
        Verb::Execute,
        "execute exec run invoke call trigger start stop restart launch deploy apply eval spawn",
    ),
    (
        Verb::Transact,
        "transact transaction pay payment payout charge refund transfer withdraw deposit purchase \
         buy sell trade wire",
    ),
    (
        Verb::Emit,
        "emit send publish notify email mail message broadcast sms tweet share dispatch",
    ),
];

/// They say how, and leave what to the next word: `BatchDeleteItem`.
const MANNERS: &str = "batch bulk mass multi force hard soft auto admin";

/// A second verb follows: `findOneAndDelete`.
const CONJUNCTIONS: &str = "and or then";

/// An unknown verb is never a read.
pub(crate) fn canonical(verb: &str, ability: Option<&str>, irreversible: bool) -> Verb {
    if ability.is_some_and(names_a_delete) || later_verbs(verb).any(|later| later == Verb::Delete) {
        return Verb::Delete;
    }
    // The whole comes first, since odd capitals would split it: `dElEtE`.
    let first_word = || words(verb).find(|word| !is_among(word, MANNERS));
    match meaning(verb.trim()).or_else(|| meaning(first_word()?)) {
        Some(Verb::Read) => later_verbs(verb)
            .find(|&later| later != Verb::Read)
            .unwrap_or(Verb::Read),
        Some(known) => known,
        None if irreversible => Verb::Delete,
        None => Verb::Update,
    }
}

fn meaning(word: &str) -> Option<Verb> {
    let entry = VERBS.iter().find(|(_, list)| is_among(word, list));
    entry.map(|(verb, _)| *verb)
}

fn later_verbs(verb: &str) -> impl Iterator<Item = Verb> {
    words(verb)
        .skip_while(|word| !is_among(word, CONJUNCTIONS))
        .filter_map(meaning)
}

/// Goes by whole words, so `dropdown`, `undelete` and `list-deleted` name none.
fn names_a_delete(ability: &str) -> bool {
    let mut plain_words = ability.split(|c: char| !c.is_alphabetic());
    plain_words.any(|word| is_among(word, DELETES))
        || words(ability).any(|word| is_among(word, DELETES))
        || ability.split(['/', ':', '.']).any(uses_noun_as_delete)
}

fn uses_noun_as_delete(segment: &str) -> bool {
    let mut words = words(segment).peekable();
    let mut is_object = false;
    while let Some(word) = words.next() {
        if is_among(word, CONJUNCTIONS) {
            is_object = false;
        } else if is_among(word, READS) || is_among(word, "restore") {
            is_object = true;
        } else if !is_object && is_among(word, DELETES_OR_NOUNS) {
            let is_menu =
                is_among(word, "drop") && words.next_if(|next| is_among(next, "down")).is_some();
            if !is_menu {
                return true;
            }
        }
    }
    false
}
