import { randomBytes } from 'node:crypto';
import { readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openMirror } from '../../src/git/mirror.ts';
import { isWarm, listMirrors, tidyMirrors, usingMirror } from '../../src/git/mirror-stock.ts';
import { scratch } from '../support/scratch.ts';

const MiB = 2 ** 20;

test('the longest unused mirrors go until the rest fit, but never one that is in use', async () => {
  const dataDir = scratch();
  for (const [id, idleHours] of [
    [1, 50],
    [2, 3],
    [3, 9],
    [4, 99],
  ]) {
    const mirror = openMirror(dataDir, id);
    writeFileSync(join(mirror, 'objects/filler'), randomBytes(MiB));
    const then = new Date(Date.now() - idleHours * 3600_000);
    utimesSync(join(mirror, 'objects/pack'), then, then);
  }
  const left = () => readdirSync(join(dataDir, 'mirrors'));
  await usingMirror(openMirror(dataDir, 4), 'its base', async () => {
    await tidyMirrors(dataDir, 3.5 * MiB);
    expect(left()).toEqual(['2.git', '3.git', '4.git']);
    await tidyMirrors(dataDir, 1);
    expect(left()).toEqual(['4.git']);
  });
  expect(await listMirrors(dataDir)).toMatchObject([{ mergeBase: 'its base' }]);
  expect([isWarm(dataDir, 4), isWarm(dataDir, 2)]).toEqual([true, false]);
});
