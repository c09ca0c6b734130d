// Prints the milliseconds to the first byte of each of 100 streamed replies. It is both the agent and the baseline.
import { once } from 'node:events';
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const { ANTHROPIC_BASE_URL, ANTHROPIC_API_KEY, COUNTERSIGN_MODEL: model } = process.env;
const messages = [{ role: 'user', content: 'Some context. '.repeat(1500) }];
const body = JSON.stringify({ model, max_tokens: 100, stream: true, messages });
const headers = { 'x-api-key': ANTHROPIC_API_KEY, 'content-type': 'application/json' };
const waits = [];
while (waits.length < 100) {
  const sentAt = performance.now();
  const [reply] = await once(
    request(`${ANTHROPIC_BASE_URL}/v1/messages`, { method: 'POST', headers }).end(body),
    'response',
  );
  if (reply.statusCode !== 200) throw new Error(`The model answered with ${reply.statusCode}.`);
  const ended = once(reply, 'end');
  await once(reply, 'data');
  waits.push(performance.now() - sentAt);
  await ended;
  // An agent runs a tool between two requests.
  await sleep(10);
}
console.log(JSON.stringify(waits));
