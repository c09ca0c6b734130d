import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { number } from './figures.mjs';
import { openSite } from './site.mjs';

const step = { step_index: 1, step_type: 'agent_response', state: 'ACTIVE', text_delta: 'Some words. '.repeat(340) };
const update = JSON.stringify({ event: 'step_update', step_update: step });
const result = { status: 'SUCCESS', response: 'Done.', num_turns: 1, usage: { input_tokens: 1, output_tokens: 1 } };

/** Speaks as `agy` does, so that the App parses every event. The offline trial run finds no `answer`, and stays short. */
const script = `
echo '{"event":"init","conversation_id":"one"}'
if [ -e answer ]; then yes '${update}' | head -n ${Math.ceil(200e6 / update.length)}; echo done > answer; fi
echo '${JSON.stringify({ event: 'result', result })}'`;

const megabytes = (value) => `${number(value)} MB`;

/** Resident memory of the `serve` process, with both roles. */
export async function memory(onEnd) {
  const env = {
    COUNTERSIGN_PROGRAMS: JSON.stringify({
      agy: { command: ['/bin/sh', '-c', script, 'sh'], env: { BASE_URL: '{url}' } },
    }),
    GOOGLE_GEMINI_BASE_URL: 'http://127.0.0.1:9',
  };
  const site = await openSite(onEnd, { profile: { agent: 'agy', model: 'gemini-2.5-pro' }, env });
  const { pid } = (await site.serve()).child;
  const read = (field) =>
    (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) * 1024) / 1e6;
  await sleep(5000);
  const idle = read('VmRSS');
  // Resets the kernel's record of the peak.
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
  await site.ask(await site.openPullRequest());
  const peak = read('VmHWM');
  return [
    { figure: 'Memory, idle', measured: megabytes(idle), target: '< 150 MB', met: idle < 150 },
    {
      ...{ figure: 'Peak memory during a 200 MB agent stream', measured: megabytes(peak) },
      ...{ baseline: `idle, ${megabytes(idle)}`, result: `+${megabytes(peak - idle)}` },
      ...{ target: '< +100 MB', met: peak - idle < 100 },
    },
  ];
}
