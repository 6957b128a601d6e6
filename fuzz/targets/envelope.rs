//! Any JSON as an action envelope. What is read from it, sent again, must be read the same.
#![no_main]

use envelope::{Amount, Claim, Envelope};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(sent) = serde_json::from_slice::<Value>(bytes) else {
        return;
    };
    let Ok(read) = envelope::read(&sent) else {
        return;
    };
    assert!(read.rows >= 1);
    assert!(!read.agent_id.trim().is_empty() && !read.action_id.is_empty());

    let canonical = spell(&read);
    let declared = Envelope {
        guessed: false,
        ..read
    };
    assert_eq!(envelope::read(&canonical), Ok(declared));
});

fn spell(read: &Envelope) -> Value {
    let amount = match read.amount {
        Amount::Absent => None,
        Amount::Exact(number) => Some(number.to_string()),
        Amount::Unreadable => Some("unreadable".to_owned()),
    };
    let approval = match read.approval {
        Claim::None => Value::Null,
        Claim::Hold(id) => json!({"present": true, "hold_id": id}),
    };
    json!({
        "agent": {"id": read.agent_id, "session_id": read.session_id, "on_behalf_of": read.acting_for},
        "action": {"verb": read.axes.verb, "ability": read.action_id},
        "target": {"kind": read.target_kind, "ref": read.target_ref, "environment": read.environment},
        "axes": {
            "reversibility": read.axes.reversibility,
            "blast_radius": read.axes.blast_radius,
            "externality": read.axes.externality,
        },
        "magnitude": {"count": read.rows},
        "params": {"amount": amount, "currency": read.currency},
        "approval": approval,
    })
}
