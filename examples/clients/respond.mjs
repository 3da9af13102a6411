// Ask a character for a reply, from Node 18 or later. The function works in a browser too.
//
//   node respond.mjs http://localhost:8000 Hilda "What does a lamp cost?"

export async function respond(server, request) {
  const response = await fetch(`${server}/respond`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(15_000),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

const [server, speaker, post] = process.argv.slice(2);
const reply = await respond(server, { speaker, post });
console.log(`${reply.source}: ${reply.response}`);
