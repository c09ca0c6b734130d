import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ReceiptMissing, runEffect, settleIntent } from '../../src/effects/run-effect.ts';
import { Profile } from '../../src/policy/schema.ts';
import { foldLedger, LedgerEvent } from '../../src/unit/gate/ledger.ts';
import { environment, startMs } from '../support/history.ts';
import { scratch } from '../support/scratch.ts';

class Crash extends Error {}

/** A host whose outside world is one real file. `crashAt` names the call, before or after its work, that dies. */
function fileHost(profile = {}) {
  const file = join(scratch(), 'a.txt');
  const actor = { type: 'agent', profile: Profile.parse({ agent: 'claude', paths: ['*.txt'], ...profile }) };
  let moments = 0;
  const mortal = (work) => async (input) => {
    if (++moments === host.crashAt) throw new Crash();
    const result = work(input);
    if (++moments === host.crashAt) throw new Crash();
    return result;
  };
  const host = {
    file,
    environment,
    nowMs: startMs,
    crashAt: 0,
    events: [],
    performed: 0,
    types: () => host.events.map(({ type }) => type),
    ledger: () => foldLedger(host.events),
    situation: () => ({ actor, ledger: host.ledger(), environment: host.environment, final: false, nowMs: host.nowMs }),
    record: mortal((event) => void host.events.push(LedgerEvent.parse(event))),
    perform: mortal(({ args }) => {
      host.performed++;
      writeFileSync(file, args.content);
    }),
    observe: mortal(({ args }) => {
      if (!existsSync(file)) return { found: 'nothing' };
      const content = readFileSync(file, 'utf8');
      return { found: content === args.content ? 'receipt' : 'other', receipt: { content } };
    }),
  };
  return host;
}

const write = (id, content = 'mine', path = 'a.txt') => ({
  id,
  kind: 'write_file',
  args: { path, content },
  risk: 'write',
  version: 0,
  key: 'k',
});

const settle = (host) => settleIntent(host.ledger().pending, host);

test('the intent is recorded before the effect, and the receipt is what the outside world shows after it', async () => {
  const host = fileHost();
  const { perform } = host;
  let recordedFirst;
  host.perform = (action) => {
    recordedFirst = host.types();
    return perform(action);
  };
  expect(await runEffect(write('1'), host)).toEqual({ result: 'done', receipt: { content: 'mine' }, replayed: false });
  expect(recordedFirst).toEqual(['intent']);
  expect(host.events[1]).toEqual({ type: 'receipt', id: '1', receipt: { content: 'mine' }, adopted: false });
});

test("a conditional write's first try looks neither before nor after, but one that follows a crash looks first", async () => {
  const host = Object.assign(fileHost(), { conditional: true });
  const { perform, observe } = host;
  let looks = 0;
  host.observe = (action) => ++looks && observe(action);
  host.perform = (action) => perform(action).then(() => ({ receipt: { said: 'done' } }));
  expect([(await runEffect(write('1'), host)).receipt, looks]).toEqual([{ said: 'done' }, 0]);
  host.events.pop();
  expect([(await settle(host)).receipt, looks, host.performed]).toEqual([{ content: 'mine' }, 1, 1]);
});

test('a refused action is journaled and does nothing', async () => {
  const host = fileHost();
  expect(await runEffect(write('1', 'x', 'a.js'), host)).toMatchObject({ result: 'refused', code: 'denied' });
  expect(host.ledger()).toMatchObject({ steps: 0, proposals: [{ subject: 'a.js', outcome: 'denied' }] });
  expect(host.performed).toBe(0);
});

test('an action with no key costs a step even when it fails', async () => {
  const host = { ...fileHost(), perform: async () => ({ code: 'early', reason: 'The checks have not passed.' }) };
  expect(await runEffect({ id: '1', kind: 'finish', args: {}, risk: 'control', version: 0 }, host)).toMatchObject({
    result: 'failed',
  });
  expect(host.ledger()).toMatchObject({ steps: 1, proposals: [{ outcome: 'error' }] });
});

describe('a key that was used', () => {
  async function afterOneWrite() {
    const host = fileHost();
    await runEffect(write('1'), host);
    return host;
  }

  test('replays the same intent, writing nothing and costing no step', async () => {
    const host = await afterOneWrite();
    expect(await runEffect(write('2'), host)).toMatchObject({ result: 'done', replayed: true });
    expect([host.performed, host.ledger().steps, host.ledger().proposals.length]).toEqual([1, 1, 2]);
  });

  test.each([
    ['the intent is another', () => {}, 'different', { content: 'mine' }],
    ['its receipt has vanished', (file) => rmSync(file), 'mine', { vanished: true }],
    ['its receipt differs outside', (file) => writeFileSync(file, 'theirs'), 'mine', { content: 'theirs' }],
  ])('is a conflict that keeps both sides if %s', async (_why, disturb, content, observed) => {
    const host = await afterOneWrite();
    disturb(host.file);
    expect(await runEffect(write('2', content), host)).toEqual({ result: 'conflict' });
    expect(host.ledger().conflict).toEqual({ action: write('2', content), observed });
    expect(await runEffect({ ...write('3'), key: 'fresh' }, host)).toMatchObject({ code: 'busy' });
    expect(host.performed).toBe(1);
  });

  test('is a conflict if the outside receipt fits the action but is not the recorded one', async () => {
    const host = await afterOneWrite();
    const receipt = { content: 'mine', writtenBy: 'someone else' };
    const observe = async () => ({ found: 'receipt', receipt });
    expect(await runEffect(write('2'), { ...host, observe })).toEqual({ result: 'conflict' });
    expect(host.ledger().conflict.observed).toEqual(receipt);
  });
});

test.each([
  ['its deadline passes', { nowMs: startMs + 1000 }],
  ['its environment changes', { environment: { ...environment, fingerprint: 'other' } }],
])('an admitted action is dropped if %s while the outside world is read', async (_what, change) => {
  const host = fileHost();
  const observe = (action) => Object.assign(host, change).observe(action);
  const action = { ...write('1'), deadline: new Date(startMs + 1000).toISOString() };
  expect(await runEffect(action, { ...host, observe })).toEqual({ result: 'stale' });
  expect([host.performed, host.types()]).toEqual([0, ['intent', 'intent-dropped']]);
});

// Five calls (intent, look, act, look, receipt), each with a moment before and a moment after.
test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])(
  'after a crash at moment %i, the effect happens exactly once',
  async (moment) => {
    const host = fileHost();
    host.crashAt = moment;
    await expect(runEffect(write('1'), host)).rejects.toThrow(Crash);
    const hadHappened = host.performed === 1;
    const { pending } = host.ledger();

    expect(await (pending ? settle(host) : runEffect(write('2'), host))).toMatchObject({ result: 'done' });
    expect([host.performed, readFileSync(host.file, 'utf8')]).toEqual([1, 'mine']);
    expect(host.events.filter(({ type }) => type === 'receipt')).toMatchObject([
      { adopted: hadHappened && pending !== null },
    ]);
    expect(host.ledger()).toMatchObject({ pending: null, steps: 1 });
  },
);

test("a matching outside receipt is adopted, and someone else's is never overwritten", async () => {
  const [same, other] = [fileHost(), fileHost()];
  writeFileSync(same.file, 'mine');
  writeFileSync(other.file, 'theirs');
  expect(await runEffect(write('1'), same)).toMatchObject({ result: 'done' });
  expect(await runEffect(write('1'), other)).toEqual({ result: 'conflict' });
  expect(same.events.at(-1).adopted).toBe(true);
  expect([same.performed, other.performed]).toEqual([0, 0]);
});

describe("the outside world outranks the performer's word", () => {
  const refusal = { code: 'forbidden', reason: 'No.' };

  test('a claimed success with no receipt leaves the intent pending', async () => {
    const host = { ...fileHost(), perform: async () => undefined };
    await expect(runEffect(write('1'), host)).rejects.toThrow(ReceiptMissing);
    expect(host.types()).toEqual(['intent']);
  });

  test('a claimed failure with a receipt is done', async () => {
    const host = fileHost();
    const perform = (action) => host.perform(action).then(() => refusal);
    expect(await runEffect(write('1'), { ...host, perform })).toMatchObject({ result: 'done' });
  });

  test('a failure with no receipt is recorded, costs a step, and frees the ledger', async () => {
    const host = { ...fileHost(), perform: async () => refusal };
    expect(await runEffect(write('1'), host)).toEqual({ result: 'failed', ...refusal });
    expect([host.ledger().pending, host.ledger().failed.get('k').code]).toEqual([null, 'forbidden']);
    expect(host.ledger().steps).toBe(1);
  });

  test('losing a race during the effect is a conflict', async () => {
    const host = fileHost();
    const perform = async () => void writeFileSync(host.file, 'theirs');
    expect(await runEffect(write('1'), { ...host, perform })).toEqual({ result: 'conflict' });
  });
});

describe('an action that needs approval', () => {
  async function waiting() {
    const host = fileHost({ ask: ['write_file'] });
    expect(await runEffect(write('1'), host)).toEqual({ result: 'unapproved' });
    return host;
  }
  const approving = (host, answer = true) => ({ ...host, approved: async () => answer });

  test('stays pending until it has one, and then happens once', async () => {
    const host = await waiting();
    expect(await settle(approving(host, false))).toEqual({ result: 'unapproved' });
    expect(host.performed).toBe(0);
    expect(await settle(approving(host))).toMatchObject({ result: 'done', replayed: false });
    expect(host.performed).toBe(1);
  });

  test('needs another to be replayed', async () => {
    const host = await waiting();
    await settle(approving(host));
    expect(await runEffect(write('2'), host)).toEqual({ result: 'unapproved' });
    expect(await settle(approving(host))).toMatchObject({ result: 'done', replayed: true });
    expect([host.performed, host.ledger().steps]).toEqual([1, 1]);
  });

  test('is a conflict, though its replay is approved, once its receipt has vanished', async () => {
    const host = await waiting();
    await settle(approving(host));
    rmSync(host.file);
    expect(await runEffect(write('2'), approving(host))).toEqual({ result: 'conflict' });
    expect(host.performed).toBe(1);
  });

  test.each([{ version: 1 }, { fingerprint: 'other' }, { instance: 'other' }, { generation: 1 }])(
    'is dropped as stale, approved or not, once the environment has %j',
    async (changed) => {
      const host = await waiting();
      host.environment = { ...environment, ...changed };
      expect(await settle(approving(host))).toEqual({ result: 'stale' });
      expect([host.performed, host.ledger().pending, host.ledger().steps]).toEqual([0, null, 0]);
    },
  );

  test('is adopted if it already happened, before staleness or a lapsed approval is judged', async () => {
    const host = await waiting();
    writeFileSync(host.file, 'mine');
    host.environment = { ...environment, version: 1 };
    expect(await settle(host)).toMatchObject({ result: 'done' });
    expect(host.performed).toBe(0);
  });
});
