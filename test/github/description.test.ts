import { expect, test } from 'vitest';
import { webhookFaults } from '../support/github-schemas.ts';
import { scene } from './scene.ts';

test("a request or webhook that departs from GitHub's description is caught", async () => {
  const { client, github, pr } = await scene();
  await client.request('POST /repos/acme/widgets/check-runs', {
    name: 'unit',
    head_sha: pr.head(),
    conclusion: 'fine',
  });
  await client.request('GET /repos/acme/widgets/pulls', { status: 'open' });
  await client.request('GET /repos/acme/widgets/labels').catch(() => {});
  expect(github.violations.splice(0).join('\n')).toMatch(
    /check-runs request.*check-runs 201.*pulls query.*does not serve/s,
  );
  expect(webhookFaults({ event: 'issue_comment', action: 'created', body: '{"action":"created"}' })).toHaveLength(1);
});
