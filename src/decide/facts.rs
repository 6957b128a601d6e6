//! What policies can learn about a call. Tables are read only when a policy asks.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use engine::{CounterId, Entity, Json, View};
use rust_decimal::Decimal;

use super::{Call, Ledger};
use crate::error::Result;
use crate::json::{JsonText, Jsonb, JsonbBuf, Value, canonical};
use crate::limits;
use crate::pg::{self, process};
use crate::store::settings::Settings;
use crate::store::{entities, sessions};

pub struct Facts<'a> {
    call: &'a Call<'a>,
    settings: &'a Settings,
    ledger: &'a Ledger,
    statement_type: OnceCell<String>,
    session: Lazy,
    /// Of the principal, the action and the resource.
    entities: [Lazy; 3],
}

#[derive(Default)]
struct Lazy(OnceCell<Option<JsonbBuf>>);

impl Lazy {
    fn get(&self, load: impl FnOnce() -> Result<Option<JsonbBuf>>) -> Option<Jsonb<'_>> {
        // The engine has no way to hear of a failure, and it must not look like absence.
        let attributes = self
            .0
            .get_or_init(|| load().unwrap_or_else(|error| pg::raise(error)));
        attributes.as_ref().map(JsonbBuf::root)
    }
}

impl<'a> Facts<'a> {
    pub fn new(call: &'a Call<'a>, settings: &'a Settings, ledger: &'a Ledger) -> Self {
        Self {
            call,
            settings,
            ledger,
            statement_type: OnceCell::new(),
            session: Lazy::default(),
            entities: Default::default(),
        }
    }

    /// A context key: as the call sent it, else from its session, else from the settings.
    pub fn context(&self, key: &str) -> Option<Jsonb<'_>> {
        let given = self
            .call
            .context
            .member(key)
            .or_else(|| self.session()?.member(key));
        match (key, given) {
            ("environment", None | Some(Jsonb::Null)) => {
                Some(Jsonb::text(&self.settings.environment))
            }
            ("statement_type", Some(given)) => Some(given.as_str().map_or(given, |text| {
                Jsonb::text(
                    self.statement_type
                        .get_or_init(|| text.trim().to_ascii_uppercase()),
                )
            })),
            _ => given,
        }
    }

    /// What an approver is shown and an approval covers: the context with the session's
    /// attributes filled in, less the trace, which differs on every attempt.
    pub fn arguments(&self) -> Result<JsonText> {
        let sent = self.call.context;
        let filled = self.session().into_iter().flat_map(Jsonb::members);
        let members: BTreeMap<_, _> = filled
            .chain(sent.members())
            .filter(|(key, _)| *key != b"traceparent")
            .collect();
        let members = members.into_iter().map(|(key, value)| {
            (
                str::from_utf8(key).expect("checked on the way in"),
                Value::Jsonb(value),
            )
        });
        let arguments = Value::Object(members.collect()).build();
        canonical::text(
            "context",
            arguments.root(),
            limits::NESTING,
            2 * limits::INPUT_BYTES,
        )
    }

    fn session(&self) -> Option<Jsonb<'_>> {
        let (principal, session_id) = (self.call.request.principal, self.call.request.session?);
        self.session
            .get(|| sessions::attributes(session_id, principal))
    }

    pub fn is_read_only(&self) -> bool {
        matches!(
            self.context("read_only").map(Json::view),
            Some(View::Bool(true) | View::Text("true"))
        )
    }
}

impl<'a> engine::Facts<'a> for &'a Facts<'_> {
    type Json = Jsonb<'a>;

    fn context(&self, key: &str) -> Option<Jsonb<'a>> {
        Facts::context(self, key)
    }

    fn stored(&self, entity: Entity<'_>, key: &str) -> Option<Jsonb<'a>> {
        let request = &self.call.request;
        let index = [request.principal, request.action, request.resource]
            .iter()
            .position(|known| (known.kind, known.id) == (entity.kind, entity.id))
            .expect("policies name only the request's own entities");
        self.entities[index]
            .get(|| entities::attributes(entity))?
            .member(key)
    }

    fn spent(&self, counter: CounterId, window: Duration) -> Option<Decimal> {
        self.ledger
            .spent(counter, window)
            .unwrap_or_else(|error| pg::raise(error))
    }

    fn checkpoint(&self) {
        process::check_for_interrupts();
    }
}
