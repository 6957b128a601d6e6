//! What `/metrics` shows. No label holds a caller's text.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

struct Metrics {
    registry: Registry,
    decisions: Family<Labels<1>, Counter>,
    tool_calls: Family<Labels<2>, Counter>,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    outages: Family<Labels<1>, Counter>,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let mut all = Metrics {
        registry: Registry::with_prefix("pg_policy"),
        decisions: Family::default(),
        tool_calls: Family::default(),
        requests: Family::default(),
        durations: Family::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.001, 3.0, 10))
        }),
        outages: Family::default(),
    };
    let registry = &mut all.registry;
    registry.register("decisions", "Decisions by answer", all.decisions.clone());
    registry.register("tool_calls", "MCP tool calls", all.tool_calls.clone());
    registry.register("http_requests", "HTTP requests", all.requests.clone());
    registry.register(
        "http_request_duration_seconds",
        "Time to the response's head",
        all.durations.clone(),
    );
    registry.register(
        "connection_failures",
        "Failed attempts to reach a database",
        all.outages.clone(),
    );
    all
});

pub fn decision(decision: &str) {
    METRICS
        .decisions
        .get_or_create(&[("decision", decision.into())])
        .inc();
}

pub fn tool_call(tool: &str, outcome: &str) {
    let labels = [("tool", tool.into()), ("outcome", outcome.into())];
    METRICS.tool_calls.get_or_create(&labels).inc();
}

pub fn request(route: &str, status: &str, duration: Duration) {
    let labels = [("route", route.into()), ("status", status.into())];
    METRICS.requests.get_or_create(&labels).inc();
    let [route, _] = labels;
    METRICS
        .durations
        .get_or_create(&[route])
        .observe(duration.as_secs_f64());
}

pub fn connection_failure(database: &str) {
    METRICS
        .outages
        .get_or_create(&[("database", database.into())])
        .inc();
}

/// All the metrics, in the OpenMetrics text format.
pub fn text() -> String {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &METRICS.registry)
        .expect("a String takes any write");
    text
}
