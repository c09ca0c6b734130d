import type { Artifact, Progress } from '../core/manifest.ts';
import type { Purse } from '../core/usage.ts';

/** What an attempt needs from its caller. */
export type AttemptHost = {
  attempt: number;
  generation: number;
  /** A trusted git directory that holds every commit the packet names. It is only read. */
  source: string;
  /** Ends the attempt with the outcome `cancelled`. */
  signal: AbortSignal;
  purse: Purse;
  save(bytes: Uint8Array): Promise<Artifact>;
  load(artifact: Artifact): Promise<Uint8Array>;
  progress(progress: Progress): void;
};
