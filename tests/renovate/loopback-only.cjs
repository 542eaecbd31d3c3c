// Preloaded into Renovate: a connection to any other host is refused and logged, and the test then fails.
const fs = require("node:fs");
const net = require("node:net");

const connect = net.Socket.prototype.connect;

net.Socket.prototype.connect = function (...args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof first === "object" ? first.host : second;
  if (host !== "127.0.0.1") {
    fs.appendFileSync(process.env.REFUSED_HOSTS, `${host}\n`);
    throw new Error(`${host} is not the loopback registry`);
  }
  return connect.apply(this, args);
};
