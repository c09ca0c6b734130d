import { existsSync, renameSync } from 'node:fs';
import type { Command } from 'commander';
import { UsageError } from '../../core/errors.ts';
import { plural } from '../../core/text.ts';
import { generateAttestationKey, keyId, loadAttestationKey } from '../../signing/app-key.ts';
import { changeKeys, keyFiles, keyFrom } from '../../store/keys.ts';
import { lockDataDir } from '../../store/sqlite.ts';
import { dataDir } from '../settings/read.ts';
import { isKeyGiven, journalKeyBytes, keySetting, newJournalKey, withStore } from '../settings/store.ts';

export function define(command: Command): void {
  command
    .argument('<key>', 'journal or attestation; stop the App, or every node of a fleet, first')
    .action(async (which: string) => {
      if (which !== 'journal' && which !== 'attestation')
        throw new UsageError('Name the key to replace: journal or attestation.');
      const file = keyFiles(dataDir())[which];
      // On disk before the store depends on it, and taken up again if this is interrupted.
      const draft = `${file}.next`;
      await withStore(async (store) => {
        const unlock = lockDataDir(dataDir());
        try {
          const next = keyFrom(draft, which === 'journal' ? newJournalKey : generateAttestationKey);
          const change =
            which === 'journal'
              ? { journalKey: journalKeyBytes(next) }
              : { attestationKeyId: keyId(loadAttestationKey(next)) };
          const events = await changeKeys(store, change);
          if (existsSync(file)) renameSync(file, `${file}.until-${Date.now()}`);
          renameSync(draft, file);
          console.log(`The new ${which} key is in ${file}.`);
          if (which === 'journal')
            console.log(
              `${plural(events, 'event')} now bear it. Links to unit pages that were made before no longer open.`,
            );
          else console.log('Keep the public half of the old key: earlier attestations verify only with it.');
          if (isKeyGiven(which))
            console.log(`Set ${keySetting[which]} to that file's content before you start any node.`);
        } finally {
          unlock();
        }
      });
    });
}
