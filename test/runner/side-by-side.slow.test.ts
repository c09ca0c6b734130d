import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { createRunQueue } from '../../src/runner/verify/queue.ts';
import { project, script } from '../support/runner.ts';

/** Scripts that `call` a server on loopback, which decides when each goes on and whether it fails. */
async function refereed(answer, slots = 2) {
  const calls = [];
  const open = new Set();
  const waiters = new Set();
  const until = (holds) => new Promise((resolve) => (holds() ? resolve() : waiters.add(() => holds() && resolve())));
  const server = createServer(async ({ url }, response) => {
    const name = url.slice(1);
    calls.push(name);
    open.add(name);
    response.on('close', () => open.delete(name));
    for (const waiter of waiters) waiter();
    const passes = await answer(name, { calls, open, seen: (other) => until(() => calls.includes(other)) });
    response.writeHead(passes === false ? 500 : 200).end();
  });
  // A sandbox takes 127.0.0.1 for itself.
  await once(server.listen(0, '127.0.0.2'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.2:${server.address().port}`;
  const call = (name) => `curl -sf http://${host}/${name}`;
  const { attempt } = project(
    { 'a.txt': 'base\n', 'test/a.sh': 'echo old\n' },
    { runQueue: createRunQueue(slots), egress: { privateAddresses: ['127.0.0.2'] } },
  );
  const unit = `name=$(cat a.txt)-$(sh test/a.sh); echo $name; ${call('$name')}`;
  const run = (agent, given) =>
    attempt({ checks: { unit }, profiles: { fix: script(agent, { network: [host] }) } }, given);
  return { calls, call, run };
}

const change = "echo fixed > a.txt; echo 'echo new' > test/a.sh";
const never = new Promise(() => {});

test("the base runs beside the agent, and evidence beside the check, once each and unheard; the base's run is kept", async () => {
  const waitsFor = { agent: 'base-old', 'fixed-new': 'fixed-old' };
  const { calls, call, run } = await refereed((name, { seen }) => waitsFor[name] && seen(waitsFor[name]));
  const heard = [];
  let step;
  const watching = {
    progress: ({ activity }) => (step = activity),
    output: (chunk) => heard.push(`${step}: ${chunk.toString().trim()}`),
  };
  const { outcome } = await run(`${call('agent')}; ${change}`, watching);
  expect([outcome, calls.toSorted()]).toEqual([
    'verified',
    ['agent', 'base-new', 'base-old', 'fixed-new', 'fixed-old'],
  ]);
  expect(heard.filter((line) => line.startsWith('unit: '))).toEqual(['unit: fixed-new']);

  await run(change);
  expect(calls.slice(5).toSorted()).toEqual(['base-new', 'fixed-new', 'fixed-old']);
});

test('a run that nobody needs ends with the attempt', async () => {
  const { call, run } = await refereed((name, { seen }) => (name === 'agent' ? seen('base-old') : never));
  expect(await run(call('agent'))).toMatchObject({ outcome: 'no-change' });
});

test('a check that fails only in company passes alone, and is marked', async () => {
  const { run } = await refereed(async (name, { calls, open, seen }) => {
    const isFirst = calls.filter((other) => other === name).length === 1;
    if (name === 'fixed-old' && isFirst) await never;
    if (name !== 'fixed-new') return true;
    await seen('fixed-old');
    return open.size === 1;
  });
  const { outcome, checks } = await run(change);
  expect([outcome, checks]).toMatchObject(['verified', [{ passed: true, flaky: true }]]);
});

test('a failure on the base is kept only once it recurs, and a check that failed alone is not run again', async () => {
  const { calls, run } = await refereed(() => false, 1);
  for (let n = 0; n < 3; n++) expect((await run(change)).checks).toMatchObject([{ failsOnBase: true }]);
  expect(calls).toEqual(['fixed-new', 'base-old', 'fixed-new', 'base-old', 'fixed-new']);
});
