import { z } from 'zod';
import { Count, Digest, ObjectId } from '../formats/json.ts';
import { RelativePath } from '../formats/paths.ts';
import { RasterType } from '../formats/picture.ts';
import { Usage } from './spend/usage.ts';
import { ThreadReply } from './thread-replies.ts';

export const Outcome = z.enum([
  'verified',
  'reported',
  'no-change',
  'asked',
  'interrupted',
  'verify-failed',
  'out-of-scope',
  'unsafe-change',
  'agent-failed',
  'evidence-invalid',
  'setup-failed',
  'budget-exhausted',
  'timed-out',
  'cancelled',
]);
export type Outcome = z.infer<typeof Outcome>;

/** Names stored bytes. */
export const Artifact = z.strictObject({ sha256: Digest, size: Count });
export type Artifact = z.infer<typeof Artifact>;

/** What any runner needs to go on with an agent's conversation. With no `session`, the agent starts a new one. */
export const Resumable = z.strictObject({ conversation: z.string(), session: Artifact.nullable() });
export type Resumable = z.infer<typeof Resumable>;

export const Review = z.strictObject({
  version: z.literal(1),
  verdict: z.enum(['approve', 'comment', 'request-changes']),
  summary: z.string().optional(),
  findings: z.array(
    z
      .strictObject({
        path: RelativePath,
        /** With it, the finding and its suggestion cover the lines from here to `line`. */
        startLine: z.int().positive().optional(),
        line: z.int().positive(),
        severity: z.enum(['info', 'warning', 'error']),
        message: z.string().min(1),
        suggestion: z.string().optional(),
      })
      .refine(({ startLine, line }) => (startLine ?? line) <= line, {
        path: ['startLine'],
        error: 'must not be greater than `line`, which is the last line of the range',
      }),
  ),
  /** The ids of an earlier review's findings that no longer hold. */
  fixed: z.array(z.string()).optional(),
});
export type Review = z.infer<typeof Review>;

export const CheckResult = z.strictObject({
  name: z.string(),
  command: z.string(),
  dir: z.string().optional(),
  passed: z.boolean(),
  /** It did not run, because the change touches nothing that its `when` matches. It has neither passed nor failed. */
  skipped: z.literal(true).optional(),
  /** Null if it was killed or skipped. */
  exitCode: z.int().nullable(),
  durationMs: Count,
  /** The end of its output. */
  output: z.string(),
  /** For a failed check: whether it fails without the change too. Null if that was not tried. */
  failsOnBase: z.boolean().nullable(),
  /** It passed only after a failure. */
  flaky: z.literal(true).optional(),
  required: z.literal(false).optional(),
  /** As its report counts them. */
  tests: z.strictObject({ passed: Count, failed: Count, skipped: Count }).optional(),
  /** The first tests that failed. For a flaky check, in the try before it passed. */
  failing: z.array(z.strictObject({ name: z.string(), message: z.string() })).optional(),
});
export type CheckResult = z.infer<typeof CheckResult>;

export type CheckStatus = Pick<CheckResult, 'passed' | 'skipped' | 'required'>;

export const hasFailed = ({ passed, skipped }: CheckStatus): boolean => !passed && !skipped;

/** Whether this result keeps a change from being offered. */
export const blocks = (check: CheckStatus): boolean => hasFailed(check) && check.required !== false;

export const areVerifying = (checks: readonly CheckStatus[]): boolean =>
  checks.some(({ required }) => required !== false) && !checks.some(blocks);

/** A reason, found by the host, to doubt that passing checks mean what they seem to. `message` is one plain sentence. */
export const Concern = z.strictObject({
  /** The gravest first. */
  kind: z.enum([
    'old-tests-fail',
    'tests-missing',
    'files-rewritten',
    'harness-changed',
    'not-covered',
    'not-gathered',
  ]),
  message: z.string(),
});
export type Concern = z.infer<typeof Concern>;

/** What the host found out about a change whose checks passed. */
export const Evidence = z.strictObject({
  concerns: z.array(Concern),
  /** Whether the change's own tests fail without the rest of it. Null if it has none, or that is not known. */
  proof: z.strictObject({ failsWithout: z.boolean().nullable() }),
  /** What else it saw, in plain sentences. */
  facts: z.array(z.string()),
});
export type Evidence = z.infer<typeof Evidence>;

/** A stored image. `type` is told by its content. */
export const Picture = z.strictObject({ type: RasterType, width: Count, height: Count, content: Artifact });
export type Picture = z.infer<typeof Picture>;

/** A side is null if it does not exist or was left out. */
const PicturePair = z.strictObject({ path: z.string(), before: Picture.nullable(), after: Picture.nullable() });

/** In the order in which pictures are shown. With `uncompared`, what the base draws is not known. */
export const PictureStatus = z.enum(['changed', 'new', 'gone', 'uncompared', 'same']);
export type PictureStatus = z.infer<typeof PictureStatus>;

/** What the checks drew with a change and without it. The counts include pictures that are not shown. */
export const Pictures = z.strictObject({
  total: Count,
  changed: Count,
  uncompared: Count,
  /** One that is the same has only `after`. */
  shown: z.array(PicturePair.extend({ check: z.string(), status: PictureStatus })),
  /** What is left out or in doubt, in plain sentences. */
  notes: z.array(z.string()),
});
export type Pictures = z.infer<typeof Pictures>;

/** What a reader of a file's diff would miss. With `nul`, git would call the file binary, and it is shown as text. */
const Unseen = z.enum(['executable', 'not-executable', 'link', 'not-link', 'line-ends', 'nul', 'turned-binary']);
export type Unseen = z.infer<typeof Unseen>;

/** A path that git could not merge. `kind` is in git's words, and `result` says whose version the change has. */
export const MergeConflict = z.strictObject({
  path: z.string(),
  kind: z.string(),
  result: z.enum(['ours', 'theirs', 'deleted', 'edited']),
});
export type MergeConflict = z.infer<typeof MergeConflict>;

/**
 * The workspace's final tree, as a commit on the base. It is a candidate only if the outcome is `verified`. For a merge,
 * `files` and `patch` are what it adds to git's own.
 */
export const Change = z.strictObject({
  commit: ObjectId,
  tree: ObjectId,
  /** Equal for two changes that make the same edits on different bases. */
  patchId: z.string(),
  /** Every changed path. Line counts are null for a binary file. */
  files: z.array(
    z.strictObject({
      path: z.string(),
      status: z.enum(['added', 'modified', 'deleted', 'renamed']),
      from: z.string().optional(),
      added: Count.nullable(),
      removed: Count.nullable(),
      unseen: z.array(Unseen).optional(),
    }),
  ),
  /** Set for a merge. */
  conflicts: z.array(MergeConflict).optional(),
  /** Both versions of the first files that look like images. */
  images: z.array(PicturePair).optional(),
  /** The patch, up to the preview limit. */
  patch: Artifact,
  /** A git pack of the objects that the commit adds to the base. */
  pack: Artifact,
});
export type Change = z.infer<typeof Change>;

/** How a change differs from the version before it. The host finds that with git. */
export const Comparison = z.strictObject({
  /** The tree of the version before, made again on this change's base. `files` differ from it. */
  from: ObjectId,
  files: Change.shape.files,
  /** Paths that only the version before changed, and those that only this one does. */
  dropped: z.array(z.string()),
  joined: z.array(z.string()),
  /** Where the version before does not fit the base any more, so that `from` has conflict markers. */
  conflicts: z.array(z.string()),
});
export type Comparison = z.infer<typeof Comparison>;

/** What an agent waits to have answered, in its own words. */
export const Question = z.strictObject({ kind: z.enum(['question', 'plan']), text: z.string().min(1) });
export type Question = z.infer<typeof Question>;

/** What an attempt hands back. */
export const Manifest = z.strictObject({
  version: z.literal(1),
  unit: z.string(),
  packet: Digest,
  policy: Digest,
  attempt: Count,
  outcome: Outcome,
  /** Why it did not end well: the facts, the end of the relevant output, and a remedy if the cause has its own. */
  failure: z
    .strictObject({
      cause: z.string(),
      output: z.string(),
      remedy: z.string().optional(),
      /** The model's provider was down, or refused the key, so the failure says nothing about the agent. */
      outage: z.literal(true).optional(),
    })
    .nullable(),
  /** Set if the outcome is `asked`. */
  question: Question.optional(),
  change: Change.nullable(),
  /** Set if the packet names a version before. `patch` is cut at the preview limit. */
  since: Comparison.extend({ patch: Artifact, images: Change.shape.images }).optional(),
  checks: z.array(CheckResult),
  /** Absent unless the checks passed and the profile asks for it. */
  evidence: Evidence.optional(),
  /** Absent unless a check with `pictures` ran on the change. */
  pictures: Pictures.optional(),
  agent: z.strictObject({
    name: z.string(),
    version: z.string().nullable(),
    model: z.string().nullable(),
    conversation: z.string().min(1),
  }),
  usage: Usage,
  turns: Count.nullable(),
  durationMs: Count,
  repairs: Count,
  lastMessage: z.string(),
  plan: z.string().nullable(),
  answer: z.string().nullable(),
  review: Review.nullable(),
  /** Absent if there are none. */
  replies: z.array(ThreadReply).min(1).optional(),
  /** What each critic still had to say about the final tree. */
  critics: z.array(z.strictObject({ profile: z.string(), review: Review })),
  setup: z.enum(['none', 'ran', 'cached', 'failed']),
  /** How setup failed on the base, after which the agent worked without its result. */
  setupFailure: z.strictObject({ cause: z.string(), output: z.string(), remedy: z.string().optional() }).optional(),
  /** Every package of the policy's `toolchain`, as `name=version=build`. */
  toolchain: z.array(z.string()).optional(),
  refusedHosts: z.array(z.string()),
  /** Things a reviewer should know that fail nothing, such as a cost that the agent reported differently. */
  notes: z.array(z.string()),
  /** For each concern, fact or note that names only three of many files or tests: the names. Absent if there is none. */
  wholeLists: z
    .array(z.strictObject({ sentence: z.string(), names: z.array(z.string()), count: z.number() }))
    .optional(),
  sandboxed: z.boolean(),
  /** Gzipped JSON Lines. */
  transcript: Artifact.nullable(),
  /** What the agent needs to resume its conversation. */
  session: Artifact.nullable(),
});
export type Manifest = z.infer<typeof Manifest>;

/** The name only spares reading every binary file. What is shown goes by the content. */
export const looksLikeImage = ({ path, added }: Change['files'][number]): boolean =>
  added === null && /\.(a?png|jpe?g|gif|webp)$/i.test(path);

export const picturesOf = ({ change, since, pictures }: Manifest): Picture[] =>
  [...(pictures?.shown ?? []), ...(change?.images ?? []), ...(since?.images ?? [])]
    .flatMap(({ before, after }) => [before, after])
    .filter((picture) => picture !== null);

export const artifactsOf = ({ change, since, transcript, session }: Manifest): Artifact[] =>
  [change?.patch, change?.pack, since?.patch, transcript, session].filter((artifact) => artifact != null);

/** A failed setup that neither the outcome tells nor the change has mended, so that checks could run. Older manifests have no details. */
export function failedSetupOf({ outcome, checks, setup, setupFailure }: Manifest): Manifest['setupFailure'] {
  if (checks.length > 0 || outcome === 'reported' || outcome === 'setup-failed') return undefined;
  const hadAgent = outcome === 'no-change' || outcome === 'agent-failed';
  return setupFailure ?? (setup === 'failed' && hadAgent ? { cause: '', output: '' } : undefined);
}

/** Both ends of a rename count, and so does a conflict that was left as git had it. */
export const changedPaths = ({ files, conflicts = [] }: Pick<Change, 'files' | 'conflicts'>): string[] => [
  ...new Set([
    ...files.flatMap(({ path, from }) => (from === undefined ? [path] : [from, path])),
    ...conflicts.map(({ path }) => path),
  ]),
];

/** What a running attempt is doing now. */
export const Progress = z.strictObject({ phase: z.string(), activity: z.string(), usage: Usage });
export type Progress = z.infer<typeof Progress>;

/** The checks and the evidence as commands print them in JSON, with nothing left to a default. */
export const verificationOf = (manifest: Pick<Manifest, 'checks' | 'evidence'> | null) => ({
  checks: (manifest?.checks ?? []).map((check) => ({
    ...check,
    skipped: !!check.skipped,
    flaky: !!check.flaky,
    required: check.required ?? true,
  })),
  concerns: manifest?.evidence?.concerns ?? [],
  proof: manifest?.evidence?.proof ?? { failsWithout: null },
});
