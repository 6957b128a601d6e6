//! Checks an envelope's shape and puts its parts together.

use apl::Numeral;
use engine::{Json, View};
use model::{Axes, Reversibility};

use crate::axes::{BLAST_RADIUS, ENVIRONMENT, EXTERNALITY, REVERSIBILITY};
use crate::fields::Section;
use crate::{Amount, BadEnvelope, Claim, Envelope, verb};

/// Keys that it does not know are ignored, so a caller's own `provenance` counts for nothing.
pub fn read<'a, J: Json<'a>>(envelope: J) -> Result<Envelope<'a>, BadEnvelope> {
    if envelope.view() != View::Object {
        return Err(BadEnvelope {
            message: "an envelope must be a JSON object".to_owned(),
            hint: "Send an object with agent, action, target and axes.".to_owned(),
        });
    }
    let section = |name| Section::of(envelope, name);
    let (agent, action, target) = (section("agent")?, section("action")?, section("target")?);
    let (axes, params) = (section("axes")?, section("params")?);

    let agent_id = agent.required("id", "Name the agent that is about to act.")?;
    let sent_verb = action.required(
        "verb",
        "Use read, create, update, delete, execute, transact or emit.",
    )?;
    let ability = action.optional("ability")?.map(str::trim);

    let reversibility = REVERSIBILITY.read(axes.text("reversibility"));
    let blast_radius = BLAST_RADIUS.read(axes.text("blast_radius"));
    let environment = ENVIRONMENT.read(target.text("environment"));
    let is_irreversible = reversibility.value == Reversibility::Irreversible;
    let verb = verb::canonical(sent_verb, ability, is_irreversible);

    Ok(Envelope {
        agent_id,
        session_id: agent.optional("session_id")?,
        acting_for: agent.optional("on_behalf_of")?,
        action_id: ability.unwrap_or(verb.as_str()),
        target_kind: target.optional("kind")?,
        target_ref: target.optional("ref")?,
        axes: Axes {
            verb,
            reversibility: reversibility.value,
            blast_radius: blast_radius.value,
            externality: EXTERNALITY.read(axes.text("externality")).value,
        },
        environment: environment.value,
        guessed: reversibility.guessed || blast_radius.guessed || environment.guessed,
        rows: count(section("magnitude")?)?,
        amount: amount(params.value("amount")),
        currency: params
            .text("currency")
            .map(|code| code.trim().to_ascii_uppercase()),
        approval: claim(section("approval")?),
    })
}

fn count<'a>(magnitude: Section<impl Json<'a>>) -> Result<i64, BadEnvelope> {
    let count = match magnitude.value("count") {
        View::Null => Some(1),
        View::Number(Some(number)) if number.is_integer() => i64::try_from(number).ok(),
        _ => None,
    };
    count.filter(|&count| count > 0).ok_or_else(|| {
        let hint = "Send how many objects the action touches, or leave it out for 1.";
        magnitude.bad("count", "a positive 64-bit integer", hint)
    })
}

fn amount(sent: View<'_>) -> Amount {
    let exact = match sent {
        View::Null => return Amount::Absent,
        View::Number(number) => number,
        // Payment interfaces send decimals as strings, to keep them away from floats.
        View::Text(text) => Numeral::read(text.trim()).exact(),
        View::Bool(_) | View::List | View::Object => None,
    };
    exact.map_or(Amount::Unreadable, Amount::Exact)
}

/// Anything but a plain no is a claim, since a claim can only add a check.
fn claim<'a>(approval: Section<impl Json<'a>>) -> Claim<'a> {
    match approval.value("present") {
        View::Null | View::Bool(false) => Claim::None,
        _ => Claim::Hold(approval.text("hold_id").map(str::trim)),
    }
}
