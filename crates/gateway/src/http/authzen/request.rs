//! An AuthZEN request as a call. Members that are not known are ignored, as the standard asks.

use pgclient::error::Result;

use crate::http::extract::Members;
use crate::policy::Call;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Subject,
    Action,
    Resource,
}

/// `sought` is the part whose id a search leaves out.
pub fn read_call(request: &Members, sought: Option<Part>) -> Result<Call> {
    let (subject, resource) = (request.object("subject")?, request.object("resource")?);
    let action = match sought {
        Some(Part::Action) => Members::default(),
        _ => request.object("action")?,
    };
    let id = |part, entity: &Members, name| {
        (sought != Some(part))
            .then(|| entity.text(name))
            .transpose()
    };
    let mut context = request
        .optional_object("context")?
        .unwrap_or_default()
        .object;
    for (key, entity) in [
        ("principal", &subject),
        ("action", &action),
        ("resource", &resource),
    ] {
        if let Some(properties) = entity.optional_raw_object("properties")? {
            context.insert(key.into(), properties.to_owned());
        }
    }
    Ok(Call {
        principal_type: subject.text("type")?,
        principal_id: id(Part::Subject, &subject, "id")?,
        action_type: Call::TOOL,
        action_id: id(Part::Action, &action, "name")?,
        resource_type: Some(resource.text("type")?),
        resource_id: id(Part::Resource, &resource, "id")?,
        context,
        ..Call::default()
    })
}
