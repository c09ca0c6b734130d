import type { EgressCeiling } from '../gateway/egress-rules.ts';
import type { Registry } from '../gateway/registry/rules.ts';
import type { Spares } from '../git/spares.ts';
import type { ImageRegistries } from '../sandbox/image/registries.ts';
import type { SandboxSettings } from '../sandbox/request.ts';
import type { AgentSettings } from './turn/program.ts';
import type { RunQueue } from './verify/queue.ts';

/** The operator's part of every attempt. */
export type RunnerSettings = {
  dataDir: string;
  agents: AgentSettings;
  sandbox: SandboxSettings;
  egress: EgressCeiling;
  /** Private package registries, by name. */
  registries?: Record<string, Registry> | undefined;
  images?: ImageRegistries | undefined;
  /** The authorities that sandboxes trust, as PEM. */
  certificates(): string;
  /** The conda channel of every `toolchain`, by name or URL. Null turns toolchains off. */
  toolchainChannel: string | null;
  /** Most that toolchains, images and the cached results of setup may take on disk. */
  cacheBytes: number;
  /** False makes plain copies even where overlays work. */
  overlays: boolean;
  /** Shared by all attempts of this process. */
  runQueue: RunQueue;
  /** A process that runs many attempts keeps clones ready. See `startRunner`. */
  spares?: Spares;
};
