//! Keeps a result within the size cap.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use super::GATEWAY_KEY;
use crate::json;

/// Content and structured content say the same, so each gets the whole cap. Returns whether it cut.
pub fn cap(result: &mut CallToolResult, limit: usize) -> bool {
    let (mut room, mut is_cut) = (limit, false);
    result.content.retain_mut(|block| {
        let size = json::text(block).len();
        let fits = size <= room;
        is_cut |= !fits;
        match block {
            _ if fits => room -= size,
            ContentBlock::Text(block) if room > 0 => {
                block.meta = None;
                shorten(&mut block.text, &mut room);
                room = 0;
            }
            // Half an image is no use.
            _ => return false,
        }
        true
    });
    if let Some(value) = result
        .structured_content
        .as_mut()
        .filter(|value| json::text(value).len() > limit)
    {
        let mut frame = value.clone();
        shorten_strings(&mut frame, &mut 0);
        match limit.checked_sub(json::text(&frame).len()) {
            Some(mut room) => shorten_strings(value, &mut room),
            None => *value = json!({ GATEWAY_KEY: { "truncated": true } }),
        }
        is_cut = true;
    }
    is_cut
        | result
            .meta
            .take_if(|meta| json::text(meta).len() > limit)
            .is_some()
}

/// Strings this short are spared, since they may be the values of an enum.
const SHORT_BYTES: usize = 64;

fn shorten_strings(value: &mut Value, room: &mut usize) {
    match value {
        Value::String(text) if text.len() > SHORT_BYTES => shorten(text, room),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| shorten_strings(item, room)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| shorten_strings(member, room)),
        _ => {}
    }
}

pub fn shorten(text: &mut String, room: &mut usize) {
    text.truncate(text.floor_char_boundary(*room));
    *room -= text.len();
}
