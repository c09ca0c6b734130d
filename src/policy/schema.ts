import ms, { type StringValue } from 'ms';
import { z } from 'zod';
import { ObjectId } from '../formats/json.ts';
import { isCanonicalPath } from '../formats/paths.ts';
import { added } from './added-keys.ts';
import { Branches, type BranchPin } from './branches.ts';
import { Services } from './services.ts';

export const agentNames = ['claude', 'codex', 'gemini', 'grok', 'opencode', 'hermes', 'agy', 'acp', 'command'] as const;
export type AgentName = (typeof agentNames)[number];

const permissionNames = ['workspace.read', 'workspace.write', 'tests.run'] as const;
export type Permission = (typeof permissionNames)[number];

export const roleNames = ['write', 'maintain', 'admin'] as const;

export const efforts = ['low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof efforts)[number];

export const Phase = z.enum(['plan', 'work', 'review', 'answer']);
export type Phase = z.infer<typeof Phase>;

/** "72h", "30m" or "7d" in milliseconds; undefined for anything else, a bare number included. */
export const durationMs = (text: string): number | undefined =>
  /^\d[\d.]{0,9} ?[a-z]{1,12}$/i.test(text) ? ms(text as StringValue) || undefined : undefined;

export const Name = z.string().regex(/^[A-Za-z0-9][\w-]{0,39}$/, 'must be up to 40 letters, digits, "-" or "_"');
const Script = z.string().trim().min(1, 'must not be empty');
const Positive = z.int().positive();
const globAfter = (lead: RegExp) =>
  z
    .string()
    .overwrite((pattern) => pattern.replace(/^(!?)\.\//, '$1').replace(/(?<=.)\/$/, '/**'))
    .refine(
      (pattern) => isCanonicalPath(pattern.replace(lead, '')),
      'must be relative to the repository, with no "..", no empty segment and no leading slash',
    );
const Glob = globAfter(/^!/);
const Globs = z.array(Glob);
const Folder = z
  .string()
  .overwrite((path) => path.replace(/^\.\/(?=.)/, '').replace(/(?<=.)\/$/, ''))
  .refine(
    (path) => path === '.' || (isCanonicalPath(path) && !/[*\\\n]/.test(path)),
    'must be one folder of the repository, such as apps/web, with no "..", "*", backslash or leading slash',
  );
const Hosts = z.array(
  z
    .string()
    .toLowerCase()
    .regex(
      /^(\*\.)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?$/,
      'must be a host such as packages.example.com, not a URL',
    ),
);
/** With no channel, URL or file, so that only the operator's channel can serve it. */
const Package = z
  .string()
  .toLowerCase()
  .overwrite((spec) =>
    spec
      .trim()
      .replace(/@| +(?=\d)/, '=')
      .replace(/ /g, ''),
  )
  .regex(/^[a-z0-9_][\w.-]*([=<>!~][\w.*=<>!~,|+]+)?$/, 'must be a package with an optional version, such as nodejs=22')
  .refine((spec) => !/\.(conda|tar\.bz2|ya?ml|txt)$/.test(spec), 'must be a package, not a file');
export const RegistryName = z
  .string()
  .toLowerCase()
  .regex(/^[a-z0-9][\w-]{0,39}$/, 'must be a name of up to 40 letters, digits, "-" or "_", not a URL');

const Image = z
  .string()
  .trim()
  .max(400)
  .regex(
    /^(localhost|[a-z0-9][a-z0-9-]*((\.[a-z0-9-]+)+|(?=:)))(:\d{1,5})?(\/[a-z0-9]+([._-]+[a-z0-9]+)*)+(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$/,
    "must start with its registry's host, as in images.example.com/ci:1.4, and may end in @sha256: and a digest",
  );

export const Extends = z
  .string()
  .trim()
  .regex(
    /^(?!\.\.?$)[\w.-]{1,100}$/,
    'must be the name of a repository of the same owner, such as .github, with no owner',
  );

const Env = z.record(
  z.string().regex(/^[A-Za-z_]\w*$/, 'must be a variable name such as NODE_ENV'),
  // The parser hands over a number or a boolean as it was typed, so that 3.10 does not become 3.1.
  z.string().meta({ type: ['string', 'number', 'boolean'] }),
);
const people = (words: readonly string[]) =>
  z
    .array(
      z
        .string()
        .toLowerCase()
        .regex(
          new RegExp(`^(${words.join('|')}|@[\\w-]+(/[\\w.-]+)?)$`),
          `must be ${words.join(', ')}, "@user" or "@org/team"`,
        ),
    )
    .min(1);
const Requesters = people([...roleNames, 'codeowners']);
const Bots = z.array(
  z
    .string()
    .toLowerCase()
    .regex(/^[\w-]+\[bot\]$/, 'must be a login such as "renovate[bot]"'),
);

const CheckKeys = z.strictObject({
  run: Script.describe('The `sh` script.'),
  dir: Folder.optional().describe("The folder in which it runs. Default: the repository's root."),
  when: Globs.min(1).optional().describe('Globs. It runs only if the change touches a match. Default: always.'),
  report: globAfter(/^(!|(\.\.\/)+)/)
    .optional()
    .describe(
      'Glob of the JUnit XML that the script writes, relative to `dir`. A `.libtest` file holds the output of `cargo test`.',
    ),
  pictures: globAfter(/^(\.\.\/)+/)
    .optional()
    .describe(
      "Glob of the [pictures](#pictures) that the script writes, relative to `dir`. They are shown beside the base's.",
    ),
  retries: z
    .int()
    .min(0)
    .max(5)
    .optional()
    .describe('Further tries after a failure. A later pass is shown as flaky. Default: 0.'),
  required: z.boolean().optional().describe('With `false`, the result is shown and gates nothing. Default: `true`.'),
});

const Budget = z.strictObject({
  usd: z.number().positive().default(5).describe('Most that one unit may spend on models, over all its attempts.'),
  tokens: Positive.optional().describe(
    'Most tokens that one unit may use. If it is set, a model with no known price is bounded by this alone, and not by `usd` at a stand-in price.',
  ),
  minutes: z.number().positive().max(1440).default(30).describe('Time limit of an attempt, with setup and checks.'),
  repairs: z.int().min(0).max(20).default(2).describe('How often the agent may try again after a failed check.'),
  steps: Positive.default(100).describe('Governed profiles: most actions executed.'),
  proposals: Positive.optional().describe('Governed profiles: most actions proposed. Default: 1.5 times `steps`.'),
});

const skillsIn = (phase: Phase) => z.array(Name).optional().describe(`The skills of the ${phase} phase.`);
const SkillsByPhase = z.strictObject({
  plan: skillsIn('plan'),
  work: skillsIn('work'),
  review: skillsIn('review'),
  answer: skillsIn('answer'),
});

export const Profile = z.strictObject({
  agent: z.enum(agentNames).describe('The program that does the work.'),
  description: z.string().max(200).optional().describe('One line for `/agent help`.'),
  model: z.string().min(1).optional().describe("The model. Default: the agent's, as listed in agents.md."),
  provider: Name.optional().describe("Whose API serves the model. Default: the agent's own."),
  effort: z
    .enum(efforts)
    .optional()
    .describe('How hard the model should think, as far as [the agent](agents.md) goes.'),
  run: Script.optional().describe('For `command`: the `sh` script to run.'),
  program: Name.optional().describe("For `acp`: one of the operator's programs."),
  instructions: z.string().optional().describe('Added to every prompt.'),
  phases: z.array(Phase).default(['work']).describe('`[work]`, `[plan, work]`, `[review]` or `[answer]`.'),
  confirm: z.literal('plan').optional().describe('Show the plan, and wait for an answer before the work begins.'),
  paths: Globs.min(1).default(['**']).describe('Globs that a change may touch. A leading `!` excludes.'),
  verify: z.array(Name).default([]).describe('Checks that must pass. A work phase needs at least one.'),
  proof: z
    .enum(['report', 'require', 'off'])
    .optional()
    .describe(
      'Whether [evidence](pull-requests.md#read-the-evidence) is shown, must raise no concern, or is not gathered. Default: `report`.',
    ),
  budget: Budget.prefault({}).describe('Bounds that the host enforces.'),
  network: Hosts.default([]).describe('Hosts that the agent and the checks may reach.'),
  packages: added(
    z
      .boolean()
      .default(false)
      .describe("Let the agent read setup's hosts and registries while it works, so that it can add a dependency."),
  ),
  web: z.boolean().default(false).describe("Allow the provider's own web search and fetch tools."),
  skills: z
    .union([z.array(Name), SkillsByPhase])
    .default([])
    .describe('Skills from the default branch that the agent must use: a list, or a list for each phase.'),
  mcp: z
    .record(
      Name,
      z.strictObject({
        run: Script.describe('`sh` script that starts the server, in a read-only copy of the default branch.'),
        env: Env.default({}).describe("The server's settings."),
        tools: z
          .array(z.string().min(1))
          .min(1)
          .optional()
          .describe('The only tools of it that the agent gets. Default: all.'),
        setup: z
          .strictObject({
            run: Script.describe(
              '`sh` script that installs what the server needs, into its copy of the default branch.',
            ),
            network: Hosts.default([]).describe('Hosts that the script may reach.'),
          })
          .optional()
          .describe('Runs once for each commit of the default branch.'),
      }),
    )
    .default({})
    .describe('MCP servers, started inside the sandbox.'),
  critics: z.array(Name).default([]).describe('Review profiles that read the candidate before a person does.'),
  tools: z
    .union(
      [z.enum(['native', 'governed']), z.array(z.string().min(1))],
      'must be native, governed or a list such as [Read, Edit]',
    )
    .default('native')
    .describe("The agent's own tools, an exact list of them, or only Countersign's typed tools."),
  permissions: z
    .array(z.enum(permissionNames))
    .default([...permissionNames])
    .describe('Governed profiles: what the agent may do.'),
  read: Globs.min(1).default(['**']).describe('Governed profiles: globs that the agent may read.'),
  ask: z
    .array(z.enum(['list_files', 'search', 'read_file', 'write_file', 'edit_file', 'delete_file', 'run_tests']))
    .default([])
    .describe('Governed profiles: actions that wait for a signature.'),
  ci: z.boolean().default(false).describe("Let the candidate's branch start the repository's CI before approval."),
  branch: z
    .boolean()
    .default(true)
    .describe('Give the candidate a branch. With `false` it has only its transport ref.'),
  requesters: Requesters.optional().describe('Who may start this profile. Default: the top-level `requesters`.'),
  bots: Bots.optional().describe('Bots that may start this profile. Default: the top-level `bots`.'),
});
export type Profile = z.infer<typeof Profile>;

export const ApprovalPolicy = z.strictObject({
  signature: z
    .enum(['required', 'optional'])
    .default('required')
    .describe("With `optional`, naming the candidate's id also approves."),
  reviewers: Requesters.default(['write']).describe(
    'A role, `"@user"`, `"@org/team"` or `codeowners`. Any entry admits.',
  ),
  quorum: Positive.max(20).default(1).describe('How many different people must approve.'),
  self: z.boolean().default(false).describe('Whether a requester may approve their own unit.'),
  revisers: z
    .boolean()
    .optional()
    .describe('Whether someone who only gave feedback with `revise` may still approve. Default: `false`.'),
  expires: z
    .string()
    .refine((text) => {
      const length = durationMs(text) ?? 0;
      return length >= ms('1m') && length <= ms('1y');
    }, 'must be a time between a minute and a year, such as 30m, 72h or 7d')
    .default('72h')
    .describe('How long a statement is valid.'),
  keys: z
    .record(
      z.string().regex(/^@?[\w-]+$/, 'must be a GitHub login'),
      z.array(
        z
          .string()
          .trim()
          .regex(/^(ssh-|ecdsa-|sk-)[\w@.-]+ AAAA[A-Za-z0-9+/]+=*( .*)?$/, 'must be the line from a .pub file'),
      ),
    )
    .optional()
    .describe("Public keys by login. If set, only these count, and the keys on people's GitHub accounts do not."),
});
export type ApprovalPolicy = z.infer<typeof ApprovalPolicy>;

export const triggerKinds = [
  'opened',
  'pushed',
  'check-failed',
  'changes-requested',
  'conflict',
  'labeled',
  'schedule',
] as const;

const Trigger = z.strictObject({
  when: z.enum(triggerKinds).describe('The event.'),
  profile: Name.describe('The profile to run.'),
  task: z.string().trim().min(1, 'must not be empty').optional().describe('Default: one that fits the event.'),
  checks: z
    .array(z.string().min(1))
    .min(1)
    .optional()
    .describe('For `check-failed`: names of CI checks, in which `*` is any text. Default: all.'),
  label: z.string().trim().min(1, 'must not be empty').optional().describe("For `labeled`: the label's name."),
  cron: z.string().trim().optional().describe('For `schedule`: five fields, for at most once an hour.'),
  timezone: z
    .string()
    .trim()
    .optional()
    .describe('For `schedule`: the IANA time zone of `cron`, such as `Asia/Tokyo`. Default: UTC.'),
  issue: Positive.optional().describe('For `schedule`: the open issue on which its units appear.'),
});
export type Trigger = z.infer<typeof Trigger>;

export const Policy = z.strictObject({
  version: z.literal(1).describe("The policy format's version."),
  extends: Extends.optional().describe(
    'A repository of the same owner whose policy [lies underneath this one](policy.md#extends).',
  ),
  default: Name.optional().describe('The profile for `/agent <task>`.'),
  enforce: added(
    z
      .boolean()
      .default(false)
      .describe(
        'Report [the merge check](pull-requests.md#require-signatures-before-merging) on every pull request and merge group.',
      ),
  ),
  forks: z
    .enum(['read', 'write', 'off'])
    .default('read')
    .describe("What runs on a fork's pull request: profiles that change nothing, all, or none."),
  requesters: Requesters.default(['write']).describe('Who may start a unit, in the form of `approval.reviewers`.'),
  bots: Bots.default([]).describe('Bots that may start a unit.'),
  env: Env.default({}).describe('Variables for every sandbox. Never secret.'),
  before: Script.optional().describe('Runs first in each sandbox. Its daemons live until that sandbox ends.'),
  toolchain: z
    .array(Package)
    .max(50)
    .optional()
    .describe('conda-forge packages, such as `[nodejs=22, python=3.12]`, that are first on PATH in every sandbox.'),
  image: Image.optional().describe(
    "An [OCI image](policy.md#image) that is every sandbox's root, from a registry that the operator allows.",
  ),
  services: Services.optional().describe(
    '[Servers](policy.md#services), such as `[postgresql=16, redis]`, of which each sandbox gets its own.',
  ),
  checkout: z
    .strictObject({
      history: z
        .enum(['branch', 'full'])
        .optional()
        .describe(
          "With `full`, all of the base's ancestors and their tags. Default: `branch`, from the merge base on.",
        ),
      submodules: z.boolean().optional().describe('Check out submodules, at any depth. Default: `false`.'),
      lfs: z.boolean().optional().describe('Replace Git LFS pointers by their content. Default: `false`.'),
    })
    .optional()
    .describe('What a clone holds besides its files.'),
  setup: z
    .strictObject({
      run: Script.describe('`sh` script that installs dependencies.'),
      key: Globs.default([]).describe('The result is reused while these files are unchanged.'),
      network: Hosts.default([]).describe('Hosts that setup may reach.'),
      registries: z
        .array(RegistryName)
        .max(20)
        .optional()
        .describe("The operator's [private registries](settings.md#private-packages) that setup may read, by name."),
    })
    .optional()
    .describe('Installs dependencies in the sandbox.'),
  tests: Globs.min(1)
    .optional()
    .describe('Globs of tests, with their helpers and fixtures. Default: [the usual names](policy.md#tests).'),
  checks: z
    .record(Name, z.union([Script, CheckKeys]))
    .default({})
    .describe('By name, an `sh` script or the keys below. Only these count as verification.'),
  branches: Branches.optional().describe(
    'By glob, [what differs](policy.md#branches) for pull requests into a matching branch.',
  ),
  approval: ApprovalPolicy.prefault({}).describe('Who may let a change land, and how.'),
  commits: z
    .enum(['plain', 'verified'])
    .default('plain')
    .describe('With `verified`, GitHub creates and signs the candidate, for repositories that require signed commits.'),
  commit: z
    .strictObject({
      subject: Script.regex(/^.*$/, 'must be one line')
        .default('{summary}')
        .describe("Template of the message's first line."),
      trailers: z
        .array(z.string().regex(/^[A-Za-z][\w-]*: .+$/, 'must look like "Signed-off-by: {app}"'))
        .default([])
        .describe('Templates of further trailers.'),
    })
    .prefault({})
    .describe("The candidate's commit message."),
  triggers: added(
    z
      .array(Trigger)
      .max(50)
      .default([])
      .describe('Events that [start a unit](writing-a-policy.md#start-work-with-no-comment) with no comment.'),
  ),
  profiles: z.record(Name, Profile).describe('Ways to work, by name.'),
});

/** Where the file that `extends` names was read. */
export const SharedPin = z.strictObject({ repository: z.string(), commit: ObjectId });
export type Policy = z.infer<typeof Policy> & {
  shared?: z.infer<typeof SharedPin>;
  branch?: z.infer<typeof BranchPin>;
};

export type Check = z.infer<typeof CheckKeys> & { name: string; retries: number; required: boolean };

/** A check in either spelling, with its defaults. */
export function checkNamed({ checks }: Pick<Policy, 'checks'>, name: string): Check {
  const given = checks[name];
  if (given === undefined) throw new Error(`The policy has no check named ${name}.`);
  const { retries = 0, required = true, ...rest } = typeof given === 'string' ? { run: given } : given;
  return { name, retries, required, ...rest };
}

export const changesFiles = (profile: Profile): boolean => profile.phases.includes('work');

export const canMerge = (profile: Profile): boolean => changesFiles(profile) && profile.tools !== 'governed';

/** Whether it would have nothing to go by on a pull request, without a task. */
export const needsTask = ({ instructions, agent, phases }: Profile): boolean =>
  !instructions && agent !== 'command' && !phases.includes('review');
