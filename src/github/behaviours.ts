// Everything that the App asks of GitHub, what it expects in return, and how that is known. The stand-in takes its worse
// readings from here, `doctor --repo` its probes' subjects, and docs/github.md its tables.

type Behaviour = {
  /** REST operations, with `~` for `/repos/{owner}/{repo}`; fields of GraphQL; git's commands; webhooks. */
  asks: readonly string[];
  expects: string;
  /** The address of the page, recording, code or report, and the project that it is from. */
  source?: string;
  by?: string;
} & (
  | { known: 'documented' | 'recorded' | 'production'; source: string }
  /** These are open. `worse` is how GitHub may behave instead, and `copes` what the App then does. */
  | { known: 'reported' | 'unconfirmed'; worse: string; copes: string }
);

export const behaviours = {
  // The App, its tokens and its limits
  'app-manifest': {
    asks: ['POST /app-manifests/{code}/conversions'],
    expects:
      "GitHub trades a manifest's temporary code, within an hour, for the new App's id, private key and secrets.",
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/07883a50b08fd8323647d18fd35ebb347fce7398/content/apps/sharing-github-apps/registering-a-github-app-from-a-manifest.md',
  },
  'app-installations': {
    asks: [
      'GET /app',
      'GET /app/installations',
      'GET /app/installations/{installation_id}',
      'GET ~/installation',
      'GET /installation/repositories',
    ],
    expects:
      'The App can read its own description, its installations with the permissions that each has granted, and the repositories that each reaches.',
    known: 'documented',
    source: 'https://docs.github.com/rest/apps/apps#list-installations-for-the-authenticated-app',
  },
  'token-scope': {
    asks: ['POST /app/installations/{installation_id}/access_tokens'],
    expects:
      'An installation token lasts an hour, can be narrowed to chosen repositories and permissions, and gets 401 once it has expired.',
    known: 'documented',
    source: 'https://docs.github.com/rest/apps/apps#create-an-installation-access-token-for-an-app',
  },
  'token-suspended': {
    asks: ['POST /app/installations/{installation_id}/access_tokens'],
    expects: "GitHub refuses a suspended installation's token with 403 and a message that names the suspension.",
    known: 'production',
    by: 'octokit.rb',
    source: 'https://github.com/octokit/octokit.rb/pull/1307',
  },
  'new-token': {
    asks: ['POST /app/installations/{installation_id}/access_tokens'],
    expects: 'A new token works at once.',
    known: 'reported',
    by: 'Octokit',
    source: 'https://github.com/octokit/auth-app.js/issues/589',
    worse: 'A new token is refused at its first use.',
    copes: 'The same token is tried again, for some seconds.',
  },
  'bot-user': {
    asks: ['GET /users/{username}'],
    expects: 'The App acts as the user `SLUG[bot]`, whose id gives the address for its commits.',
    known: 'documented',
    source:
      'https://github.com/actions/create-github-app-token/blob/00b9b476092cd4f766e98a5d4f6c58e5bb4b4314/README.md',
  },
  'sign-in': {
    asks: ['POST /login/oauth/access_token', 'GET /user'],
    expects:
      "A person's token from sign-in reaches only what both they and the App can, lasts eight hours, and gets 401 once revoked.",
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/001a9459faf72bf9482d23201bdcb77016436b8a/content/apps/creating-github-apps/authenticating-with-a-github-app/generating-a-user-access-token-for-a-github-app.md',
  },
  'sign-in-pkce': {
    asks: ['GET /login/oauth/authorize'],
    expects: 'GitHub gives a token for a sign-in code only with the PKCE verifier that matches its S256 challenge.',
    known: 'documented',
    source: 'https://github.blog/changelog/2025-07-14-pkce-support-for-oauth-and-github-app-authentication',
  },
  'sign-in-refusal': {
    asks: ['POST /login/oauth/access_token'],
    expects: 'GitHub refuses a bad sign-in code with status 200 and an error field.',
    known: 'recorded',
    by: 'PyGithub',
    source:
      'https://github.com/PyGithub/PyGithub/blob/5cdf6ab395c52efb652d0bc1f28fdf2e452b1b41/tests/ReplayData/ApplicationOAuth.testGetAccessTokenBadCode.txt',
  },
  'rate-limits': {
    asks: ['REST'],
    expects: 'A rate limit is a 403 or a 429. The wait is `retry-after`, else until the reset time, else a minute.',
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/04140376b83faa7eacd2059e64af805e8b538b88/content/rest/using-the-rest-api/rate-limits-for-the-rest-api.md',
  },
  'query-limits': {
    asks: ['GraphQL'],
    expects:
      'GraphQL has its own hourly allowance. Its limits can come with status 200, and a query that takes ten seconds gets a 502 or a 504.',
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/02ac71cd67f12f791665800215adb392e5bbea21/content/graphql/overview/rate-limits-and-query-limits-for-the-graphql-api.md',
  },
  'query-refusal': {
    asks: ['GraphQL'],
    expects: 'A field that the App may not read has an error of type `FORBIDDEN` with its path.',
    known: 'production',
    by: 'Kodiak',
    source:
      'https://github.com/chdsbd/kodiak/blob/920c1c653eb811e4f1f5e0a7c21649b2c856e689/bot/kodiak/queries/__init__.py',
  },
  'many-aliases': {
    asks: ['GraphQL'],
    expects: 'One query can read 25 aliased repositories in its time.',
    known: 'reported',
    by: 'Gato-X',
    source: 'https://github.com/AdnaneKhan/gato-x/pull/270',
    worse: 'A query for more than ten times out.',
    copes: 'It is asked again in halves.',
  },

  // Webhooks
  'webhook-delivery': {
    asks: ['webhooks'],
    expects: 'GitHub signs each webhook, waits ten seconds for a 2xx, and may deliver late or out of order.',
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/1912b4fc9fa13df9827e0309a8464b1276900eba/content/webhooks/testing-and-troubleshooting-webhooks/troubleshooting-webhooks.md',
  },
  'webhook-redelivery': {
    asks: ['GET /app/hook/deliveries', 'POST /app/hook/deliveries/{delivery_id}/attempts'],
    expects: 'GitHub lists deliveries newest first and sends a failed one again when asked, under the same GUID.',
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/2a78c242e6b165a2817d9a380f329ca246e86cb0/content/webhooks/using-webhooks/automatically-redelivering-failed-deliveries-for-a-github-app-webhook.md',
  },
  'webhook-remarks': {
    asks: ['webhook issue_comment', 'webhook pull_request_review', 'webhook pull_request_review_comment'],
    expects:
      'GitHub announces new, edited and deleted comments on issues and pull requests, and submitted, edited and dismissed reviews.',
    known: 'documented',
    source: 'https://docs.github.com/webhooks/webhook-events-and-payloads#issue_comment',
  },
  'webhook-targets': {
    asks: ['webhook pull_request', 'webhook issues'],
    expects:
      'GitHub announces when a pull request or issue is labelled, closed or reopened, and when a pull request opens or its head moves.',
    known: 'documented',
    source: 'https://docs.github.com/webhooks/webhook-events-and-payloads#pull_request',
  },
  'webhook-retarget': {
    asks: ['webhook pull_request'],
    expects: "GitHub announces a change of a pull request's base branch as `edited`, with `changes.base`.",
    known: 'documented',
    source: 'https://docs.github.com/webhooks/webhook-events-and-payloads?actionType=edited#pull_request',
  },
  'webhook-checks': {
    asks: ['webhook check_run', 'webhook check_suite'],
    expects:
      'An App with write access to checks hears when a check run completes, and when someone presses its buttons or asks for a re-run.',
    known: 'documented',
    source: 'https://docs.github.com/webhooks/webhook-events-and-payloads#check_run',
  },
  'webhook-merge-group': {
    asks: ['webhook merge_group'],
    expects:
      "An App that may read merge queues hears `checks_requested` for each merge group. The queue waits for its required checks on the group's `head_sha`.",
    known: 'documented',
    source: 'https://github.blog/changelog/2022-08-18-merge-group-webhook-event-and-github-actions-workflow-trigger/',
  },
  'merge-group-branch': {
    asks: ['webhook merge_group'],
    expects:
      'A merge group is the branch `gh-readonly-queue/BASE/pr-N-SHA`, built on the group ahead of it. A queue that squashes or rebases puts new commits there, so only that name leads to the pull request.',
    known: 'production',
    by: 'open-design',
    source: 'https://github.com/nexu-io/open-design/pull/4742',
  },
  'webhook-push-status': {
    asks: ['webhook push', 'webhook status'],
    expects: "GitHub announces each push to a branch and each change of a commit's status.",
    known: 'documented',
    source: 'https://docs.github.com/webhooks/webhook-events-and-payloads#push',
  },
  'webhook-installation': {
    asks: ['webhook installation'],
    expects: 'Every App hears, without subscribing, when it is uninstalled, suspended or restored.',
    known: 'documented',
    source: 'https://docs.github.com/webhooks/webhook-events-and-payloads#installation',
  },
  'webhook-repository': {
    asks: ['webhook repository'],
    expects: "GitHub announces a repository's rename, deletion and change of visibility.",
    known: 'documented',
    source: 'https://docs.github.com/webhooks/webhook-events-and-payloads#repository',
  },

  // Repositories and people
  'repository-by-id': {
    asks: ['GET ~'],
    expects: 'GitHub serves a repository at `/repositories/ID`, and redirects its old name there.',
    known: 'recorded',
    by: 'PyGithub',
    source:
      'https://github.com/PyGithub/PyGithub/blob/5cdf6ab395c52efb652d0bc1f28fdf2e452b1b41/tests/ReplayData/Repository.testGetRepositoryWith301Redirect.txt',
  },
  'repository-query': {
    asks: ['GraphQL repository', 'GraphQL defaultBranchRef'],
    expects:
      "GraphQL gives a repository's present name, also when asked by an old one, and its default branch's commit.",
    known: 'production',
    by: 'Renovate',
    source:
      'https://github.com/renovatebot/renovate/blob/c2dd4f856f068eeda4c10afc3752c35fe1f6cab1/lib/modules/platform/github/index.ts',
  },
  'file-contents': {
    asks: ['GET ~/contents/{path}'],
    expects: "GitHub returns a file's content at a given commit, in full only up to 1 MB.",
    known: 'documented',
    source: 'https://docs.github.com/rest/repos/contents#get-repository-content',
  },
  'blob-text': {
    asks: ['GraphQL object'],
    expects: 'GraphQL gives the whole text of a long file.',
    known: 'reported',
    by: 'Sveltia CMS',
    source: 'https://github.com/sveltia/sveltia-cms/issues/950',
    worse: "A file's text is cut.",
    copes: 'It says `isTruncated`, and the policy is then read with git.',
  },
  roles: {
    asks: ['GET ~/collaborators', 'GET ~/collaborators/{username}/permission'],
    expects: "GitHub reports a person's highest role from any grant, and the exact role in `role_name`.",
    known: 'documented',
    source: 'https://docs.github.com/rest/collaborators/collaborators#get-repository-permissions-for-a-user',
  },
  'team-membership': {
    asks: ['GET /orgs/{org}/teams/{team_slug}/memberships/{username}'],
    expects:
      "GitHub counts members of child teams, gives each membership's state, and answers 404 for someone who has none.",
    known: 'documented',
    source: 'https://docs.github.com/rest/teams/members#get-team-membership-for-a-user',
  },
  'signing-keys': {
    asks: ['GET /users/{username}/ssh_signing_keys'],
    expects: "Anyone can list a person's SSH signing keys.",
    known: 'documented',
    source: 'https://docs.github.com/rest/users/ssh-signing-keys#list-ssh-signing-keys-for-a-user',
  },
  'codeowners-errors': {
    asks: ['GET ~/codeowners/errors'],
    expects: 'A code owner who is missing or lacks write access is listed as an "Unknown owner".',
    known: 'reported',
    by: 'Corona-Warn-App',
    source: 'https://github.com/corona-warn-app/cwa-documentation/issues/911',
    worse: 'The list of errors in CODEOWNERS is not found.',
    copes: 'A change to a file that has only such owners waits until CODEOWNERS is mended.',
  },
  'branch-rules': {
    asks: ['GET ~/rules/branches/{branch}'],
    expects:
      'GitHub lists every active ruleset rule for a branch, whether the repository or its organisation sets it. A required check has its name, and the id of the App that must report it, if one must.',
    known: 'documented',
    source: 'https://docs.github.com/rest/repos/rules#get-rules-for-a-branch',
  },
  'private-rules': {
    asks: ['GET ~/rules/branches/{branch}'],
    expects: "A private repository's branch rules can be read on any plan.",
    known: 'reported',
    by: 'hermes-agent',
    source: 'https://github.com/NousResearch/hermes-agent/pull/111974',
    worse: 'A private repository with no ruleset answers 403.',
    copes: 'That counts as no rule.',
  },
  'protected-branch': {
    asks: ['GET ~/branches/{branch}'],
    expects: "The Contents permission shows a branch's tip, and whether it is `protected`.",
    known: 'documented',
    source: 'https://docs.github.com/rest/branches/branches#get-a-branch',
  },
  'protected-by-ruleset': {
    asks: ['GET ~/branches/{branch}'],
    expects: 'A branch that only a ruleset covers is `protected` too.',
    known: 'recorded',
    by: 'GitHub API for Java',
    source: 'https://github.com/hub4j/github-api/issues/2062',
  },
  'classic-protection': {
    asks: ['GraphQL ref'],
    expects: "`refUpdateRule` shows an App whether a branch's classic protection demands signed commits.",
    known: 'unconfirmed',
    worse: 'Classic protection is refused to the App.',
    copes: 'A landing that is refused names `commits: verified`.',
  },

  // Refs, commits and git
  'git-token': {
    asks: ['git fetch', 'git push'],
    expects: 'An installation token with the Contents permission is a password for git over HTTPS.',
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/16e1b807677ca9ebc06465b36d5a58e67a01e929/content/apps/creating-github-apps/registering-a-github-app/choosing-permissions-for-a-github-app.md',
  },
  'custom-refs': {
    asks: ['git push'],
    expects:
      'An App can push and delete refs outside `heads` and `tags`, which start no CI, and can push under a lease.',
    known: 'production',
    by: 'Renovate',
    source:
      'https://github.com/renovatebot/renovate/blob/c2dd4f856f068eeda4c10afc3752c35fe1f6cab1/lib/util/git/index.ts',
  },
  'atomic-push': {
    asks: ['git push'],
    expects: 'Several refs can be pushed atomically, each under its lease.',
    known: 'production',
    by: "Mergify's CLI",
    source: 'https://github.com/Mergifyio/mergify-cli/pull/1169',
  },
  'fork-push': {
    asks: ['git push'],
    expects: "An App can push to a pull request's fork that lets maintainers edit it.",
    known: 'unconfirmed',
    worse: 'A push to a fork is refused.',
    copes: 'The signed commit is handed over, with the command that pushes it.',
  },
  'workflow-files': {
    asks: ['git push'],
    expects: 'Without the Workflows permission, a branch may hold only workflow files that another branch has too.',
    known: 'documented',
    source: 'https://docs.github.com/en/apps/oauth-apps/building-oauth-apps/scopes-for-oauth-apps',
  },
  'workflows-on-refs': {
    asks: ['git push'],
    expects: 'A ref that is no branch may hold any workflow file.',
    known: 'unconfirmed',
    worse: 'Every ref needs the Workflows permission for a new workflow file.',
    copes: 'The work is kept, and the refusal names the permission.',
  },
  'workflows-timeout': {
    asks: ['git push'],
    expects:
      'A push that takes too long to search for workflow files is refused with "Unable to determine if workflow can be created or updated".',
    known: 'recorded',
    by: 'GitHub CLI',
    source: 'https://github.com/cli/cli/issues/13635',
  },
  'push-protection': {
    asks: ['git push'],
    expects:
      'Push protection refuses with `GH013` and "Push cannot contain secrets", and gives the path but not the value.',
    known: 'recorded',
    by: 'poster-design',
    source: 'https://github.com/palxiao/poster-design/issues/140',
  },
  'unsigned-push': {
    asks: ['git push'],
    expects: 'A branch that demands signed commits refuses others with "Commits must have verified signatures".',
    known: 'recorded',
    by: 'Vercel Sandbox',
    source: 'https://github.com/vercel/sandbox/pull/169',
  },
  'nested-branch': {
    asks: ['git push'],
    expects: 'A branch `a` keeps a branch `a/b` from being made, and the refusal says so.',
    known: 'production',
    by: 'Renovate',
    source:
      'https://github.com/renovatebot/renovate/blob/c2dd4f856f068eeda4c10afc3752c35fe1f6cab1/lib/util/git/error.ts',
  },
  'skip-ci': {
    asks: ['git push'],
    expects: '`[skip ci]` in a pushed commit holds back `push` and `pull_request` workflows.',
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/02ac71cd67f12f791665800215adb392e5bbea21/content/actions/how-tos/manage-workflow-runs/skip-workflow-runs.md',
  },
  'fetch-by-id': {
    asks: ['git fetch'],
    expects: "A commit can be fetched by its id, and a fork's head from the base repository.",
    known: 'production',
    by: 'Prow',
    source:
      'https://github.com/kubernetes-sigs/prow/blob/a619408973827f5a8846fc61b4731156bde5fb0c/pkg/pod-utils/clone/clone.go',
  },
  'fetch-unnamed': {
    asks: ['git fetch'],
    expects: 'A commit that the API has made can be fetched before any ref names it.',
    known: 'production',
    by: 'NemoClaw',
    source: 'https://github.com/NVIDIA/NemoClaw/pull/11055',
  },
  'read-custom-ref': {
    asks: ['GET ~/git/ref/{ref}'],
    expects: 'REST reads a ref outside `heads` and `tags`. GraphQL answers null for one, and is not asked.',
    known: 'production',
    by: "Tab'd",
    source: 'https://github.com/iann0036/tabd-extension',
  },
  refs: {
    asks: ['GET ~/git/matching-refs/{ref}'],
    expects: 'GitHub lists refs by prefix, and has them in every namespace.',
    known: 'documented',
    source: 'https://docs.github.com/rest/git/refs#list-matching-references',
  },
  'ref-lag': {
    asks: ['GET ~/git/ref/{ref}'],
    expects: 'A ref reads as it was pushed.',
    known: 'reported',
    by: 'PyGithub',
    source: 'https://github.com/PyGithub/PyGithub/issues/2759',
    worse: "The first read after the App's push shows the ref as it was before.",
    copes: "Git's own report is the receipt, and a ref that differs is read again later.",
  },
  compare: {
    asks: ['GET ~/compare/{basehead}'],
    expects: 'A comparison says whether one commit is ahead of another, as `git log` would.',
    known: 'documented',
    source: 'https://docs.github.com/rest/commits/commits#compare-two-commits',
  },
  'signed-commit': {
    asks: ['POST ~/git/commits'],
    expects: 'GitHub signs a commit that an App creates without naming an author, committer or signature.',
    known: 'documented',
    source:
      'https://docs.github.com/authentication/managing-commit-signature-verification/about-commit-signature-verification',
  },

  // Pull requests and issues
  'pull-query': {
    asks: ['GraphQL pullRequest'],
    expects: "GraphQL gives an App a pull request's state, title, branches, author and requested reviewers.",
    known: 'production',
    by: 'Kodiak',
    source:
      'https://github.com/chdsbd/kodiak/blob/920c1c653eb811e4f1f5e0a7c21649b2c856e689/bot/kodiak/queries/__init__.py',
  },
  'branch-tips': {
    asks: ['GraphQL pullRequest'],
    expects: "The `target` of a pull request's branch is that branch's present tip.",
    known: 'production',
    by: 'Lighthouse',
    source: 'https://github.com/jenkins-x/lighthouse/pull/1618',
  },
  'pull-record': {
    asks: ['GraphQL pullRequest'],
    expects: "A pull request's own record of its head and its base is current.",
    known: 'reported',
    by: 'Aragora',
    source: 'https://github.com/synaptent/aragora/pull/7135',
    worse: 'The recorded head lags a push, and the recorded base never moves.',
    copes: 'The branches are read, and the record only where a branch is gone or hidden.',
  },
  'private-fork': {
    asks: ['GraphQL pullRequest'],
    expects: "The App can read the fork and the branch that a private repository's pull request comes from.",
    known: 'unconfirmed',
    worse: 'A private fork and its branch are refused to the App.',
    copes: 'The recorded head is used, and the signed commit is handed over.',
  },
  'open-pulls': {
    asks: ['GraphQL pullRequests'],
    expects: 'GraphQL pages through the open pull requests into a branch.',
    known: 'production',
    by: 'bors',
    source: 'https://github.com/rust-lang/bors/blob/0bcb424540ec5e41022582b192802df9c012a0aa/src/github/api/client.rs',
  },
  'merge-commit': {
    asks: ['GraphQL pullRequest', 'GraphQL pullRequests'],
    expects:
      "A merged pull request's `mergeCommit` is its merge commit, its squashed commit, or the last rebased one, which keeps its message.",
    known: 'production',
    by: 'backport',
    source:
      'https://github.com/sorenlouv/backport/blob/1e3a0c7c54c1111e8754dd3b39aa7887e4f22b0d/src/lib/github/v4/fetchCommits/fetchCommitByPullNumber.ts',
  },
  'merged-pulls': {
    asks: ['GraphQL pullRequests'],
    expects: 'Ordered by `UPDATED_AT` and `DESC`, the first merged pull requests are those that changed last.',
    known: 'production',
    by: 'Renovate',
    source:
      'https://github.com/renovatebot/renovate/blob/21bec841cb535e9c3f80aa4df4d4761b9176f1de/lib/platform/github/graphql.ts',
  },
  'pull-requests': {
    asks: ['GET ~/pulls', 'POST ~/pulls', 'GET ~/pulls/{pull_number}'],
    expects: 'GitHub opens a pull request from a pushed branch, and finds it again by `OWNER:BRANCH`.',
    known: 'documented',
    source: 'https://docs.github.com/rest/pulls/pulls#list-pull-requests',
  },
  'issue-gone': {
    asks: ['GET ~/issues/{issue_number}'],
    expects:
      "A deleted issue answers 410. A transferred one redirects, or answers 404 if it is out of the App's reach.",
    known: 'documented',
    source: 'https://docs.github.com/rest/issues/issues#get-an-issue',
  },

  // Comments and reviews
  conversation: {
    asks: ['GraphQL issue', 'GraphQL pullRequest'],
    expects:
      'GraphQL gives comments and reviews with their authors, the time of their last edit, and whether they are hidden.',
    known: 'production',
    by: 'claude-code-action',
    source:
      'https://github.com/anthropics/claude-code-action/blob/24dcd50c0568f0fc9e9211213a4fd2d9eb15c4e0/src/github/api/queries/github.ts',
  },
  editor: {
    asks: ['GraphQL pullRequest'],
    expects: 'An edited comment or review names its last editor.',
    known: 'production',
    by: 'PyTorch',
    source:
      'https://github.com/pytorch/pytorch/blob/011b4029eb221fefdf1967a8deffc42f7871d576/.github/scripts/trymerge.py',
  },
  'review-threads': {
    asks: ['GraphQL pullRequest', 'GraphQL node'],
    expects: 'A review thread has its file, its lines, its comments and whether it is resolved.',
    known: 'production',
    by: 'IntelliJ',
    source:
      'https://github.com/JetBrains/intellij-community/blob/0d756ce25492936f431ce64650c9fff6046a34f0/plugins/github/github-core/resources/graphql/fragment/pullRequestReviewThread.graphql',
  },
  'review-of-comment': {
    asks: ['GraphQL pullRequest', 'GraphQL node'],
    expects: 'An inline comment has its address, and names the review that it was submitted with.',
    known: 'production',
    by: 'IntelliJ',
    source:
      'https://github.com/JetBrains/intellij-community/blob/15343567cf7809eb623839598d6437db1454e59b/plugins/github/github-core/resources/graphql/fragment/pullRequestReviewComment.graphql',
  },
  'linked-topic': {
    asks: ['GraphQL issueOrPullRequest'],
    expects: 'A number gives its issue or its pull request, or else an error of the type `NOT_FOUND`.',
    known: 'production',
    by: 'GitHub CLI',
    source: 'https://github.com/cli/cli/blob/0a92d24c1566e9beaeea5f02f683c17a287721eb/pkg/cmd/issue/shared/lookup.go',
  },
  'closing-issues': {
    asks: ['GraphQL pullRequest'],
    expects: 'An App can read which issues are linked to a pull request, in its description or in its sidebar.',
    known: 'production',
    by: 'Quarkus',
    source: 'https://github.com/quarkusio/quarkus-github-bot/pull/292',
  },
  renames: {
    asks: ['GraphQL issue', 'GraphQL pullRequest'],
    expects: 'The timeline has each earlier title, with the time of its change.',
    known: 'production',
    by: 'IntelliJ',
    source:
      'https://github.com/JetBrains/intellij-community/blob/26b97c90807a3ca826d6b4108e3b6797b7cd7032/plugins/github/github-core/resources/graphql/query/pullRequestTimeline.graphql',
  },
  'remark-ids': {
    asks: ['GraphQL pullRequest'],
    expects: "`fullDatabaseId` is a comment's or a review's numeric id, in 64 bits.",
    known: 'documented',
    source: 'https://docs.github.com/en/enterprise-cloud@latest/graphql/overview/breaking-changes',
  },
  remarks: {
    asks: [
      'GET ~/issues/{issue_number}/comments',
      'POST ~/issues/{issue_number}/comments',
      'GET ~/issues/comments/{comment_id}',
      'PATCH ~/issues/comments/{comment_id}',
      'DELETE ~/issues/comments/{comment_id}',
      'GET ~/pulls/{pull_number}/comments',
      'GET ~/pulls/comments/{comment_id}',
      'PATCH ~/pulls/comments/{comment_id}',
      'DELETE ~/pulls/comments/{comment_id}',
      'GET ~/pulls/{pull_number}/reviews',
    ],
    expects:
      'GitHub lists comments and reviews oldest first, serves each by id, and lets the App post, edit and delete comments.',
    known: 'documented',
    source: 'https://docs.github.com/rest/issues/comments#list-issue-comments',
  },
  'thread-replies': {
    asks: ['POST ~/pulls/{pull_number}/comments/{comment_id}/replies'],
    expects: "A reply in a review thread must name the thread's first comment.",
    known: 'documented',
    source: 'https://docs.github.com/rest/pulls/comments#create-a-reply-for-a-review-comment',
  },
  'pending-review': {
    asks: [
      'POST ~/pulls/{pull_number}/reviews',
      'POST ~/pulls/{pull_number}/reviews/{review_id}/events',
      'DELETE ~/pulls/{pull_number}/reviews/{review_id}',
    ],
    expects: 'A review that the App creates with no event is pending, until the App submits or deletes it.',
    known: 'documented',
    source: 'https://docs.github.com/rest/pulls/reviews#create-a-review-for-a-pull-request',
  },
  'pending-replies': {
    asks: ['GraphQL addPullRequestReviewThreadReply'],
    expects: 'A reply in a thread can belong to a pending review, which has no `submittedAt` yet.',
    known: 'documented',
    source: 'https://docs.github.com/de/enterprise-server@3.20/graphql/reference/pulls',
  },
  'one-pending-review': {
    asks: ['POST ~/pulls/{pull_number}/reviews', 'POST ~/pulls/{pull_number}/comments/{comment_id}/replies'],
    expects:
      'While an account has a pending review, GitHub refuses its other reviews and replies there with 422 and "one pending review".',
    known: 'recorded',
    by: 'tend',
    source: 'https://github.com/max-sixty/tend/pull/1171',
  },
  'resolve-thread': {
    asks: ['GraphQL resolveReviewThread'],
    expects: 'An App can resolve a review thread if it may write both Pull requests and Contents.',
    known: 'production',
    by: 'PostHog',
    source: 'https://github.com/PostHog/posthog/pull/52454',
  },
  'aliased-mutations': {
    asks: ['GraphQL addPullRequestReviewThreadReply', 'GraphQL resolveReviewThread'],
    expects: 'One request can hold several mutations under aliases, and each succeeds or fails by itself.',
    known: 'production',
    by: "GitHub's MCP server",
    source: 'https://github.com/github/github-mcp-server/pull/2923',
  },
  reactions: {
    asks: ['POST ~/issues/comments/{comment_id}/reactions', 'POST ~/pulls/comments/{comment_id}/reactions'],
    expects: 'GitHub answers 200 to a reaction that the App has already added, so repeating one is harmless.',
    known: 'documented',
    source: 'https://docs.github.com/rest/reactions/reactions#create-reaction-for-an-issue-comment',
  },
  'all-comments': {
    asks: ['GET ~/issues/comments', 'GET ~/pulls/comments'],
    expects:
      "GitHub lists a whole repository's comments oldest first, and `since` leaves out those last changed before.",
    known: 'documented',
    source: 'https://docs.github.com/rest/issues/comments#list-issue-comments-for-a-repository',
  },
  'remark-lag': {
    asks: ['GET ~/issues/{issue_number}/comments'],
    expects: 'A new comment or review is listed at once.',
    known: 'reported',
    by: 'iOctocat',
    source: 'https://github.com/dennisreimann/ioctocat/issues/182',
    worse: 'A list leaves out what the App has only just posted.',
    copes: "GitHub's reply is the receipt, and the App's latest comments are read by their ids.",
  },
  'review-lag': {
    asks: ['GET ~/pulls/{pull_number}/reviews/{review_id}'],
    expects: 'A review can be read as soon as it is submitted.',
    known: 'unconfirmed',
    worse: 'The first read of a new review answers 404.',
    copes: 'It is read again, for some seconds.',
  },
  'refused-review': {
    asks: ['POST ~/pulls/{pull_number}/reviews'],
    expects: 'A review with a comment outside the diff is refused whole, with 422.',
    known: 'reported',
    by: 'tend',
    source: 'https://github.com/max-sixty/tend/pull/123',
    worse: 'A review is refused for a comment outside the diff, but its text is posted.',
    copes: 'That text is rewritten to hold every finding.',
  },
  'comment-range': {
    asks: ['POST ~/pulls/{pull_number}/reviews'],
    expects:
      'A comment spans lines with `start_line` and `start_side`, and its suggestion replaces them all. The start must be before `line`, in the same hunk.',
    known: 'production',
    by: 'reviewdog',
    source:
      'https://github.com/reviewdog/reviewdog/blob/75d25d2fea2793c8fb3b118a575783094d2e7f6c/service/github/github.go',
  },
  'long-review': {
    asks: ['POST ~/pulls/{pull_number}/reviews'],
    expects: 'A review may have any number of comments.',
    known: 'reported',
    by: 'lookout',
    source: 'https://github.com/src-d/lookout/issues/264',
    worse: 'A review with over 30 comments is refused as "submitted too quickly".',
    copes: 'Findings after the thirtieth go into its text.',
  },
  'edit-review': {
    asks: ['PUT ~/pulls/{pull_number}/reviews/{review_id}'],
    expects: "The App can rewrite its own review's text.",
    known: 'documented',
    source: 'https://docs.github.com/rest/pulls/reviews#update-a-review-for-a-pull-request',
  },

  // Attachments
  'public-attachments': {
    asks: ['GET /user-attachments/assets/{id}', 'GET /user-attachments/files/{id}/{name}'],
    expects:
      "A public repository's attachments need no token. Only those who can read a private repository can see its attachments.",
    known: 'documented',
    source:
      'https://github.com/github/docs/blob/02ac71cd67f12f791665800215adb392e5bbea21/content/get-started/writing-on-github/working-with-advanced-formatting/attaching-files.md',
  },
  'private-images': {
    asks: [
      'GET ~/issues/{issue_number}',
      'GET ~/issues/{issue_number}/comments',
      'GET ~/pulls/{pull_number}/comments',
      'GET ~/pulls/{pull_number}/reviews',
    ],
    expects:
      "With the `full` media type, a text's `body_html` has each image of a private repository at a signed address, which holds the upload's id and needs no token.",
    known: 'production',
    by: 'claude-code-action',
    source:
      'https://github.com/anthropics/claude-code-action/blob/11cbbed82a58f08961994664f3d67ff3890e43ff/src/github/utils/image-downloader.ts',
  },
  'private-files': {
    asks: ['GET /user-attachments/files/{id}/{name}'],
    expects: "A private repository's other attachments, such as logs, have no signed address, and answer 404.",
    known: 'production',
    by: 'python-github-backup',
    source: 'https://github.com/josegonzalez/python-github-backup/pull/478',
  },

  // Checks
  'check-runs': {
    asks: ['POST ~/check-runs', 'GET ~/check-runs/{check_run_id}', 'PATCH ~/check-runs/{check_run_id}'],
    expects:
      'A check run takes three buttons, shown once it completes, and fifty annotations a request, which each update appends.',
    known: 'documented',
    source: 'https://docs.github.com/rest/checks/runs#update-a-check-run',
  },
  'check-run-updates': {
    asks: ['POST ~/check-runs', 'PATCH ~/check-runs/{check_run_id}'],
    expects:
      'A completed check run takes a new conclusion but does not reopen. One can be made on a commit that no branch of the repository holds.',
    known: 'production',
    by: 'Mergify',
    source:
      'https://github.com/Mergifyio/mergify/blob/0316ff22459ecb4a8c95aac2dabf3553cc7a6516/mergify_engine/check_api.py',
  },
  'own-check-runs': {
    asks: ['GraphQL object'],
    expects: "GraphQL lists an App's own check runs on a commit, by name.",
    known: 'production',
    by: 'coqbot',
    source:
      'https://github.com/rocq-prover/bot/blob/48226d985e96b05fe65db0a5c49e509f62211a21/bot-components/GitHub_GraphQL.ml',
  },
  'ci-reporters': {
    asks: ['GraphQL object', 'GraphQL defaultBranchRef', 'GraphQL ref', 'GraphQL pullRequest', 'GraphQL pullRequests'],
    expects: "A commit's `statusCheckRollup` lists its statuses and its check runs.",
    known: 'production',
    by: 'Prow',
    source: 'https://github.com/kubernetes-sigs/prow/blob/a619408973827f5a8846fc61b4731156bde5fb0c/pkg/tide/tide.go',
  },
  'commit-history': {
    asks: ['GraphQL object', 'GraphQL defaultBranchRef', 'GraphQL ref', 'GraphQL pullRequest'],
    expects: "A commit's `history(first:)` begins with that commit, and goes back from there.",
    known: 'production',
    by: 'release-please',
    source: 'https://github.com/googleapis/release-please/blob/000f85bc83df25fcdc69ed62653b6942b5fb5066/src/github.ts',
  },
  'check-suite-app': {
    asks: ['GraphQL object', 'GraphQL defaultBranchRef', 'GraphQL ref', 'GraphQL pullRequest', 'GraphQL pullRequests'],
    expects: "A check suite's `app` has the `slug` of the App that made it, such as `github-actions`.",
    known: 'production',
    by: 'node-core-utils',
    source: 'https://github.com/nodejs/node-core-utils/blob/ca3e4cd210a5965948db57e5fbd9699eaa9e5e30/lib/pr_checker.js',
  },
  'newest-pulls': {
    asks: ['GraphQL pullRequests'],
    expects: 'Ordered by `CREATED_AT` and `DESC`, the first pull requests are the newest.',
    known: 'production',
    by: 'Next PR Number',
    source: 'https://github.com/ichard26/next-pr-number/blob/57cc03d417f8542e411345f08c79bfc1b5b9db77/app.py',
  },
  'check-run-bytes': {
    asks: ['POST ~/check-runs'],
    expects: "A check run's summary and text may each have 65,535 characters.",
    known: 'reported',
    by: 'github/docs',
    source: 'https://github.com/github/docs/issues/35252',
    worse: 'The limit is counted in bytes.',
    copes: 'Both are kept under it in bytes.',
  },
  'check-run-lag': {
    asks: ['PATCH ~/check-runs/{check_run_id}'],
    expects: 'A new check run can be updated at once.',
    known: 'reported',
    by: 'Tekton Pipelines-as-Code',
    source: 'https://github.com/tektoncd/pipelines-as-code/issues/2920',
    worse: 'An update just after its creation answers 404.',
    copes: 'The update is sent again, for some seconds.',
  },
  'check-runs-latest': {
    asks: ['GET ~/commits/{ref}/check-runs'],
    expects:
      'The `latest` filter works within each check suite, so a workflow that runs again leaves its older runs in the list.',
    known: 'production',
    by: 'wait-on-check-action',
    source: 'https://github.com/lewagon/wait-on-check-action/pull/156',
  },
  'cancelled-jobs': {
    asks: ['GET ~/commits/{ref}/check-runs'],
    expects: 'A job that is cancelled, as by a concurrency group, has the conclusion `cancelled`.',
    known: 'production',
    by: 'Mergify',
    source: 'https://github.com/Mergifyio/mergify/issues/5172',
  },
  'commit-statuses': {
    asks: ['GET ~/commits/{ref}/statuses'],
    expects: "GitHub lists a commit's statuses newest first.",
    known: 'documented',
    source: 'https://docs.github.com/rest/commits/statuses#list-commit-statuses-for-a-reference',
  },
  'job-logs': {
    asks: ['GET ~/actions/jobs/{job_id}/logs'],
    expects: 'An Actions job has the same id as its check run, and its log is a redirect to another host.',
    known: 'recorded',
    by: 'PyGithub',
    source:
      'https://github.com/PyGithub/PyGithub/blob/5cdf6ab395c52efb652d0bc1f28fdf2e452b1b41/tests/ReplayData/WorkflowJob.setUp.txt',
  },
} as const satisfies Record<string, Behaviour>;

export type BehaviourId = keyof typeof behaviours;

export type OpenBehaviour = {
  [Id in BehaviourId]: (typeof behaviours)[Id] extends { worse: string } ? Id : never;
}[BehaviourId];

export const openBehaviours = Object.entries(behaviours).flatMap(([id, row]) =>
  'worse' in row ? id : [],
) as OpenBehaviour[];
