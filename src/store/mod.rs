//! The extension's tables, other than the log, and each connection's caches of them.

pub mod api_keys;
pub mod bindings;
pub mod budgets;
pub mod change_headers;
pub mod change_parts;
pub mod declared_functions;
pub mod entities;
pub mod expiry;
pub mod function_renames;
pub mod held_texts;
pub mod issuers;
pub mod keys;
mod layouts;
pub mod login_limits;
pub mod packs;
pub mod policies;
pub mod preload;
pub mod principal_settings;
pub mod pseudonym_key;
pub mod read_texts;
pub mod renames;
pub mod request_pages;
pub mod requests;
pub mod rules;
pub mod sessions;
pub mod setting_history;
pub mod settings;
mod singled_out;
pub mod slack;
pub mod spending;
pub mod tally;
pub mod tool_pins;
pub mod unsettled;
pub mod updates;
pub mod vetting;
pub mod votes;

use sha2::{Digest, Sha256};
use uuid::Uuid;

/// A fixed-size key for several texts, which together can outgrow an index entry.
fn key(parts: &[&str]) -> Uuid {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    Uuid::from_slice(&hash.finalize()[..16]).expect("16 bytes")
}
