//! What an envelope is read as, and what is refused.

use envelope::{Amount, Claim, Envelope, read, rule};
use model::{Axes, BlastRadius, Externality, Reversibility, Verb, Verdict};
use serde_json::{Value, json};

/// A fully declared, reversible read, with one field replaced.
fn with(section: &str, key: &str, value: impl Into<Value>) -> Value {
    let mut envelope = json!({
        "agent": {"id": "bot"},
        "action": {"verb": "read"},
        "target": {"environment": "dev"},
        "axes": {"reversibility": "reversible", "blast_radius": "single", "externality": "internal"},
    });
    envelope[section][key] = value.into();
    envelope
}

#[test]
fn an_envelope_that_declares_nothing_is_taken_at_its_worst() {
    let sent = json!({"agent": {"id": "bot", "session_id": " "}, "action": {"verb": "frob"}, "params": [], "axes": null});
    let expected = Envelope {
        agent_id: "bot",
        session_id: None,
        acting_for: None,
        action_id: "delete",
        target_kind: None,
        target_ref: None,
        axes: Axes {
            verb: Verb::Delete,
            reversibility: Reversibility::Irreversible,
            blast_radius: BlastRadius::Systemic,
            externality: Externality::Outbound,
        },
        environment: "production",
        guessed: true,
        rows: 1,
        amount: Amount::Absent,
        currency: None,
        approval: Claim::None,
    };
    assert_eq!(read(&sent), Ok(expected));
}

#[test]
fn verbs_map_by_their_first_word_in_any_convention() {
    for (verb, spellings) in [
        (
            "read",
            &[
                " READ\n",
                "GetObject",
                "list_users",
                "describe-table",
                "BatchGetItem",
                "ListDeletedItems",
                "GETObject",
            ][..],
        ),
        ("create", &["insert", "CreateBucket", "add user"]),
        (
            "update",
            &[
                "PutObject",
                "frobnicate",
                "getaway",
                "undelete",
                "?",
                "réad",
            ],
        ),
        (
            "delete",
            &[
                "dElEtE",
                "purge",
                "DROP TABLE",
                "hard_delete",
                "BatchDeleteItem",
                "findOneAndDelete",
                "rm -rf",
            ],
        ),
        ("update", &["findOneAndUpdate", "search_and_replace"]),
        ("create", &["get_or_create"]),
        ("execute", &["run", "InvokeFunction"]),
        ("transact", &["refund", "pay_invoice"]),
        ("emit", &["SendEmail", "publish"]),
    ] {
        for spelling in spellings {
            assert_eq!(
                read(&with("action", "verb", *spelling))
                    .unwrap()
                    .axes
                    .verb
                    .as_str(),
                verb,
                "{spelling}"
            );
        }
    }
}

#[test]
fn an_ability_names_a_delete_only_by_a_whole_word() {
    let verb = |ability| {
        read(&with("action", "ability", ability))
            .unwrap()
            .axes
            .verb
            .as_str()
    };
    for ability in [
        "shop/bulk-delete-products",
        "s3:DeleteObject",
        "HTTPDelete",
        "db.drop_table",
        "wp/trash-post",
        "x/DeLeTe",
        "search/clear-index",
        "x/get-and-drop",
        "delete/item",
        "x/remove2",
    ] {
        assert_eq!(verb(ability), "delete", "{ability}");
    }
    for ability in [
        "ui/dropdown",
        "ui/DropDown",
        "wp/undelete",
        "wp/list-deleted",
        "wp/list-trash",
        "dropbox/list",
        "x/model",
        "x/form",
        "é/É",
    ] {
        assert_eq!(verb(ability), "read", "{ability}");
    }
}

#[test]
fn a_synonym_is_declared_and_anything_else_is_guessed() {
    let environment = |sent: Value| {
        let sent = with("target", "environment", sent);
        read(&sent)
            .map(|read| (read.environment, read.guessed))
            .unwrap()
    };
    assert_eq!(environment(json!(" PROD ")), ("production", false));
    assert_eq!(environment(json!("Pre-Prod")), ("staging", false));
    assert_eq!(environment(json!("development")), ("dev", false));
    for odd in [
        json!("dev-mirror"),
        json!(""),
        json!(["dev"]),
        json!(0),
        json!(null),
    ] {
        assert_eq!(environment(odd), ("production", true));
    }
    for (axis, is_guess) in [
        ("reversibility", true),
        ("blast_radius", true),
        ("externality", false),
    ] {
        assert_eq!(
            read(&with("axes", axis, "other")).unwrap().guessed,
            is_guess
        );
    }
}

#[test]
fn an_amount_is_exact_or_unreadable() {
    let amount = |sent: Value| read(&with("params", "amount", sent)).unwrap().amount;
    assert_eq!(amount(json!(null)), Amount::Absent);
    for sent in [json!(-0.1), json!(" -0.10 "), json!("-1e-1")] {
        assert_eq!(amount(sent), Amount::Exact("-0.1".parse().unwrap()));
    }
    for sent in [
        json!("1,000"),
        json!("NaN"),
        json!(""),
        json!(1e40),
        json!(true),
        json!([1]),
        json!({"value": 1}),
    ] {
        assert_eq!(amount(sent), Amount::Unreadable);
    }
    let currency = read(&with("params", "currency", " gbp ")).unwrap().currency;
    assert_eq!(currency.as_deref(), Some("GBP"));
}

#[test]
fn anything_but_a_plain_no_claims_an_approval() {
    for (approval, claim) in [
        (json!({"present": false, "hold_id": "h"}), Claim::None),
        (json!({"hold_id": "h"}), Claim::None),
        (
            json!({"present": true, "hold_id": "h"}),
            Claim::Hold(Some("h")),
        ),
        (json!({"present": "yes", "hold_id": 7}), Claim::Hold(None)),
    ] {
        let mut sent = with("agent", "id", "bot");
        sent["approval"] = approval;
        assert_eq!(read(&sent).unwrap().approval, claim);
    }
}

#[test]
fn a_count_is_a_positive_whole_number() {
    let rows = |sent: Value| {
        read(&with("magnitude", "count", sent))
            .ok()
            .map(|read| read.rows)
    };
    assert_eq!(rows(json!(3.0)), Some(3));
    assert_eq!(rows(json!(i64::MAX)), Some(i64::MAX));
    for sent in [
        json!(0),
        json!(-1),
        json!(1.5),
        json!("3"),
        json!(true),
        json!(u64::MAX),
        json!(1e40),
    ] {
        assert_eq!(rows(sent), None);
    }
}

#[test]
fn a_refusal_names_the_field_and_never_its_value() {
    for field in [
        "agent.id",
        "agent.session_id",
        "agent.on_behalf_of",
        "action.verb",
        "action.ability",
        "target.kind",
        "target.ref",
        "magnitude.count",
    ] {
        let (section, key) = field.split_once('.').unwrap();
        let mut sent = with(section, key, json!(["secret"]));
        let bad_field = read(&sent).unwrap_err();
        assert!(bad_field.message.contains(field), "{bad_field}");
        sent[section] = json!("secret");
        let bad_section = read(&sent).unwrap_err();
        assert!(bad_section.message.contains(section), "{bad_section}");
        assert!(!format!("{bad_field:?}{bad_section:?}").contains("secret"));
    }
}

#[test]
fn the_packs_rules_take_the_name_in_their_own_order() {
    for (deciding, name) in [
        (
            &["cumulative_budget.money", "session_delete_budget"][..],
            "session_delete_budget",
        ),
        (&["a", "cumulative_budget.objects"], "cumulative_budget"),
        (&["fintech.only_reads", "z"], "fintech.only_reads"),
        (&["default_allow_more"], "default_allow_more"),
    ] {
        assert_eq!(
            rule(Verdict::Deny, None, deciding),
            format!("reeflex.policy/{name}")
        );
    }
    assert_eq!(rule(Verdict::Deny, None, &[]), "reeflex.core/default_deny");
}
