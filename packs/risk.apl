# Judges a call by its impact: stops large irreversible changes, and allows the rest within budgets.
#
# It governs the calls that carry context.verb, which are envelopes and inspected SQL, and leaves
# all others alone. An axis that is left out or misspelt is taken at its worst. A policy's name, up
# to the first dot, is the rule that `decide` reports.

policy "unclassified_action"
require_approval
  when { has context.verb }
  unless { context.reversibility in ["reversible", "recoverable"] }
  unless { context.blast_radius in ["single", "scoped"] }
  unless { context.environment in ["staging", "dev"] }
  when {
    has context.guessed and context.guessed == true
    or context.reversibility != "irreversible"
    or context.blast_radius not in ["broad", "systemic"]
    or context.environment != "production"
  }
  reason "This may be a large, irreversible change to production. Declare its reversibility, blast radius and environment, or wait for a person's approval"

# The next two take only what was declared: a guess is held for a person, never refused outright.

policy "irreversible_systemic_prod"
forbid
  when { has context.verb }
  when { has context.reversibility and context.reversibility == "irreversible" }
  when { has context.blast_radius and context.blast_radius == "systemic" }
  when { context.environment == "production" }
  unless { has context.guessed and context.guessed == true }
  reason "An irreversible, system-wide change to production is refused, and cannot be approved"

policy "irreversible_broad_prod"
require_approval
  when { has context.verb }
  when { has context.reversibility and context.reversibility == "irreversible" }
  when { has context.blast_radius and context.blast_radius == "broad" }
  when { context.environment == "production" }
  unless { has context.guessed and context.guessed == true }
  reason "A broad, irreversible change to production needs a person's approval"

# The rules above cover what is irreversible, and no budget can count what has no size.
policy "unknown_size_prod"
require_approval
  when { has context.verb and context.verb != "read" }
  when { not has context.rows }
  when { has context.reversibility and context.reversibility in ["reversible", "recoverable"] }
  unless { context.blast_radius in ["single", "scoped"] }
  unless { context.environment in ["staging", "dev"] }
  reason "A write of unknown size to production needs a person's approval"

# The proxy's shipped maps have packs of their own, which may not be loaded. `default_allow` must
# not let through what those would stop, so the next three rules hold it.

policy "mapped_tool.change"
require_approval
  when { has context.verb and context.verb != "read" }
  when {
    has context.map and (
      context.map in ["filesystem", "github"]
        or context.map == "redis" and context.verb == "emit"
        or context.map in ["postgres", "redis"] and context.blast_radius in ["broad", "systemic"]
    )
  }
  reason "This change through another server needs a person's approval"

policy "mapped_tool.redis"
require_approval
  when { has context.verb and has context.map and context.map == "redis" }
  when {
    (action like "*.scan_keys" or action like "*.scan_all_keys" or action like "*.redis_keys") and (
      not has context.arguments.pattern
        or context.arguments.pattern == ""
        or context.arguments.pattern like "\**"
        or context.arguments.pattern like "?*"
        or context.arguments.pattern like "[*"
    )
    or context.verb != "delete" and not action like "*.set" and not action like "*.redis_set" and (
      has context.arguments.expire and context.arguments.expire < 60
        or has context.arguments.expire_seconds and context.arguments.expire_seconds < 60
        or has context.arguments.expiration and context.arguments.expiration < 60
    )
  }
  reason "A scan of every key, or an expiry of under a minute, needs a person's approval"

policy "mapped_tool.outside_model"
require_approval
  action tool "*.analyze_workload_indexes"
  when { has context.verb and has context.map and context.map == "postgres" }
  when { has context.arguments.method and context.arguments.method != "dta" }
  reason "Any method but dta sends queries to an outside model, and needs a person's approval"

# Each sum's condition asks for a size above zero. A size that is unknown then goes uncounted,
# where otherwise it could not be charged, and the call would be refused rather than held.

policy "session_delete_budget"
require_approval
  when { has context.verb }
  when { context.verb not in ["read", "create", "update", "execute", "transact", "emit"] }
  when { abs(context.rows) > 0 }
  when temporal {
    sum(
      context.rows,
      context.verb not in ["read", "create", "update", "execute", "transact", "emit"]
        and abs(context.rows) > 0
    ) within interval '1 hour'
      + abs(context.rows) > 20
  }
  reason "More than 20 deletions in an hour need a person's approval"

# A call that does not say how much it sends counts as one.
policy "cumulative_budget.outbound"
require_approval
  when { has context.verb }
  unless { has context.externality and context.externality in ["internal", "physical"] }
  unless { has context.rows and context.rows == 0 }
  when temporal {
    sum(
      if has context.rows then context.rows else 1,
      has context.verb
        and not (has context.externality and context.externality in ["internal", "physical"])
        and (not has context.rows or abs(context.rows) > 0)
    ) within interval '1 hour'
      + (if has context.rows then abs(context.rows) else 1) > 50
  }
  reason "Sending more than 50 things outside in an hour needs a person's approval"

policy "cumulative_budget.objects"
require_approval
  when { has context.verb }
  when { has context.rows and abs(context.rows) > 0 }
  when temporal {
    sum(context.rows, has context.verb and abs(context.rows) > 0) within interval '1 hour'
      + abs(context.rows) > 200
  }
  reason "Touching more than 200 objects in an hour needs a person's approval"

# Each currency uses up its share of one budget. Shares are counted in parts of 17784800000, which
# every limit divides, so that none is rounded. The cap of 1e15 keeps a charge from overflowing.
# A read of no rows is an SQL read, which moves no money whatever its context says.
policy "cumulative_budget.money"
require_approval
  when { has context.verb }
  when { has context.amount and abs(context.amount) > 0 }
  unless { context.verb == "read" and has context.rows and context.rows == 0 }
  when temporal {
    sum(
      (if abs(context.amount) < 1e15 then context.amount else 1e15) * (17784800000 / (
        if not has context.currency then 5000
        else if context.currency == "USD" then 5500
        else if context.currency == "GBP" then 4300
        else if context.currency == "CHF" then 4700
        else if context.currency == "JPY" then 800000
        else 5000
      )),
      has context.verb
        and abs(context.amount) > 0
        and not (context.verb == "read" and has context.rows and context.rows == 0)
    ) within interval '1 hour'
      + abs(context.amount) * (17784800000 / (
        if not has context.currency then 5000
        else if context.currency == "USD" then 5500
        else if context.currency == "GBP" then 4300
        else if context.currency == "CHF" then 4700
        else if context.currency == "JPY" then 800000
        else 5000
      )) > 17784800000
  }
  reason "Moving more than 5000 EUR, or its like in other currencies, in an hour needs a person's approval"

policy "read_only_internal"
permit
  when { context.verb == "read" and context.externality == "internal" }
  reason "An internal read is allowed"

policy "default_allow"
permit
  when { has context.verb }
  unless { context.verb == "read" and has context.externality and context.externality == "internal" }
  reason "No risk rule stops this action"

test "a call without a verb gets no permit and no hold"
  principal agent "bot"
  action tool "act"
  context {
    "rows": 500, "amount": "many",
    "reversibility": "irreversible", "blast_radius": "broad", "externality": "internal",
  }
  expect deny

test "a systemic change to production is refused"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "execute",
    "reversibility": "irreversible", "blast_radius": "systemic", "externality": "internal",
  }
  expect deny

test "the same on a guess is held"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "execute", "guessed": true,
    "reversibility": "irreversible", "blast_radius": "systemic", "externality": "internal",
  }
  expect require_approval

test "an axis that is left out is a guess"
  principal agent "bot"
  action tool "act"
  context { "verb": "execute", "reversibility": "irreversible" }
  expect require_approval

test "an axis that is misspelt is a guess"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "execute",
    "reversibility": "irreversible", "blast_radius": "huge", "externality": "internal",
  }
  expect require_approval

test "a broad change to production is held"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "update", "rows": 21,
    "reversibility": "irreversible", "blast_radius": "broad", "externality": "internal",
  }
  expect require_approval

test "DDL runs in dev, though its rows are unknown"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "execute", "rows": null, "environment": "dev",
    "reversibility": "irreversible", "blast_radius": "systemic", "externality": "internal",
  }
  given 1 call { context { "verb": "create", "rows": 500 } }
  expect allow

test "an insert of unknown size is held"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "create", "rows": null,
    "reversibility": "recoverable", "blast_radius": "broad", "externality": "internal",
  }
  expect require_approval

test "the twentieth deletion is allowed"
  principal agent "bot"
  action tool "act"
  session "this"
  context {
    "verb": "delete", "rows": 1,
    "reversibility": "irreversible", "blast_radius": "single", "externality": "internal",
  }
  given 19 calls
  given 9 calls '61 minutes' ago
  given 9 calls { session "other" }
  expect allow

test "the twenty-first deletion is held"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "delete", "rows": 1,
    "reversibility": "irreversible", "blast_radius": "single", "externality": "internal",
  }
  given 20 calls
  expect require_approval

test "an unknown number of deletions is held, even in dev"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "delete", "rows": null, "environment": "dev",
    "reversibility": "irreversible", "blast_radius": "single", "externality": "internal",
  }
  expect require_approval

test "a misspelt verb counts as a delete"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "DELETE", "rows": 21,
    "reversibility": "irreversible", "blast_radius": "single", "externality": "internal",
  }
  expect require_approval

test "an SQL read is allowed with every budget used up"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "read", "rows": 0, "amount": 1,
    "reversibility": "reversible", "blast_radius": "single", "externality": "internal",
  }
  given 1 call { context { "verb": "delete", "rows": 500, "amount": 9000 } }
  expect allow

test "a send of unknown size counts as one"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "emit",
    "reversibility": "irreversible", "blast_radius": "single", "externality": "outbound",
  }
  given 50 calls
  expect require_approval

test "an object over the budget is held"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "create", "rows": 67,
    "reversibility": "recoverable", "blast_radius": "broad", "externality": "internal",
  }
  given 2 calls
  expect require_approval

test "shares of five currencies may fill the budget exactly"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "transact", "amount": 1500, "currency": "EUR",
    "reversibility": "irreversible", "blast_radius": "single", "externality": "internal",
  }
  given 3 calls { context { "verb": "transact", "amount": 550, "currency": "USD" } }
  given 1 call { context { "verb": "transact", "amount": -860, "currency": "GBP" } }
  given 1 call { context { "verb": "transact", "amount": 470, "currency": "CHF" } }
  given 1 call { context { "verb": "transact", "amount": 80000, "currency": "JPY" } }
  expect allow

test "a cent more is held"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "transact", "amount": 1500.01, "currency": "EUR",
    "reversibility": "irreversible", "blast_radius": "single", "externality": "internal",
  }
  given 3 calls { context { "verb": "transact", "amount": 550, "currency": "USD" } }
  given 1 call { context { "verb": "transact", "amount": -860, "currency": "GBP" } }
  given 1 call { context { "verb": "transact", "amount": 470, "currency": "CHF" } }
  given 1 call { context { "verb": "transact", "amount": 80000, "currency": "JPY" } }
  expect require_approval

test "an amount that is not a number is held"
  principal agent "bot"
  action tool "act"
  context {
    "verb": "transact", "amount": "a lot", "currency": "EUR",
    "reversibility": "irreversible", "blast_radius": "single", "externality": "internal",
  }
  expect require_approval
