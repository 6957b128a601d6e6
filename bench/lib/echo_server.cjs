// An MCP server whose one tool answers at once with its argument, so that what a proxy adds shows.
const readline = require("node:readline");

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "echo", version: "1" },
  }),
  "tools/list": () => ({
    tools: [{ name: "read_file", inputSchema: { type: "object", properties: { path: {} } } }],
  }),
  "tools/call": (params) => ({ content: [{ type: "text", text: params.arguments.path }] }),
};

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method](params) }));
});
