import type { Command } from 'commander';
import { WorkError } from '../../formats/errors.ts';
import { printable } from '../../messages/markdown/defuse.ts';
import { questionLines } from '../../messages/operator.ts';
import { describeEvent } from '../../messages/page/timeline.ts';
import { findUnit } from '../../store/units.ts';
import { withStore } from '../settings/store.ts';
import { unitRecord } from '../unit-record.ts';

export function define(command: Command): void {
  command
    .argument('<unit>')
    .option('--json', 'print the unit with all its events as one JSON value')
    .action(async (id: string, { json }: { json?: boolean }) => {
      const record = await withStore(async (store) => {
        const row = await findUnit(store, id.toLowerCase());
        if (!row) throw new WorkError(`There is no unit ${id}. \`countersign units\` lists them.`);
        return unitRecord(store, row);
      });
      if (json) return console.log(JSON.stringify(record, null, 2));
      console.log(
        `Unit ${record.unit} is ${record.state}: ${record.profile} on ${record.repo}#${record.pr}, for ${record.requester}`,
      );
      if (record.damage !== null)
        throw new WorkError(`Its journal is damaged: ${record.damage}. Retry it on the pull request.`);
      console.log(`Task: ${JSON.stringify(record.task.slice(0, 300))}`);
      const skipped = record.checks.flatMap(({ name, skipped }) => (skipped ? name : []));
      console.log(skipped.length > 0 ? `Skipped checks: ${skipped.join(', ')}\n` : '');
      for (const { at, ...event } of record.events) {
        const line = describeEvent(event, record.feedback);
        if (line) console.log(`${at.slice(0, 19).replace('T', ' ')}  ${line}`);
      }
      if (record.ciWarnings.length > 0) console.log(`\n${printable(record.ciWarnings.join('\n'))}`);
      if (record.question) console.log(`\n${questionLines(record.unit, record.question)}`);
    });
}
