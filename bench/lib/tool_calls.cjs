// Usage: node tool_calls.cjs SECONDS TOOL ARGUMENT COMMAND...
// Launches an MCP server with the TypeScript SDK and has that tool run one query after another.
// That is SELECT 1, or the variable SQL, whose one value must be 1 too.
// Prints the calls a second after the first second, and the number of calls in all.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const [seconds, name, argument, command, ...args] = process.argv.slice(2);
const sql = process.env.SQL ?? "SELECT 1";
const client = new Client({ name: "pg_policy-bench", version: "1" });
// A query's one value, in the gateway's JSON or in postgres-mcp's Python literal.
const answer = /"rows":\[\[1\]\]|^\[\{'\?column\?': 1\}\]$/;

async function callFor(milliseconds) {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() - start < milliseconds; calls++) {
    const result = await client.callTool({ name, arguments: { [argument]: sql } });
    if (result.isError || !answer.test(result.content[0].text)) {
      throw new Error(`wrong answer: ${JSON.stringify(result)}`);
    }
  }
  return { calls, rate: (1000 * calls) / (performance.now() - start) };
}

async function main() {
  await client.connect(new StdioClientTransport({ command, args }));
  // From here on the SDK checks each result against its schema, as in a real client.
  await client.listTools();
  const warmUp = await callFor(1000);
  const timed = await callFor(1000 * (seconds - 1));
  console.log(Math.round(timed.rate), warmUp.calls + timed.calls);
  await client.close();
}

main();
