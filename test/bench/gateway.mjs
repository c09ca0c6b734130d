import { readFileSync } from 'node:fs';
import { startScriptedModel } from '../../dist/gateway/scripted-model.js';
import { run } from '../../dist/process/run.js';
import { median, ms } from './figures.mjs';
import { openSite } from './site.mjs';

const client = new URL('first-byte.mjs', import.meta.url).pathname;
const model = 'claude-sonnet-4-6';

/** The whole way from inside a sandbox: its forwarder, the gateway, and the reservation of spend in the store. */
export async function gateway(onEnd) {
  const provider = await startScriptedModel(() => ({ text: 'Done.' }));
  onEnd(provider.close);
  const env = { ANTHROPIC_BASE_URL: provider.url, ANTHROPIC_API_KEY: 'made-up-key' };
  const profile = { agent: 'command', provider: 'anthropic', model, run: 'node client.mjs > answer' };
  const site = await openSite(onEnd, { profile, env, files: { 'client.mjs': readFileSync(client) } });
  await site.serve();
  const [direct, through] = [[], []];
  for (let round = 0; round < 3; round++) {
    const { stdout } = await run(process.execPath, [client], { env: { ...env, COUNTERSIGN_MODEL: model } });
    direct.push(...JSON.parse(stdout));
    through.push(...JSON.parse((await site.ask(await site.openPullRequest())).answer));
    await site.rest();
  }
  const addedMs = median(through) - median(direct);
  return [
    {
      ...{ figure: 'Time to first byte through the gateway', measured: ms(median(through), 1) },
      ...{ baseline: `direct, ${ms(median(direct), 1)}`, result: `+${ms(addedMs, 1)}` },
      ...{ target: '< +5 ms', met: addedMs < 5 },
    },
  ];
}
