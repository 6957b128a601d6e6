// Usage: node proxy_calls.cjs SECONDS DATABASE ROLE GATEWAY_COMMAND...
// Times three kinds of call from one process, one call at a time and in short turns: a tool of
// echo_server.cjs directly, the same through the gateway, and `evaluate` with the proxy's context.
// Prints the mean microseconds of each, and how many calls went through the gateway.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const postgres = require("pg");

const TURN_MS = 100;
const [seconds, database, user, ...gateway] = process.argv.slice(2);
const input = { path: "plan.md" };

async function toolOf([command, ...args], name) {
  const client = new Client({ name: "pg_policy-bench", version: "1" });
  await client.connect(new StdioClientTransport({ command, args }));
  await client.listTools();
  async function call() {
    const result = await client.callTool({ name, arguments: input });
    if (result.content[0].text !== input.path) {
      throw new Error(`wrong answer: ${JSON.stringify(result)}`);
    }
  }
  return { call, close: () => client.close() };
}

async function evaluate() {
  const client = new postgres.Client({ database, user });
  await client.connect();
  const context = {
    tool: "files__read_file",
    server: "files",
    map: "filesystem",
    arguments: input,
    verb: "read",
    reversibility: "reversible",
    blast_radius: "single",
    externality: "internal",
    rows: 0,
    read_only: true,
    guessed: false,
  };
  const text =
    "SELECT pg_policy.evaluate('agent', 'driver', 'tool', 'files.read_file', context => $1)";
  async function call() {
    const { rows } = await client.query({ name: "evaluate", text, values: [context] });
    if (!rows[0].evaluate.allowed) throw new Error(`not allowed: ${JSON.stringify(rows)}`);
  }
  return { call, close: () => client.end() };
}

async function takeTurns(kinds, milliseconds) {
  const totals = kinds.map(() => ({ calls: 0, time: 0 }));
  for (const end = performance.now() + milliseconds; performance.now() < end; ) {
    for (const [index, kind] of kinds.entries()) {
      const start = performance.now();
      for (; performance.now() - start < TURN_MS; totals[index].calls++) await kind.call();
      totals[index].time += performance.now() - start;
    }
  }
  return totals;
}

async function main() {
  const kinds = [
    await toolOf([process.execPath, `${__dirname}/echo_server.cjs`], "read_file"),
    await toolOf(gateway, "files__read_file"),
    await evaluate(),
  ];
  const warmUp = await takeTurns(kinds, 1000);
  const timed = await takeTurns(kinds, 1000 * (seconds - 1));
  const means = timed.map(({ calls, time }) => Math.round((1000 * time) / calls));
  console.log([...means, warmUp[1].calls + timed[1].calls].join(" "));
  for (const kind of kinds) await kind.close();
}

main();
