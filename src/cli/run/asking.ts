import { subjectOf } from '../../core/gate/ledger.ts';
import type { Manifest } from '../../core/manifest.ts';
import type { FrozenPacket } from '../../core/packet.ts';
import { type AttemptHost, type RunnerSettings, runAttempt } from '../../runner/attempt.ts';
import { Paused } from '../../runner/paused.ts';
import { ask, printable } from '../terminal.ts';

/** Runs attempts until one ends, and between them asks at the terminal about the action that paused the last. */
export async function runAsking(frozen: FrozenPacket, settings: RunnerSettings, host: AttemptHost): Promise<Manifest> {
  const allowed = new Set<string>();
  const books = { ...host.books, approved: async ({ id }: { id: string }) => allowed.has(id) };
  const interrupted = new Promise<undefined>((resolve) =>
    host.signal.addEventListener('abort', () => resolve(undefined)),
  );
  const inputEnded = new AbortController();
  const signal = AbortSignal.any([host.signal, inputEnded.signal]);
  for (let attempt = 1; ; attempt++) {
    try {
      return await runAttempt(frozen, settings, { ...host, attempt, books, signal });
    } catch (error) {
      const action = books.ledger().pending?.action;
      if (!(error instanceof Paused) || !action) throw error;
      console.error(printable(`\nThe agent proposes ${action.kind} ${subjectOf(action.args)}\n\n${error.preview}`));
      const answer = await Promise.race([ask('Allow it? Type y, or else why not: '), interrupted]);
      if (host.signal.aborted) process.stdin.destroy();
      if (answer === undefined) inputEnded.abort();
      if (/^y(es)?$/i.test(answer ?? '')) allowed.add(action.id);
      else
        await books.record({
          type: 'intent-dropped',
          id: action.id,
          reason: `The person at the terminal refused it. ${answer ?? ''}`,
        });
    }
  }
}
