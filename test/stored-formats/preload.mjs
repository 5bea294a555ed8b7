// Gives a gateway the same world whenever and wherever it runs: its clock, its name and its servers' addresses.
import { syncBuiltinESMExports } from 'node:module';
import net from 'node:net';
import os from 'node:os';

const { shiftMs, ports } = JSON.parse(process.env.STORED_FORMATS_WORLD);

const realNow = Date.now;
Date.now = () => realNow() + shiftMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [Date.now()], newTarget),
});

// Approvals and webhooks are tied to their URLs, which therefore cannot hold a port that was free one day.
const { connect } = net;
net.connect = (options, ...rest) => {
  const port = ports[options.host];
  return connect(port ? { ...options, host: '127.0.0.1', port } : options, ...rest);
};

os.hostname = () => 'replica';
// Stored logs hold stacks, and stacks hold paths.
Error.stackTraceLimit = 0;
syncBuiltinESMExports();
