import { z } from 'zod';
import { usualPatience } from '../../gateway/outage.ts';
import { apiNames, type KnownProvider, knownProviders, type Provider } from '../../policy/providers.ts';
import type { AgentSettings } from '../../runner/turn/turns.ts';
import { dataDir, entries, HeaderValue, Positive, readSettings, Url } from './read.ts';

const Key = z
  .string()
  .trim()
  .regex(/^[\x21-\x7e]+$/, 'must be the key alone, on one line');
const HeaderName = z
  .string()
  .toLowerCase()
  .regex(/^[\w-]+$/, "must be a header's name")
  .refine((name) => !/^(host|connection|content-.*|.*-encoding)$/.test(name), 'is a header that the gateway sets');
const Rate = z.number().nonnegative();

export const ModelSettings = z.object({
  ANTHROPIC_API_KEY: Key.optional().describe("The key for Anthropic's models. No key ever enters a sandbox."),
  ANTHROPIC_BASE_URL: Url.optional().describe('Default: `https://api.anthropic.com`.'),
  OPENAI_API_KEY: Key.optional().describe("The key for OpenAI's models."),
  OPENAI_BASE_URL: Url.optional().describe('Default: `https://api.openai.com/v1`.'),
  GEMINI_API_KEY: Key.optional().describe("The key for Google's models."),
  GOOGLE_GEMINI_BASE_URL: Url.optional().describe('Default: `https://generativelanguage.googleapis.com`.'),
  XAI_API_KEY: Key.optional().describe("The key for xAI's models."),
  XAI_BASE_URL: Url.optional().describe('Default: `https://api.x.ai/v1`.'),
  COUNTERSIGN_PROVIDERS: entries(
    z.strictObject({
      api: z.union(
        [z.enum(apiNames), z.array(z.enum(apiNames)).min(1)],
        `must be one or a list of ${apiNames.join(', ')}`,
      ),
      baseUrl: Url,
      key: Key.optional(),
      bearerToken: Key.optional(),
      headers: z.record(HeaderName, HeaderValue).optional(),
      query: z.record(z.string(), z.string()).optional(),
      contextTokens: z.int().min(1024).optional(),
    }),
  ).describe(
    'Further providers, such as `{"local":{"api":"openai-chat","baseUrl":"http://localhost:11434/v1"}}`. Each may have a `key` and `contextTokens`, and for [a company gateway](settings.md#a-model-gateway) a `bearerToken`, `headers` and a `query`.',
  ),
  COUNTERSIGN_PRICES: entries(
    z.strictObject({ input: Rate, output: Rate, cacheRead: Rate.optional(), cacheWrite: Rate.optional() }),
  ).describe(
    'Dollars per million tokens, by model or `provider/model`, such as `{"qwen3":{"input":0.2,"output":0.6}}`. `cacheRead` and `cacheWrite` default to `input`, and a unit that it affects says so.',
  ),
  COUNTERSIGN_OUTAGE_SECONDS: z.coerce
    .number()
    .min(0)
    .max(3600)
    .default(usualPatience.outageMs / 1000)
    .describe('How long the gateway keeps trying a provider that fails. With 0, only the agent retries.'),
  COUNTERSIGN_SILENCE_SECONDS: Positive.max(86_400)
    .default(usualPatience.silenceMs / 1000)
    .describe("How long a model's stream may be silent. A reply that is not streamed gets twice as long."),
  COUNTERSIGN_PROGRAMS: entries(
    z.strictObject({
      command: z.array(z.string()).min(1),
      mounts: z.array(z.string().regex(/^\/./, 'must be an absolute path')).default([]),
      env: z.record(z.string(), z.string()).default({}),
    }),
  ).describe(
    'Programs for the `acp` and `agy` agents, or a `hermes` of your own, such as `{"agy":{"command":["/opt/agy/bin/agy"],"mounts":["/opt/agy"]}}`. Each may have an `env`.',
  ),
});

export function agentSettings(): AgentSettings {
  const env = readSettings(ModelSettings);
  const known: [KnownProvider, baseUrl: string | undefined, usual: string][] = [
    ['anthropic', env.ANTHROPIC_BASE_URL, 'https://api.anthropic.com'],
    ['openai', env.OPENAI_BASE_URL, 'https://api.openai.com/v1'],
    ['gemini', env.GOOGLE_GEMINI_BASE_URL, 'https://generativelanguage.googleapis.com'],
    ['xai', env.XAI_BASE_URL, 'https://api.x.ai/v1'],
  ];
  const providers: Record<string, Provider> = {};
  for (const [name, baseUrl, usual] of known) {
    const { apis, keyVariable } = knownProviders[name];
    // A server of one's own may need no key.
    if (env[keyVariable] || baseUrl) providers[name] = { apis, baseUrl: baseUrl ?? usual, key: env[keyVariable] };
  }
  for (const [name, { api, ...rest }] of Object.entries(env.COUNTERSIGN_PROVIDERS ?? {})) {
    providers[name] = { apis: [api].flat(), ...rest };
  }
  return {
    dataDir: dataDir(),
    providers,
    prices: env.COUNTERSIGN_PRICES ?? {},
    patience: { outageMs: env.COUNTERSIGN_OUTAGE_SECONDS * 1000, silenceMs: env.COUNTERSIGN_SILENCE_SECONDS * 1000 },
    programs: env.COUNTERSIGN_PROGRAMS ?? {},
  };
}
