import { z } from 'zod';
import { RegistryName } from '../../policy/schema.ts';
import { entries, HeaderValue, readSettings, Url } from './read.ts';

const Repositories = z
  .array(z.string().regex(/^[\w.*-]+\/[\w.*-]+$/, 'must be a repository, such as example/shop or example/*'), {
    error: 'must list the repositories that may use it, such as ["example/*"]',
  })
  .min(1);

export const RegistrySettings = z.object({
  COUNTERSIGN_REGISTRIES: entries(
    z.strictObject({
      url: Url.regex(
        /^\w+:\/\/[^/@?#]+(\/[^?#]*)?$/,
        'must have no query and no login, which goes into `authorization`',
      ),
      authorization: HeaderValue.optional(),
      paths: z.array(z.string().regex(/^\//, 'must start with a slash')).optional(),
      repositories: Repositories,
    }),
    RegistryName,
  ).describe(
    '[Private package registries](settings.md#private-packages) for `setup.registries`, such as `{"corp":{"url":"https://packages.example.com/npm/","authorization":"Bearer ...","repositories":["example/*"]}}`. Each may have further `paths`.',
  ),
  COUNTERSIGN_IMAGE_REGISTRIES: entries(
    z
      .strictObject({
        repositories: Repositories,
        username: z.string().min(1).optional(),
        password: z.string().min(1).optional(),
        forks: z.boolean().optional(),
        insecure: z.boolean().optional(),
      })
      .refine(
        ({ username, password }) => !username === !password,
        'must have both `username` and `password`, or neither',
      ),
    z.string().regex(/^[a-z0-9.-]+(:\d+)?(\/[a-z0-9._-]+)*$/, 'must be a host with an optional path, not a URL'),
  ).describe(
    'Where a policy\'s [`image`](policy.md#image) may come from, such as `{"images.example.com/ci":{"username":"reader","password":"...","repositories":["example/*"]}}`. Each may have `forks` and `insecure`. Default: nowhere.',
  ),
});

export function registrySettings() {
  const env = readSettings(RegistrySettings);
  return { registries: env.COUNTERSIGN_REGISTRIES, images: env.COUNTERSIGN_IMAGE_REGISTRIES };
}
