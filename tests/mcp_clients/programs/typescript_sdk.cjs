// Either version of the TypeScript SDK, as harness/sdks.py drives it.
const readline = require("node:readline");

const major = Number(process.argv[2]);
const server = JSON.parse(process.argv[3]);

const modules = {
  1: ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"],
  2: ["client", "client/stdio"],
};
const sdk = Object.assign(
  {},
  ...modules[major].map((name) => require(`@modelcontextprotocol/${name}`)),
);

function newTransport() {
  if (server.url) {
    const requestInit = { headers: { Authorization: `Bearer ${server.token}` } };
    return new sdk.StreamableHTTPClientTransport(new URL(server.url), { requestInit });
  }
  const [command, ...args] = server.command;
  return new sdk.StdioClientTransport({ command, args, env: server.env, cwd: server.cwd });
}

// Left to itself, version 2 has to discover that the server speaks the newer generation.
const options = server.protocol < "2026" ? {} : { versionNegotiation: { mode: "auto" } };
const heard = { progress: [], changed: false };
const onChanged = () => (heard.changed = true);
options.listChanged = { tools: { autoRefresh: false, debounceMs: 0, onChanged } };
const client = new sdk.Client({ name: "pg_policy-tests", version: "1" }, options);

function callTool({ name, arguments: args }, callOptions) {
  const params = { name, arguments: args };
  if (major === 1) return client.callTool(params, undefined, callOptions);
  return client.callTool(params, callOptions);
}

let started;
const handlers = {
  list: () => client.listTools(),
  call: (request) => callTool(request),
  start(request) {
    started = new AbortController();
    heard.progress = [];
    const onprogress = ({ progress, message }) => heard.progress.push([progress, message]);
    // An aborted call rejects.
    callTool(request, { signal: started.signal, onprogress }).catch(() => {});
  },
  cancel: () => started.abort(),
  watch() {
    heard.changed = false;
  },
  heard: () => heard,
};

async function main() {
  const transport = newTransport();
  // Version 1 reveals the protocol that was agreed to its transport alone.
  let protocol;
  const setProtocolVersion = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (version) => {
    protocol = version;
    setProtocolVersion?.(version);
  };
  await client.connect(transport);
  console.log(JSON.stringify({ protocol: client.getNegotiatedProtocolVersion?.() ?? protocol }));

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    try {
      console.log(JSON.stringify((await handlers[request.do](request)) ?? {}));
    } catch (error) {
      console.log(JSON.stringify({ raised: String(error) }));
    }
  }
  await client.close();
}

main();
