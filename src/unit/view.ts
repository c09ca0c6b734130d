import type { Progress } from './manifest.ts';
import type { Covered, Packet } from './packet.ts';
import type { Unit } from './state.ts';

/** A commit that a unit's signature covers. `view` is its own unit's, or null if that no longer offers the commit. */
export type CoveredView = Pick<Covered, 'unit' | 'commit'> & { landed: boolean; view: UnitView | null };

/** Everything that a rendering of a unit may show. */
export type UnitView = {
  unit: Unit;
  /** The current packet. */
  packet: Packet;
  /** The patch of `unit.manifest.change`, up to the preview limit; empty without one. */
  patch: string;
  /** The same for `unit.manifest.since`. */
  patchSince?: string;
  /** While a higher unit of a stack awaits approval: the commits beneath it, lowest first. */
  beneath?: CoveredView[];
  /** While an attempt runs. `reconnecting` means that its runner has missed heartbeats and its lease still lasts. */
  progress: (Progress & { elapsedMs: number; reconnecting: boolean }) | null;
  /** Under `reviewers: [codeowners]`: each list of owners from which someone must still approve. */
  owedOwners: string[][];
  /** Under `ci: true`: what the repository's own CI says of the candidate, or said last while that could be signed. */
  ci: { name: string; status: 'pending' | 'passed' | 'failed' | 'cancelled'; url: string | null }[];
  repository: { name: string; url: string; cloneUrl: string; private: boolean };
  /** The pull request's branch, or for an issue the default one. */
  headRef: string;
  /** The operator lets agents run with no sandbox. */
  unsandboxed: boolean;
  /** It is shown on the unit's page, where no list and nobody's text is cut short. */
  whole?: boolean;
  /** `sign` is the page again, if one can sign there. */
  links: { check: string | null; page: string | null; sign?: string | null };
};
