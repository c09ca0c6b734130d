import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { framesOf } from '../../dist/gateway/scripted-frames.js';
import { run } from '../../dist/process/run.js';
import { median, ms } from './figures.mjs';
import { openSite } from './site.mjs';

const client = new URL('first-byte.mjs', import.meta.url).pathname;
const model = 'claude-sonnet-4-6';

/** Starts its reply at once, and ends it a moment later, as a model does. */
async function startModel(onEnd) {
  const [first, ...rest] = framesOf('anthropic', model, { text: 'Done.' }).events.map(
    (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`,
  );
  const server = createServer(async (request, response) => {
    await json(request);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(first);
    await sleep(5);
    response.end(rest.join(''));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onEnd(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

function beside(rounds) {
  const [direct, through] = ['direct', 'through'].map((way) => median(rounds.flatMap((round) => round[way])));
  const addedMs = through - direct;
  return { addedMs, measured: ms(through, 1), baseline: `direct, ${ms(direct, 1)}`, result: `+${ms(addedMs, 1)}` };
}

/** The whole way from inside a sandbox: its forwarder, the gateway, and the reservation of spend in the store. */
export async function gateway(onEnd) {
  const env = { ANTHROPIC_BASE_URL: await startModel(onEnd), ANTHROPIC_API_KEY: 'made-up-key' };
  const profile = { agent: 'command', provider: 'anthropic', model, run: 'node client.mjs > answer' };
  const site = await openSite(onEnd, { profile, env, files: { 'client.mjs': readFileSync(client) } });
  await site.serve();
  const rounds = [];
  while (rounds.length < 10) {
    const { stdout } = await run(process.execPath, [client], { env: { ...env, COUNTERSIGN_MODEL: model } });
    const { answer } = await site.ask(await site.openPullRequest());
    rounds.push({ direct: JSON.parse(stdout), through: JSON.parse(answer) });
    console.error('the gateway adds', beside(rounds.slice(-1)).result);
    await site.rest();
  }
  const [fresh, warm] = [beside(rounds.slice(0, 5)), beside(rounds.slice(5))];
  const figure = 'Time to first byte through the gateway';
  return [
    { ...warm, figure, target: '< +5 ms', met: warm.addedMs < 5 },
    { ...fresh, figure: `${figure}, a new process's first 500 requests` },
  ];
}
