import { setImmediate as settle } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { usableCores } from '../../src/process/machine.ts';
import { createRunQueue } from '../../src/runner/verify/queue.ts';

/** A queue whose runs last until the test ends them. */
function machine(slots) {
  const queue = createRunQueue(slots);
  const [running, started] = [new Map(), []];
  const work = (name) => (slot) =>
    new Promise((resolve, reject) => {
      started.push(name);
      running.set(name, () => resolve({ wasCrowded: slot.wasCrowded() }));
      slot.signal.addEventListener('abort', () => reject(new Error('Dropped.')));
    }).finally(() => running.delete(name));
  return {
    started,
    attempt() {
      const lane = queue.join();
      return { ...lane, plan: (name, terms) => lane.plan({ rank: 1, ...terms }, work(name)) };
    },
    /** What runs once `ending` have ended. */
    async now(...ending) {
      await settle();
      for (const name of ending) running.get(name)();
      await settle();
      return [...running.keys()].sort();
    },
  };
}

test('an agent takes a slot, and free ones go to what is waited for, then by rank', async () => {
  const { attempt, now } = machine(2);
  const { plan } = attempt();
  plan('base').foresee();
  plan('evidence', { rank: 2 }).foresee();
  plan('other base').foresee();
  expect(await now()).toEqual(['base']);
  for (const name of ['unit', 'lint']) plan(name).want();
  expect(await now()).toEqual(['base', 'unit']);
  expect(await now('base')).toEqual(['lint', 'unit']);
  expect(await now('lint')).toEqual(['other base', 'unit']);
});

test("a full machine holds up no attempt's first run, and gives none a second", async () => {
  const { attempt, now } = machine(2);
  const [one, two] = [attempt(), attempt()];
  one.plan('base').foresee();
  for (const name of ['unit', 'lint']) two.plan(name).want();
  attempt().plan('third').want();
  expect(await now()).toEqual(['third', 'unit']);
  expect(await now('unit')).toEqual(['lint', 'third']);
});

test('with one slot nothing runs beside an agent or another run', async () => {
  const { attempt, now } = machine(1);
  const { plan } = attempt();
  plan('base').foresee();
  expect(await now()).toEqual([]);
  const [unit] = ['unit', 'lint'].map((name) => plan(name).want());
  expect(await now()).toEqual(['unit']);
  expect(await now('unit')).toEqual(['lint']);
  expect(await unit).toEqual({ wasCrowded: false });
});

test('a run is shared, and made again only if it was dropped before its end', async () => {
  const { attempt, now, started } = machine(2);
  const base = attempt().plan('base');
  base.foresee();
  await now();
  base.drop();
  expect(await now()).toEqual([]);
  base.foresee();
  const wanted = base.want();
  await now('base');
  base.drop();
  expect(await base.want()).toBe(await wanted);
  expect(started).toEqual(['base', 'base']);
});

test('a run that must be alone waits for checks, ends evidence, and keeps other attempts to one run', async () => {
  const { attempt, now } = machine(8);
  const [one, two] = [attempt(), attempt()];
  const lint = one.plan('lint').want();
  one.plan('evidence').foresee();
  await now();
  one.plan('again', { isAlone: true }).want();
  two.plan('base').foresee();
  expect(await now()).toEqual(['lint']);
  expect(await now('lint')).toEqual(['again']);
  expect(await lint).toEqual({ wasCrowded: true });
  expect(await now('again')).toEqual(['base']);
});

test("an attempt's end stops its runs, starts none of those that wait, and frees its slots", async () => {
  const { attempt, now, started } = machine(3);
  const [one, two] = [attempt(), attempt()];
  for (const name of ['base', 'queued']) one.plan(name).foresee();
  two.plan('next').foresee();
  await now();
  await one.leave();
  expect([await now(), started]).toEqual([['next'], ['base', 'next']]);
});

test.each([
  ['no limit', { '/sys/fs/cgroup/cpu.max': 'max 100000', '/sys/fs/cgroup/cpu/cpu.cfs_quota_us': '-1' }, 16],
  ["a container's", { '/proc/self/cgroup': '0::/', '/sys/fs/cgroup/cpu.max': '250000 100000' }, 2],
  ["a parent's", { '/proc/self/cgroup': '0::/a/b', '/sys/fs/cgroup/a/cpu.max': '50000 100000' }, 1],
  ['version 1', { '/sys/fs/cgroup/cpu/cpu.cfs_quota_us': '300', '/sys/fs/cgroup/cpu/cpu.cfs_period_us': '100' }, 3],
])('cores under a cgroup: %s', (_name, files, cores) => {
  expect(usableCores((path) => files[path] ?? '', 16)).toBe(cores);
});
