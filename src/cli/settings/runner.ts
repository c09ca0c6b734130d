import { statSync } from 'node:fs';
import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import { z } from 'zod';
import { limits, MiB } from '../../formats/limits.ts';
import type { Ceilings } from '../../policy/rules.ts';
import { ApprovalPolicy, agentNames, Profile } from '../../policy/schema.ts';
import { usableCores, usableMemory } from '../../process/machine.ts';
import type { RunnerSettings } from '../../runner/settings.ts';
import { createRunQueue } from '../../runner/verify/queue.ts';
import { contains } from '../../sandbox/runtime.ts';
import { agentSettings } from './agents.ts';
import { applyOutboundSettings, trustedAuthorities } from './outbound.ts';
import { dataDir, givenSettings, jsonOf, listOf, Positive, readSettings } from './read.ts';
import { registrySettings } from './registries.ts';

const Whole = Positive.int();

const Range = z.string().refine((text) => {
  const [address = '', bits = '0', ...rest] = text.split('/');
  const family = isIP(address);
  return family !== 0 && rest.length === 0 && /^\d+$/.test(bits) && Number(bits) <= (family === 4 ? 32 : 128);
}, 'each must be an address or a range, such as 10.0.0.0/8');

const Toolchain = z.string().superRefine((path, context) => {
  if (!isAbsolute(path) || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    context.addIssue(`${path} is not the absolute path of a folder`);
  } else if (contains(resolve(path), homedir())) context.addIssue(`${path} would show sandboxes the whole home folder`);
});

export const CeilingSettings = z.object({
  COUNTERSIGN_MAX_USD: Positive.optional().describe("Lowers any profile's `budget.usd` to this."),
  COUNTERSIGN_MAX_TOKENS: Whole.optional().describe("Lowers any profile's `budget.tokens` to this."),
  COUNTERSIGN_MAX_MINUTES: Positive.optional().describe("Lowers any profile's `budget.minutes` to this."),
  COUNTERSIGN_AGENTS: listOf(z.enum(agentNames))
    .optional()
    .describe('The agents that profiles may use, separated by commas. Default: all.'),
  COUNTERSIGN_APPROVAL_FLOOR: jsonOf(
    z.strictObject({
      signature: ApprovalPolicy.shape.signature.unwrap().optional(),
      quorum: ApprovalPolicy.shape.quorum.unwrap().optional(),
      self: z.boolean().optional(),
      revisers: z.boolean().optional(),
    }),
  ).describe(
    'Raises any policy\'s `approval` to [this minimum](settings.md#a-floor-for-approvals), such as `{"signature":"required","quorum":2,"self":false}`. It may also have `"revisers":false`.',
  ),
  COUNTERSIGN_NETWORK_HOSTS: listOf(Profile.shape.network.unwrap().element)
    .optional()
    .describe(
      "The hosts that a policy's `network` may open, separated by commas, or `none`. Default: any public host.",
    ),
  COUNTERSIGN_PRIVATE_ADDRESSES: listOf(Range)
    .default([])
    .describe('Private or loopback addresses and ranges that a listed host may resolve to, such as `10.0.0.0/8`.'),
});

export const SandboxVariables = z.object({
  COUNTERSIGN_SANDBOX: z
    .enum(['bubblewrap', 'none'])
    .default('bubblewrap')
    .describe(
      'With `none`, agents and checks can reach whatever the App can, its keys included. Every check run says so.',
    ),
  COUNTERSIGN_TOOLCHAINS: listOf(Toolchain)
    .default([])
    .describe('Folders to mount read-only in every sandbox, with their `bin` on PATH, separated by commas.'),
  COUNTERSIGN_TOOLCHAIN_CHANNEL: z
    .string()
    .regex(/^([\w.-]+|https?:\/\/[^@\s]+)$/, "must be a channel's name, its URL with no login, or off")
    .default('conda-forge')
    .describe(
      "Where a policy's `toolchain` and `services` come from: a conda channel's name or URL. `off` refuses such policies.",
    ),
  COUNTERSIGN_MEMORY_MIB: Whole.optional().describe(
    "Memory for all of a sandbox's processes and its /tmp. Default: half of the machine's, from 4096 to 16384.",
  ),
  COUNTERSIGN_PARALLEL_RUNS: Whole.optional().describe(
    'Further runs of checks start while fewer agents and checks than this are running. Default: one for each core and 3 GiB of memory. With no sandbox it is 1.',
  ),
  COUNTERSIGN_PROCESSES: Whole.default(1024).describe('Most processes and threads in a sandbox.'),
  COUNTERSIGN_DISK_MIB: Whole.default(10_240).describe('Most that a sandbox may write to disk.'),
  COUNTERSIGN_CACHE_MIB: z.coerce
    .number()
    .int()
    .nonnegative()
    .default(20_480)
    .describe(
      "Size cap of the cache of toolchains, images and setups' results. The longest unused go first. 0 turns it off.",
    ),
  COUNTERSIGN_OVERLAYS: z
    .stringbool()
    .default(true)
    .describe(
      "Hand setup's result over as an overlay where that works, which takes bubblewrap 0.10 and Linux 6.5. With `false`, it is always copied.",
    ),
});

export function ceilings(): Ceilings {
  const env = readSettings(CeilingSettings);
  return {
    usd: env.COUNTERSIGN_MAX_USD,
    tokens: env.COUNTERSIGN_MAX_TOKENS,
    minutes: env.COUNTERSIGN_MAX_MINUTES,
    agents: env.COUNTERSIGN_AGENTS,
    approvalFloor: env.COUNTERSIGN_APPROVAL_FLOOR,
  };
}

/** It also applies the outbound settings, without which a runner would reach nothing behind a proxy. */
export function runnerSettings(): RunnerSettings {
  applyOutboundSettings();
  const given = givenSettings();
  const env = readSettings(SandboxVariables.extend(CeilingSettings.shape));
  const isolated = env.COUNTERSIGN_SANDBOX !== 'none';
  return {
    dataDir: dataDir(),
    agents: agentSettings(),
    sandbox: {
      isolated,
      toolchains: env.COUNTERSIGN_TOOLCHAINS.map((path) => resolve(path)),
      dataDir: dataDir(),
      hidden: [dataDir(), resolve('.env'), ...[given.PRIVATE_KEY_PATH ?? []].flat()],
      bounds: {
        memoryBytes: (env.COUNTERSIGN_MEMORY_MIB ?? usualMemoryMiB()) * MiB,
        processes: env.COUNTERSIGN_PROCESSES,
        diskBytes: env.COUNTERSIGN_DISK_MIB * MiB,
        outputBytes: limits.agentStreamBytes,
      },
    },
    egress: {
      hosts: env.COUNTERSIGN_NETWORK_HOSTS?.filter((host) => host !== 'none'),
      privateAddresses: env.COUNTERSIGN_PRIVATE_ADDRESSES,
    },
    ...registrySettings(),
    certificates: () => trustedAuthorities(given),
    toolchainChannel: /^(off|none|false)$/i.test(env.COUNTERSIGN_TOOLCHAIN_CHANNEL)
      ? null
      : env.COUNTERSIGN_TOOLCHAIN_CHANNEL,
    cacheBytes: env.COUNTERSIGN_CACHE_MIB * MiB,
    overlays: env.COUNTERSIGN_OVERLAYS,
    // Without a sandbox, runs would share ports and /tmp.
    runQueue: createRunQueue(isolated ? (env.COUNTERSIGN_PARALLEL_RUNS ?? usualParallelRuns()) : 1),
  };
}

/** Builds are written for the 16 GiB that GitHub's own runners have. */
const usualMemoryMiB = (): number => Math.min(Math.max(Math.floor(usableMemory() / 2 / MiB), 4096), 16_384);

/** A sandbox's bound on memory is far above what most checks use, so it is no measure of how many fit. */
const usualParallelRuns = (): number => Math.min(usableCores(), Math.floor(usableMemory() / (3072 * MiB)));
