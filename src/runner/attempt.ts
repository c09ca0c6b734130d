import { gunzipSync } from 'node:zlib';
import { readTranscript } from '../agents/transcript.ts';
import type { Manifest } from '../core/manifest.ts';
import type { FrozenPacket } from '../core/packet.ts';
import { changesFiles } from '../core/policy/schema.ts';
import { findSecrets } from '../git/secrets.ts';
import { SandboxUnavailable } from '../sandbox/request.ts';
import { prepareAgent } from './agent-turn.ts';
import { type AttemptHost, type Bench, type Ending, Halt, openBench, usedSoFar } from './bench.ts';
import { report } from './read-only.ts';
import type { RunnerSettings } from './settings.ts';
import { packTranscript } from './transcript.ts';
import { refresh, work } from './work.ts';

export type { AttemptHost, RunnerSettings };

/** Packet in, manifest out. A fault of the unit is an outcome; a fault of the host throws, and so does `Paused`. */
export async function runAttempt(frozen: FrozenPacket, settings: RunnerSettings, host: AttemptHost): Promise<Manifest> {
  const bench = await openBench(frozen, settings, host);
  try {
    const ending = await perform(bench).catch((error) => endingOf(error, host));
    await settle(bench, host.signal.aborted ? cancelled : ending);
    const { outcome, failure } = host.signal.aborted ? cancelled : ending;
    return {
      version: 1,
      unit: frozen.packet.unit,
      packet: frozen.digest,
      policy: frozen.packet.policy.digest,
      attempt: host.attempt,
      outcome,
      failure,
      ...bench.draft,
      ...usedSoFar(bench),
      sandboxed: settings.sandbox.isolated,
    };
  } finally {
    await bench.close();
    // Nobody need wait for this. What it fails to remove counts as abandoned, and is removed later.
    const removed = bench.folder.remove({ atLeisure: !host.signal.aborted }).catch(() => {});
    if (host.signal.aborted) await removed;
  }
}

const cancelled: Ending = { outcome: 'cancelled', failure: { cause: 'The attempt was cancelled.', output: '' } };

async function perform(bench: Bench): Promise<Ending> {
  const { packet, rules, settings } = bench;
  if (packet.previous?.reason === 'refresh') return refresh(bench);
  // Before anything is spent: a critic with no key would otherwise be found only after the work.
  for (const profile of [rules.profile, ...Object.values(rules.critics)]) {
    const prepared = prepareAgent(settings.agents, profile);
    if ('cause' in prepared) throw new Halt({ outcome: 'agent-failed', output: '', ...prepared });
  }
  if (rules.profile.tools === 'governed') return (await import('./governed/work.ts')).governedWork(bench);
  return changesFiles(rules.profile) ? work(bench) : report(bench);
}

function endingOf(error: unknown, { signal }: AttemptHost): Ending {
  if (signal.aborted) return cancelled;
  if (error instanceof Halt) return error.ending;
  if (!(error instanceof SandboxUnavailable)) throw error;
  return { outcome: 'setup-failed', failure: { cause: error.message, output: '', remedy: error.remedy } };
}

/** A transcript's text with JSON's escapes undone, since a key spans lines. */
const wordsOf = (jsonLines: string): string =>
  readTranscript(jsonLines)
    .map(({ text, event }) => text ?? JSON.stringify(event ?? '').replace(/\\+[nrt"]/g, '\n'))
    .join('\n');

/** Completes the draft, and takes out what an attempt that ended this way may not hand back. */
async function settle(bench: Bench, { outcome }: Ending): Promise<void> {
  const { draft, agents, host, restored, note } = bench;
  agents.notes().forEach(note);
  const unsafe = outcome === 'unsafe-change';
  if (unsafe || outcome === 'cancelled') Object.assign(draft, { change: null, checks: [], critics: [], session: null });
  // An agent that wrote a secret has usually said it too.
  const holdsSecret = async (text: string) => (await findSecrets('text', text)).length > 0;
  if (unsafe && (await holdsSecret(draft.lastMessage))) draft.lastMessage = '';
  if (unsafe && draft.plan && (await holdsSecret(draft.plan))) draft.plan = null;
  // A cancelled attempt may have lost its right to store anything.
  if (outcome === 'cancelled') return;
  const parts = [...(await Promise.all(restored?.transcripts.map(host.load) ?? [])), await packTranscript(bench)];
  const packed = Buffer.concat(parts.filter((part) => part !== null));
  if (packed.length === 0) return;
  if (unsafe && (await holdsSecret(wordsOf(gunzipSync(packed).toString())))) {
    note('The transcript was not kept, because it holds what looks like a secret.');
  } else draft.transcript = await host.save(packed);
}
