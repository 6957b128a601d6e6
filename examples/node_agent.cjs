// Guard an agent's SQL with node-postgres: ask, run, keep to max_rows, report.
//
//     NODE_PATH=$(scripts/install-tool node-postgres) \
//         scripts/with-server node examples/node_agent.cjs
//
// One login plays each part through SET ROLE; in production each has a login of its own.

const { Client } = require("pg");

const INFORMATIONAL = ["advice", "prefer_tool", "would_deny", "shadow_deny"];
const STATEMENTS = [
  "SELECT generate_series(1, 3)",
  "SELECT generate_series(1, 900)",
  "DROP SCHEMA public",
];

async function connect(role) {
  const client = new Client({ options: role && `-c role=${role}` });
  await client.connect();
  return client;
}

async function query(pep, data, sql) {
  const asked = await pep.query("SELECT pg_policy.evaluate_sql($1, $2) AS result", ["bot", sql]);
  const { allowed, decision, reasons, obligations, log_id } = asked.rows[0].result;
  if (!allowed) return `${decision}: ${reasons.join("; ")}`;

  const report = (status, rows) =>
    pep.query("SELECT pg_policy.log_outcome($1, $2, $3)", [log_id, status, rows]);
  const unmet = obligations.find(({ type }) => ![...INFORMATIONAL, "max_rows"].includes(type));
  if (unmet) {
    await report("refused", null);
    return `cannot honour ${unmet.type}`;
  }

  let rows;
  await data.query("BEGIN READ ONLY");
  try {
    // The extended protocol takes one statement, so the text cannot end this transaction and go on.
    ({ rows } = await data.query({ text: sql, queryMode: "extended" }));
  } catch (error) {
    await report("error", null);
    return `failed: ${error.message}`;
  } finally {
    await data.query("ROLLBACK");
  }
  const kept = rows.slice(0, obligations.find(({ type }) => type === "max_rows")?.value);
  const cut = kept.length < rows.length;
  await report(cut ? "truncated" : "success", kept.length);
  return `${kept.length} rows${cut ? ", cut by policy" : ""}`;
}

async function main() {
  const clients = await Promise.all(["policy_admin", "policy_pep", undefined].map(connect));
  const [admin, pep, data] = clients;
  try {
    await admin.query("SELECT pg_policy.load_pack('support')");
    for (const sql of STATEMENTS) console.log(`${sql}: ${await query(pep, data, sql)}`);
  } finally {
    await Promise.all(clients.map((client) => client.end()));
  }
}

main();
