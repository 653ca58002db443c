// Calls a Lethe server through a client whose types are generated from its /openapi.json.
//
//   npm ci
//   LETHE_KEY=$(lethe account create example --role admin --all-logs) npm start
//
// LETHE_URL is http://127.0.0.1:7410 unless set. It works in a log of its own, "typescript".
// TypeScript is at version 5, because openapi-typescript works with no later one.
import createClient from "openapi-fetch";
import type { components, paths } from "./build/lethe.d.ts";

type Problem = components["schemas"]["Problem"];

const lethe = createClient<paths>({
  baseUrl: process.env.LETHE_URL ?? "http://127.0.0.1:7410",
  headers: { Authorization: `Bearer ${process.env.LETHE_KEY}` },
});
const path = { log: "typescript" };

function dataOf<Data>({ data, error }: { data?: Data; error?: Problem }): Data {
  if (data === undefined) throw new Error(`${error?.code}: ${error?.detail}`);
  return data;
}

async function* search(q: string) {
  let cursor = "";
  do {
    const page = dataOf(await lethe.GET("/v1/logs/{log}/events", { params: { path, query: { q, cursor, limit: 1 } } }));
    yield* page.events;
    cursor = page.next_cursor;
  } while (cursor);
}

dataOf(await lethe.POST("/v1/logs", { body: { name: path.log } }));

const ana = { id: "u_17", name: "Ana Müller", email: "ana@example.org" };
const { appended, last_seq } = dataOf(
  await lethe.POST("/v1/logs/{log}/events", {
    params: { path, header: { "Idempotency-Key": crypto.randomUUID() } },
    body: [
      { action: "member.invited", actor: ana, targets: [{ type: "project", id: "p_9" }] },
      { action: "member.role_changed", actor: ana, context: { ip: "203.0.113.7" }, data: { to: "admin" } },
    ],
  }),
);
console.log(`appended ${appended}`);

for await (const event of search("actor:ana@example.org")) console.log(`${event.action} by ${event.actor?.name}`);

const { error } = await lethe.POST("/v1/logs/{log}/events", {
  params: { path },
  // @ts-expect-error An event needs an action. The compiler says so, and so does the server.
  body: { actor: ana },
});
console.log(`refused: ${error?.status} ${error?.code}, item ${error?.item}`);

const receipt = dataOf(await lethe.POST("/v1/logs/{log}/erasures", { params: { path }, body: { alias: ana.email } }));
console.log(`erasure ${receipt.state}`);
for await (const event of search(`person:${receipt.subjects[0]} action:member.*`)) console.log(`${event.action} by ${event.actor?.name}`);

const proof = dataOf(await lethe.GET("/v1/logs/{log}/proofs/inclusion/{seq}", { params: { path: { ...path, seq: last_seq } } }));
const report = dataOf(await lethe.POST("/v1/logs/{log}/verify", { params: { path }, body: { checkpoint: proof.checkpoint } }));
console.log(`verified: ${report.ok}`);
