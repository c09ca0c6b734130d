import { execa } from 'execa';
import { expect, test } from 'vitest';

const built = (file) => new URL(`../../dist/${file}`, import.meta.url);

test('a signal that comes while a child process runs is heard, and ends nothing by itself', async () => {
  const code = `
    const { untilSignalled } = await import('${built('cli/signals.js')}');
    const { run } = await import('${built('process/run.js')}');
    const signalled = untilSignalled();
    const { exitCode } = await run('sh', ['-c', 'kill -TERM $PPID; sleep 0.5']);
    console.log(await signalled, exitCode);`;
  expect((await execa(process.execPath, ['--input-type=module', '-e', code])).stdout).toBe('SIGTERM 0');
});
