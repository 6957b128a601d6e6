// Preloaded into server-everything, which would listen on every interface and not name its port.
const net = require("node:net");

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function () {
  return listen.call(this, Number(process.env.PORT), "127.0.0.1", () => {
    console.error(`listening on http://127.0.0.1:${this.address().port}`);
  });
};
