// Preloaded into Node: the suite and server-everything would otherwise listen on every interface.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  if (!/^\d+$/.test(String(port)) || typeof rest[0] === "string") return listen.call(this, port, ...rest);
  // Node binds a named host only after looking it up, but callers read address() at once.
  const dns = require("node:dns");
  const lookup = dns.lookup;
  dns.lookup = (address, options, found = options) =>
    options.all ? found(null, [{ address, family: 4 }]) : found(null, address, 4);
  try {
    return listen.call(this, Number(port), "127.0.0.1", ...rest);
  } finally {
    dns.lookup = lookup;
  }
};
