//! Pinning the definitions of proxied tools.

use std::collections::BTreeMap;

use crate::decide::{self, Definition, Ledger};
use crate::error::{Error, Result};
use crate::json::{JsonText, Jsonb, json_text};
use crate::pg::call::export;
use crate::pg::process;
use crate::store::{login_limits, tool_pins};
use crate::{audit, limits};

export!(pin_tools, unpin_tools);

fn pin_tools(server: &str, tools: Jsonb<'_>) -> Result<JsonText> {
    // Pins belong to no principal, so this refuses only a login that is limited elsewhere.
    login_limits::principal()?;
    let server = limits::id("server", server)?;
    let hint =
        r#"Pass each tool's definition under its name: '{"search": {"description": "..."}}'."#;
    let Jsonb::Object(object) = tools else {
        return Err(Error::bad_argument("tools is not a JSON object").hint(hint));
    };
    if object.count() > limits::BATCH_REQUESTS {
        return Err(Error::past_limit(format!(
            "there are more than {} tools",
            limits::BATCH_REQUESTS
        ))
        .hint("Split them into several calls."));
    }
    let mut definitions = Vec::with_capacity(object.count());
    for (name, value) in tools.members() {
        process::check_for_interrupts();
        let name = str::from_utf8(name)
            .map_err(|_| Error::bad_argument("a tool's name is not valid UTF-8"))?;
        let definition = Definition::new(limits::id("a tool's name", name)?, value);
        definitions.push(definition.map_err(|error| error.hint(hint))?);
    }
    let withheld = decide::pin_tools(server, &definitions)?;
    let answers = withheld.into_iter().map(|request| match request {
        None => json_text!({ pinned: true }),
        Some(request) => {
            json_text!({ pinned: false, request_id: request.request_id, status: request.status.as_str() })
        }
    });
    let names = definitions.iter().map(|definition| definition.tool);
    Ok(JsonText::of(
        &names.zip(answers).collect::<BTreeMap<_, _>>(),
    ))
}

fn unpin_tools(server: &str, tool: Option<&str>) -> Result<i64> {
    let server = limits::id("server", server)?;
    let tool = tool.map(|tool| limits::id("tool", tool)).transpose()?;
    // Otherwise the audit writer could be left waiting for the rows that this deletes.
    Ledger::take_turn_until_commit(server)?;
    let removed = tool_pins::remove(server, tool);
    let details = json_text!({ server: server, tool: tool, pins: removed });
    audit::administration_if(removed > 0, "unpin_tools", details)?;
    Ok(removed as i64)
}
