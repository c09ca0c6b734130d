import { z } from 'zod';

export const ReviewerSettings = z.object({
  GH_TOKEN: z
    .string()
    .optional()
    .describe(
      "For `approve`: your token for github.com, or for `GITHUB_API_URL` or `GH_HOST` if set. Default: `gh`'s login.",
    ),
  GITHUB_TOKEN: z.string().optional().describe('The same, if `GH_TOKEN` is not set.'),
  GH_HOST: z.string().optional().describe('For `approve`: the Enterprise host that your token is for.'),
  GH_ENTERPRISE_TOKEN: z.string().optional().describe('Used in place of `GH_TOKEN` for an Enterprise host.'),
});
