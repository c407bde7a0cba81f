// Loads a trace into the trace processor of Perfetto's UI, and prints the text that each query selects.
//
//     node perfetto.js UI_FOLDER TRACE SQL...
const fs = require("fs"), path = require("path"), vm = require("vm");
const [folder, trace, ...queries] = process.argv.slice(2);

// Just enough of protocol buffers. The numbers are those of Perfetto's trace_processor.proto.
const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const field = (number, bytes) => Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);
function fields(bytes, wanted) {
  let at = 0;
  const next = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * next());
  const found = [];
  while (at < bytes.length) {
    const key = next(), size = next();
    if (key % 8 === 2 && (at += size) && key >> 3 === wanted) found.push(bytes.subarray(at - size, at));
  }
  return found;
}
const dig = (bytes, ...numbers) => numbers.reduce((all, number) => all.flatMap((each) => fields(each, number)), [bytes]);

// The engine is written to run in a browser's worker.
const wasm = fs.readFileSync(path.join(folder, "trace_processor.wasm"));
const worker = {
  console: new console.Console(process.stderr), TextDecoder, performance, crypto, setTimeout, importScripts() {}, location: { href: "" },
  XMLHttpRequest: class { open() {} send() { this.response = wasm; } },
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

// It is ready once its promises have run.
setImmediate(() => {
  const [append, finalize, query] = [1, 2, 3];
  let replies = [];
  const port = { postMessage: (data) => replies.push(Buffer.from(data)) };
  worker.onmessage({ data: port });
  function call(method, argument = Buffer.alloc(0)) {
    replies = [];
    const request = field(1, Buffer.concat([Buffer.from([16, method]), argument]));
    port.onmessage({ data: new (vm.runInContext("Uint8Array", worker))(request) });
    const reply = Buffer.concat(replies);
    const errors = [dig(reply, 1, 5), dig(reply, 1, 201, 2), dig(reply, 1, 203, 2)].flat().join("");
    if (errors) throw new Error(errors);
    return reply;
  }
  const data = fs.readFileSync(trace), chunk = 1 << 20;
  for (let at = 0; at < data.length; at += chunk) call(append, field(101, data.subarray(at, at + chunk)));
  call(finalize);
  for (const sql of queries) {
    console.log(dig(call(query, field(103, field(1, Buffer.from(sql)))), 1, 203, 3, 5).join("").replaceAll("\0", "\n").trim());
  }
});
