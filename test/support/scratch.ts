import { chmodSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';

/** A folder that is removed when the current test ends. */
export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'countersign-test-'));
  chmodSync(dir, 0o755);
  onTestFinished(async () => {
    await execa('sh', ['-c', 'chmod -R u+rwX "$0"; rm -rf "$0"', dir], { reject: false });
  });
  return dir;
}
