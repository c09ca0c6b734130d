import { randomUUID } from 'node:crypto';
import { mkdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { removeTree } from '../process/files.ts';
import { fillClone, type Owner } from './private-clone.ts';
import { borrowObjects } from './repository.ts';

type SpareOptions = {
  /** A folder for this process alone, on the workspaces' file system. It is removed by `close`. */
  dir: string;
  owner?: Owner;
  /** Default 3: for the agent, for the base's run and for the checks. */
  perRepository?: number;
  /** Default 24. The oldest go first. */
  total?: number;
  /** How long after a clone its replacement starts, so as not to slow the unit that took it. Default 1 s. */
  refillDelayMs?: number;
  onError?: (error: unknown) => void;
};

type Spare = { source: string; commit: string; dir: string; orderedAt: number; made: Promise<boolean> };

export const stockedRepositories = 8;

/** Clones made beforehand. Each is handed out once and never comes back. */
export type Spares = ReturnType<typeof createSpares>;

export function createSpares(options: SpareOptions) {
  const { dir, owner, perRepository = 3, total = 3 * stockedRepositories, refillDelayMs = 1000, onError } = options;
  const closing = new AbortController();
  const { signal } = closing;
  const pending = new Set<Promise<unknown>>();
  let spares: Spare[] = [];
  let lastMade: Promise<unknown> = Promise.resolve();

  function inBackground(work: Promise<unknown>): Promise<boolean> {
    const settled = work.then(
      () => true,
      (error) => {
        if (!signal.aborted) onError?.(error);
        return false;
      },
    );
    pending.add(settled);
    return settled.finally(() => pending.delete(settled));
  }

  /** True for only one caller. */
  function claim(spare: Spare): boolean {
    const there = spares.includes(spare);
    spares = spares.filter((other) => other !== spare);
    return there;
  }

  function discard(spare: Spare | undefined): void {
    if (spare && claim(spare)) void inBackground(spare.made.then(() => removeTree(spare.dir)));
  }

  function add(source: string, commit: string): void {
    const home = join(dir, randomUUID());
    // One at a time, which leaves the other cores to the units that are running.
    const made = inBackground(
      lastMade.then(async () => {
        if (!spares.includes(spare)) return;
        begun.add(spare);
        await make(source, commit, home);
      }),
    );
    const spare = { source, commit, dir: home, orderedAt: Date.now(), made };
    lastMade = made;
    spares.push(spare);
    void made.then((ok) => ok || discard(spare));
  }
  const begun = new WeakSet<Spare>();

  async function make(source: string, commit: string, home: string): Promise<void> {
    signal.throwIfAborted();
    await mkdir(home, { recursive: true, mode: 0o711 });
    const contents = { head: commit, tree: commit, commits: [commit], shallow: [commit] };
    await fillClone(borrowObjects(source, join(home, 'host')), join(home, 'clone'), contents, {
      owner,
      signal,
      background: true,
    });
  }

  /** Keeps spares of `source` at `commit`. They go only to units whose history holds that commit. */
  function warm(source: string, commit: string): void {
    if (signal.aborted) return;
    const own = () => spares.filter((spare) => spare.source === source);
    for (let n = own().length; n < perRepository; n++) add(source, commit);
    // If none is at this commit, they may all be of use to nobody, as after a force-push.
    if (own().length > 0 && !own().some((spare) => spare.commit === commit)) {
      discard(own()[0]);
      add(source, commit);
    }
    while (spares.length > total) discard(spares[0]);
  }

  /** Resolves once nothing is being made or removed. */
  async function idle(): Promise<void> {
    while (pending.size > 0) await Promise.all(pending);
  }

  return {
    warm,
    idle,
    warmSoon(source: string, commit: string): void {
      void inBackground(sleep(refillDelayMs, undefined, { signal }).then(() => warm(source, commit)));
    },
    /** Moves a spare that `maySee` allows to `to`, and returns its commit. Those from before `notBefore` go. */
    async take(source: string, to: string, maySee: (commit: string) => Promise<boolean>, notBefore = 0) {
      spares.filter((spare) => spare.source === source && spare.orderedAt < notBefore).forEach(discard);
      // One that is being made is done sooner than a clone that is begun now.
      for (const spare of spares.filter((spare) => spare.source === source && begun.has(spare))) {
        if (!(await maySee(spare.commit)) || !(await spare.made) || !claim(spare)) continue;
        try {
          await rename(join(spare.dir, 'clone'), to);
          return spare.commit;
        } catch (error) {
          onError?.(error);
        } finally {
          void inBackground(sleep(refillDelayMs, undefined, { signal }).then(() => removeTree(spare.dir)));
        }
      }
      return undefined;
    },
    async close(): Promise<void> {
      closing.abort();
      spares = [];
      await idle();
      await removeTree(dir);
    },
  };
}
