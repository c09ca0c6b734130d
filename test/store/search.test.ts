import { cpSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { AnswerCache } from '../../src/formats/cache.ts';
import { packetOf } from '../../src/services/loaded-unit.ts';
import { listUnits, termsOf } from '../../src/store/pages/search.ts';
import { openStore } from '../../src/store/store.ts';
import { openingOf, unitsOf } from '../../src/store/units.ts';
import { scratch } from '../support/scratch.ts';

test.each(['v1', 'v1-waiting', 'v2-waiting'])(
  'the units stored in %s are found by task and requester',
  async (name) => {
    const dataDir = scratch();
    cpSync(new URL(`../../fixtures/stored/${name}/data`, import.meta.url), dataDir, { recursive: true });
    const store = await openStore({ dataDir }, { journalKey: Buffer.from('unused') });
    onTestFinished(() => store.db.destroy());
    const rows = await unitsOf(store, 'all');
    expect(rows).not.toEqual([]);
    for (const row of rows) {
      const { packet } = await packetOf({ store, packets: new AnswerCache({ max: 1 }) }, { ...row, ...openingOf(row) });
      const terms = termsOf(`${packet.task.toUpperCase()} @${packet.requester.login}`);
      expect((await listUnits(store, { repoIds: [row.repo_id], states: [row.state], terms }, 50)).rows).toContainEqual(
        row,
      );
    }
  },
);
