// Usage: TOKEN=... node token_relay.cjs URL
// Passes requests on to that server unchanged, Host included, but for a bearer token.
const http = require("node:http");

const { hostname, port } = new URL(process.argv[2]);

const relay = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "Authorization", `Bearer ${process.env.TOKEN}`];
  const onward = http.request(
    { hostname, port, method: request.method, path: request.url, headers, agent: false },
    (answer) => {
      response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
      answer.pipe(response);
    },
  );
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  request.pipe(onward);
});

relay.listen(0, "127.0.0.1", () => {
  console.error(`listening on http://127.0.0.1:${relay.address().port}`);
});
