import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execaSync } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { snapshot } from '../../src/git/snapshot.ts';
import { act, repo } from '../git/repo.ts';
import { eventually, fix, scene } from '../support/scene.ts';
import { scratch } from '../support/scratch.ts';

/** Holds a script until the test removes the file. */
const hold = ': > .git/held; while [ -e .git/held ]; do sleep 0.05; done';
const edit = 'echo fixed > src/answer.txt';
const passes = 'grep -q fixed src/answer.txt';

function smallDisk() {
  const disk = scratch();
  execaSync('mount', ['-t', 'tmpfs', '-o', 'size=48m', 'tmpfs', disk]);
  onTestFinished(() => void execaSync('umount', ['--lazy', disk]));
  return disk;
}

const fill = (disk) => expect(() => writeFileSync(join(disk, 'filler'), Buffer.alloc(48 * 2 ** 20))).toThrow(/ENOSPC/);

/** An App whose data directory is a small disk of its own, with a unit that has reached `hold`. */
async function heldOnSmallDisk({ agent, check }) {
  const disk = smallDisk();
  const s = await scene({
    policy: { checks: { unit: check }, profiles: { fix: { ...fix, run: agent, budget: { repairs: 0 } } } },
    env: { COUNTERSIGN_DATA_DIR: join(disk, 'data'), COUNTERSIGN_FREE_DISK_MIB: '2' },
  });
  s.allowError('the disk is full');
  const held = () => execaSync('find', [disk, '-name', 'held'], { reject: false }).stdout.split('\n').filter(Boolean);
  const release = () => held().map((path) => rmSync(path, { force: true }));
  await s.pr.comment('author', '/agent fix it');
  await eventually(() => expect(held()).toHaveLength(1));
  const [{ id }] = await s.units();
  return {
    ...s,
    /** Fills the disk for longer than a lease lasts, and returns the unit once it has come to rest. */
    async throughFullDisk() {
      fill(disk);
      release();
      for (let beat = 0; beat < 10; beat++) {
        await sleep(300);
        s.clock.aheadMs += 2500;
      }
      rmSync(join(disk, 'filler'));
      await eventually(async () => {
        release();
        expect(await s.state(id)).not.toMatch(/queued|running/);
      });
      await s.settled();
      return s.unit(id);
    },
  };
}

test.each([
  ['as the agent ends', { agent: `${edit}; ${hold}`, check: passes }, 1],
  ['as a long transcript is written', { agent: `${edit}; ${hold}; seq 20000`, check: passes }, 1],
  // The base's run goes on beside the agent, and must not be the one that is held.
  ['under a check', { agent: edit, check: `${passes}; ${hold}; head -c 2000000 /dev/zero > built` }, 1],
  ['as the result is saved', { agent: edit, check: `${passes}; ${hold}` }, 1],
  ['under the agent', { agent: `${hold}; head -c 2000000 /dev/zero > .git/big && ${edit}`, check: passes }, 2],
])(
  'a disk that fills %s loses no attempt, and a finished agent does not run again',
  async (_when, scripts, attempts) => {
    const s = await heldOnSmallDisk(scripts);
    expect(await s.throughFullDisk()).toMatchObject({ state: 'awaiting-approval', attempts, losses: 0 });
  },
);

test('a disk that fills as git stores a change is not blamed on the change, which can be taken again', async () => {
  const disk = smallDisk();
  const source = repo();
  const workspace = await source.clones({ dir: join(disk, 'attempt') }).checkout({});
  act(workspace, 'head -c 2000000 /dev/urandom > new');
  // There is room for git's index, and none for the file.
  writeFileSync(join(disk, 'spare'), Buffer.alloc(2 ** 16));
  fill(disk);
  rmSync(join(disk, 'spare'));
  await expect(snapshot(workspace)).rejects.toThrow('git update-index failed: No space left on device');
  rmSync(join(disk, 'filler'));
  expect(await snapshot(workspace)).toMatchObject({ ok: true, files: [{ path: 'new' }] });
});
